"""The LCS of a query with 512 words at once, each word in one bit of a vector.

A cell of the table takes the differences to its neighbours as two bits: `flat`, that the LCS does not grow along
the word, and `gain`, that it grows along the query. Four logical operations give those of the next cells. Only
the band that a match within the threshold can cross is filled in. Along the diagonal that ends in the last cell
the LCS grows by 0 or 1, so counting the misses there gives its length, and tells early that no word can reach it.
"""

from typing import Any

import numpy as np

from tsindex.kernels.compiler import kernel
from tsindex.kernels.lanes import largest, load, lowest_bit, ones, prefetch, splat, store, take_ticket, total
from tsindex.kernels.subsequence import distance
from tsindex.kernels.topk import with_room

COLUMN = 8  # uint64 that hold one bit of each word of a block
STRIP = 4  # columns that stay in registers while the query passes
SHEET = STRIP * COLUMN
FULL = np.uint64(2**64 - 1)

TABLE_SHEETS = 2048  # the most match bits that are kept for the next query
CALL_CELLS = 1 << 27  # a call takes no more tickets after so many cells
BLOCK_CELLS = 1 << 30  # the rows of a larger table are compared one by one, which can be interrupted
ROW_CELLS, ROW_SPEED = 10_000, 48  # one by one, a row takes as long as so many cells, plus its own at this speed

# The columns of `blocks`.
SLOT, FIRST_STRIP, STRIPS, SHORTEST, LONGEST, LEAST_KEY = range(6)


@kernel
def _cell(flat: Any, gain: Any, match: Any) -> Any:
    return (flat & (match ^ FULL)) | gain, flat & (match | gain)


@kernel
def _add(first: Any, second: Any, third: Any) -> Any:
    """The sum and the carry of three bits."""
    either = first ^ second
    return either ^ third, (first & second) | (either & third)


@kernel
def _spread(planes: np.ndarray, strip: int, letters: np.ndarray, table: np.ndarray, at: int) -> None:
    """For each letter, the bits of the words that have it in each column of a strip."""
    depth = planes.shape[1]
    for place in range(len(letters)):
        letter = letters[place]
        match = splat(FULL if letter >= 0 else np.uint64(0), SHEET)
        for plane in range(depth):
            match &= load(planes, (strip * depth + plane) * SHEET, SHEET) ^ np.uint64((letter >> plane & 1) - 1)
        store(table, at + place * SHEET, match)


@kernel
def _least_common(length: int, shortest: int, over: int, threshold: float) -> int:
    """No word of `shortest` or more letters is within the threshold with a shorter LCS than this."""
    if threshold >= 1 or length == 0 or shortest == 0:
        return 0
    least = int((1 - threshold) * (min(length, shortest) if over else max(length, shortest)))
    least = max(0, int((1 - threshold) * (length + shortest) / 2) if over == 1 else least)
    while distance(least, length, shortest, over) > threshold:
        least += 1
    return least


@kernel
def _offer(heaps: np.ndarray, query: int, found: float, key: float) -> None:
    """Put a row in place of the last of a max-heap by distance and then key, unless it comes after that."""
    size, place = heaps.shape[1], 0
    if (found, key) > (heaps[query, 0, 1], heaps[query, 0, 0]):
        return
    while 2 * place + 1 < size:
        child = 2 * place + 1
        other = min(child + 1, size - 1)
        if (heaps[query, other, 1], heaps[query, other, 0]) > (heaps[query, child, 1], heaps[query, child, 0]):
            child = other
        if (heaps[query, child, 1], heaps[query, child, 0]) < (found, key):
            break
        heaps[query, place, 0], heaps[query, place, 1] = heaps[query, child, 0], heaps[query, child, 1]
        place = child
    heaps[query, place, 0], heaps[query, place, 1] = key, found


@kernel
def scan(
    planes: np.ndarray, blocks: np.ndarray, keys: np.ndarray, lengths: np.ndarray, open: np.ndarray,
    letters: np.ndarray, text: np.ndarray, queries: np.ndarray, over: int,
    order: np.ndarray, run: int, tickets: np.ndarray, heaps: np.ndarray, thresholds: np.ndarray, counts: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Compare some queries with the `open` rows of the blocks in `order`, `run` blocks to a ticket.

    `planes` is (strips, bits of a letter, SHEET). `letters` are the segment's numbers for the queries' letters, or
    −1, which the first always is. `text` has SHEET times places in `letters`. `queries` is (queries, 3): the number
    in `thresholds` and `counts`, the end in `text` and the length; zeros before each fill it up to whole strips.
    `heaps` is (queries, k, 2) and takes key and distance. Returns (number, key, lower bound) of the rows that are
    left to be compared one by one and, where k is 0, of all within the threshold.
    """
    found, used, work = np.empty((0, 3)), 0, 0
    stride, longest_query = len(letters) * SHEET, 0
    for query in range(len(queries)):
        longest_query = max(longest_query, queries[query, 2])
    room = max(1, TABLE_SHEETS // len(letters)) if len(queries) > 1 else 1
    # One aligned buffer: 32 bits of the counters, the gains at each of the query's letters, and the match bits.
    scratch = np.empty((33 + longest_query + STRIP) * COLUMN + room * stride, np.uint64)
    counters = np.int64(-np.int64(scratch.ctypes.data) % 64 // 8)
    gains = counters + 32 * COLUMN
    table = gains + (longest_query + STRIP) * COLUMN
    nothing, survivors = splat(np.uint64(0), COLUMN), np.empty(COLUMN, np.uint64)

    while work < CALL_CELLS:
        first = take_ticket(tickets, 0) * run
        if first >= len(order):
            break
        for turn in range(first, min(first + run, len(order))):
            block = order[turn]
            rows = np.int64(total(ones(load(open, block * COLUMN, COLUMN))))
            strips, shortest, longest = blocks[block, STRIPS], blocks[block, SHORTEST], blocks[block, LONGEST]
            spread = 0  # strips whose match bits are in the table
            for query in range(len(queries) if rows else 0):
                number, length = queries[query, 0], queries[query, 2]
                threshold = thresholds[number]
                if heaps.shape[1] and heaps[query, 0, 0] < blocks[block, LEAST_KEY]:  # a tie would come too late
                    threshold = min(threshold, np.nextafter(heaps[query, 0, 1], -1.0))
                least = _least_common(length, shortest, over, threshold)
                if least > min(length, longest) or threshold < 0:
                    continue
                alive, cells = load(open, block * COLUMN, COLUMN), length * longest
                one_by_one = (
                    STRIP * strips < longest or cells > BLOCK_CELLS or rows * (ROW_CELLS + cells // ROW_SPEED) < cells
                )
                padding = -length % STRIP
                height = length + padding
                begin, diagonal = queries[query, 1] - height, min(height, STRIP * strips)
                # A counter starts so high that it overflows at the first miss too many.
                depth = 2
                while not one_by_one and (diagonal - least) >> depth:
                    depth += 1
                initial = (1 << depth) - 1 - (diagonal - least)
                for bit in range(depth):
                    store(scratch, counters + bit * COLUMN, splat(np.uint64(-(initial >> bit & 1)), COLUMN))
                work += 0 if one_by_one else cells + 64
                counts[number] += rows
                cleared = 0
                for strip in range(0 if one_by_one else strips):
                    at = table + min(strip, room - 1) * stride
                    if strip >= spread:
                        _spread(planes, blocks[block, FIRST_STRIP] + strip, letters, scratch, at)
                        spread = min(strip + 1, room - 1)
                        ahead = (blocks[order[min(turn + 1, len(order) - 1)], FIRST_STRIP] + strip) * planes.shape[1]
                        for line in range(STRIP * planes.shape[1]):
                            prefetch(planes, ahead * SHEET + line * COLUMN)
                    crossing = height - STRIP * (strips - strip)  # where the diagonal enters this strip
                    row = max(0, STRIP * strip + padding - (longest - least))
                    stop = min(height, STRIP * (strip + 1) + height - least)
                    while cleared < stop:
                        store(scratch, gains + cleared * COLUMN, nothing)
                        cleared += 1
                    row = min(row, crossing) if crossing >= 0 else row
                    flat0 = flat1 = flat2 = flat3 = splat(FULL, COLUMN)
                    while row < stop:
                        if row == crossing:
                            # The diagonal has a miss where a cell takes in `flat` and hands on no gain.
                            miss0 = miss1 = miss2 = miss3 = nothing
                            for step in range(STRIP):
                                match, gain = at + text[begin + row], load(scratch, gains + row * COLUMN, COLUMN)
                                before0, before1, before2, before3 = flat0, flat1, flat2, flat3
                                flat0, gain0 = _cell(flat0, gain, load(scratch, match, COLUMN))
                                flat1, gain1 = _cell(flat1, gain0, load(scratch, match + COLUMN, COLUMN))
                                flat2, gain2 = _cell(flat2, gain1, load(scratch, match + 2 * COLUMN, COLUMN))
                                flat3, gain3 = _cell(flat3, gain2, load(scratch, match + 3 * COLUMN, COLUMN))
                                store(scratch, gains + row * COLUMN, gain3)
                                miss0 = before0 ^ gain0 if step == 0 else miss0
                                miss1 = before1 ^ gain1 if step == 1 else miss1
                                miss2 = before2 ^ gain2 if step == 2 else miss2
                                miss3 = before3 ^ gain3
                                row += 1
                            units, carry0 = _add(load(scratch, counters, COLUMN), miss0, miss1)
                            units, carry1 = _add(units, miss2, miss3)
                            twos, carry = _add(load(scratch, counters + COLUMN, COLUMN), carry0, carry1)
                            store(scratch, counters, units)
                            store(scratch, counters + COLUMN, twos)
                            for bit in range(2, depth):
                                digit = load(scratch, counters + bit * COLUMN, COLUMN)
                                store(scratch, counters + bit * COLUMN, digit ^ carry)
                                carry &= digit
                            alive &= carry ^ FULL
                            if not largest(alive):
                                break
                        end = crossing if row < crossing else stop
                        for place in range(np.uint64(row), np.uint64(end)):
                            match = at + text[np.uint64(begin) + place]
                            gain = load(scratch, gains + np.int64(place) * COLUMN, COLUMN)
                            flat0, gain = _cell(flat0, gain, load(scratch, match, COLUMN))
                            flat1, gain = _cell(flat1, gain, load(scratch, match + COLUMN, COLUMN))
                            flat2, gain = _cell(flat2, gain, load(scratch, match + 2 * COLUMN, COLUMN))
                            flat3, gain = _cell(flat3, gain, load(scratch, match + 3 * COLUMN, COLUMN))
                            store(scratch, gains + np.int64(place) * COLUMN, gain)
                        row = end
                    if row < stop:
                        break
                if not largest(alive):
                    continue

                store(survivors, 0, alive)
                if one_by_one or not heaps.shape[1]:
                    found = with_room(found, used, rows)
                for word in range(COLUMN):
                    remaining = survivors[word]
                    while remaining:
                        lane = lowest_bit(remaining)
                        remaining &= remaining - np.uint64(1)
                        slot, count = blocks[block, SLOT] + 64 * word + lane, 0
                        for bit in range(depth):
                            count |= (np.int64(scratch[counters + bit * COLUMN + word]) >> lane & 1) << bit
                        common = min(length, lengths[slot]) if one_by_one else diagonal - (count - initial)
                        away = distance(common, length, lengths[slot], over)
                        if away > thresholds[number]:
                            continue
                        if one_by_one or not heaps.shape[1]:
                            found[used, 0], found[used, 1], found[used, 2] = number, keys[slot], away
                            used += 1
                        else:
                            _offer(heaps, query, away, float(keys[slot]))
                            if heaps[query, 0, 1] < thresholds[number]:
                                thresholds[number] = heaps[query, 0, 1]
    return found[:used]
