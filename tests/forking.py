"""Running part of a test in a forked child."""

import multiprocessing
import os
import traceback
from contextlib import contextmanager

import pytest

FORK = multiprocessing.get_context("fork")
PATIENCE = 120  # seconds, after which a test has hung
NOBODY = 65534


@contextmanager
def child(function):
    """Start `function`, and give a function that waits for what it returns."""

    def run():
        try:
            sender.send((True, function()))
        except BaseException:
            sender.send((False, traceback.format_exc()))

    def result():
        assert receiver.poll(PATIENCE), "the child hangs"
        worked, value = receiver.recv()
        assert worked, value
        return value

    receiver, sender = FORK.Pipe(duplex=False)
    process = FORK.Process(target=run, daemon=True)
    process.start()
    sender.close()
    try:
        yield result
    finally:
        process.kill()
        process.join()


def in_child(function):
    with child(function) as result:
        return result()


def give_up_root():
    """Root ignores permissions. Whatever the caller needs must be imported by now."""
    if os.geteuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)


def skip_unless_unprivileged_can_read(path):
    def can_read():
        try:
            give_up_root()
        except OSError:
            return False
        return os.access(path, os.R_OK)

    if not in_child(can_read):
        pytest.skip(f"an unprivileged user cannot be had, or cannot reach {path}")
