"""Readers beside writers. An answer must fit one state of each writer that existed while it was being asked."""

import time
from collections.abc import Callable
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import tsindex
from stressing.history import FORK, LENGTH, History, State, agrees, holds, nearest, normalized

PATIENCE = 120  # seconds that the children have to finish their last call


def _write(path: Path, history: History, acknowledged: Any, end: float) -> None:
    while time.monotonic() < end:
        with tsindex.open(path) as index:
            for _ in range(1 + history.done % 13):
                history.step(index)
                acknowledged[history.writer] = history.done


def _best_window(state: State, query: np.ndarray) -> list[tuple[float, str]]:
    windows = {id: sliding_window_view(item.values, len(query)) for id, item in state.items() if item.group < 0}
    return [(np.linalg.norm(normalized(each) - normalized(query), axis=1).min(), id) for id, each in windows.items()]


def _ask(index: tsindex.Index, random: np.random.Generator) -> tuple[Callable, Callable]:
    """Ask one question. Returns a writer's share of the answer in a state, and the test of all shares together."""
    query, kind = random.normal(size=LENGTH).cumsum(), random.integers(12)
    if kind == 0:
        window = index.find(query[:8], k=1, where={"group": -1})
        return lambda state: _best_window(state, query[:8]), lambda shares: agrees(window, sorted(shares)[:1])
    if kind < 3:
        ids = sorted(index.ids())
        return list, lambda shares: sorted(shares) == ids
    group = 1 if kind < 6 else None
    matches = index.search(query, where=group and {"group": group})
    return lambda state: nearest(state, query, group), lambda shares: agrees(matches, sorted(shares)[:10])


def _read(path: Path, seed: int, reader: int, acknowledged: Any, tally: Any, end: float) -> None:
    random = np.random.default_rng([seed, reader])
    histories = [History(seed, writer) for writer in range(len(acknowledged))]
    states: list[dict[int, State]] = [{0: {}} for _ in histories]
    while time.monotonic() < end:
        with tsindex.open(path, readonly=reader % 2 == 0) as index:
            for _ in range(1 + 20 * reader):
                earliest = list(acknowledged)
                share, fits = _ask(index, random)
                possible = []
                for history, known, first, last in zip(histories, states, earliest, list(acknowledged), strict=True):
                    while history.done <= last:  # the call after the last acknowledged one may have committed
                        history.step()
                        known[history.done] = history.state
                    for old in [done for done in known if done < first]:
                        del known[old]
                    possible.append([share(state) for state in known.values()])
                right = any(fits(chain(*shares)) for shares in product(*possible))
                tally[2 * reader + (not right)] += 1


def crowd(folder: Path, seed: int, seconds: float, readers: int, writers: int) -> dict[str, int]:
    path, end = folder / "crowd.db", time.monotonic() + seconds
    tsindex.create(path, length=LENGTH).close()
    histories = [History(seed, writer) for writer in range(writers)]
    acknowledged, tally = FORK.RawArray("q", writers), FORK.RawArray("q", 2 * readers)
    jobs: list[tuple] = [(_write, (path, history, acknowledged, end)) for history in histories]
    jobs += [(_read, (path, seed, reader, acknowledged, tally, end)) for reader in range(readers)]
    children = [FORK.Process(target=job, args=arguments, daemon=True) for job, arguments in jobs]
    for child in children:
        child.start()
    for child in children:
        child.join(end + PATIENCE - time.monotonic())
        child.kill()
    untidy = len(list(folder.iterdir())) > 1 or path.read_bytes()[18] != 1  # 2 is log mode
    for history in histories:
        while history.done < acknowledged[history.writer]:
            history.step()
    final = {id: item for history in histories for id, item in history.state.items()}
    with tsindex.open(path) as index:
        same_ids = sorted(ids := index.ids()) == sorted(final)
        whole = same_ids and holds(index, {id: final[id] for id in ids}, np.arange(LENGTH)) and not index.check()
    return {
        **{f"writes by writer {writer}": done for writer, done in enumerate(acknowledged)},
        "right answers": sum(tally[::2]),
        "wrong": sum(tally[1::2]),
        "failed": sum(child.exitcode != 0 for child in children),
        "lost": int(not whole),
        "untidy": int(untidy),
    }
