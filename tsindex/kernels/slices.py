"""The LCS of a query with 512 words at once, each word in one bit of a vector.

A cell of the table takes the differences to its neighbours as two bits: `flat`, that the LCS does not grow along
the word, and `gain`, that it grows along the query. Four logical operations give those of the next cells. Only
the band that a match within the threshold can cross is filled in. Along the diagonal that ends in the last cell
the LCS grows by 0 or 1, so counting the misses there gives its length, and tells early that no word can reach it.
"""

from typing import Any

import numpy as np

from tsindex.kernels.compiler import inner_kernel, kernel
from tsindex.kernels.lanes import bits, load, lowest_bit, ones, prefetch, splat, store, take_ticket, total
from tsindex.kernels.subsequence import distance, whole
from tsindex.kernels.topk import with_room

COLUMN = 8  # uint64 that hold one bit of each word of a block
STRIP = 4  # columns that stay in registers while the query passes
SHEET = STRIP * COLUMN
FULL = np.uint64(2**64 - 1)

TABLE_SHEETS = 2048  # the most match bits that are kept for the next query
CALL_CELLS = 1 << 27  # a call takes no more tickets after so many cells
BLOCK_CELLS = 1 << 30  # the rows of a larger table are compared one by one, which can be interrupted
TALLEST = 1 << 20  # and so are all rows with a longer query, whose gains would take much memory
ROW_CELLS, ROW_SPEED = 10_000, 48  # one by one, a row takes as long as so many cells, plus its own at this speed

# A scan's scratch holds the bits of the counters of misses, a gain for each of the query's letters, and the table
# of match bits: (strips, letters, SHEET).
GAINS = 32 * COLUMN

# The columns of `blocks`.
SLOT, FIRST_STRIP, STRIPS, SHORTEST, LONGEST, LEAST_KEY = range(6)


@inner_kernel
def _cell(flat: Any, gain: Any, match: Any) -> Any:
    return (flat & (match ^ FULL)) | gain, flat & (match | gain)


@inner_kernel
def _add(first: Any, second: Any, third: Any) -> Any:
    """The sum and the carry of three bits."""
    either = first ^ second
    return either ^ third, (first & second) | (either & third)


@inner_kernel
def _spread(planes: np.ndarray, strip: int, letters: np.ndarray, table: np.ndarray, at: int) -> None:
    """For each letter, the bits of the words that have it in each column of a strip."""
    depth = planes.shape[1]
    for place in range(len(letters)):
        letter = letters[place]
        match = splat(FULL if letter >= 0 else np.uint64(0), SHEET)
        for plane in range(depth):
            match &= load(planes, (strip * depth + plane) * SHEET, SHEET) ^ np.uint64((letter >> plane & 1) - 1)
        store(table, at + place * SHEET, match)


@inner_kernel
def _row(scratch: np.ndarray, row: int, at: int, flats: Any) -> Any:
    """One of the query's letters, whose match bits are `at`, across a strip: the new flats, and each cell's gain."""
    flat0, gain0 = _cell(flats[0], load(scratch, GAINS + row * COLUMN, COLUMN), load(scratch, at, COLUMN))
    flat1, gain1 = _cell(flats[1], gain0, load(scratch, at + COLUMN, COLUMN))
    flat2, gain2 = _cell(flats[2], gain1, load(scratch, at + 2 * COLUMN, COLUMN))
    flat3, gain3 = _cell(flats[3], gain2, load(scratch, at + 3 * COLUMN, COLUMN))
    store(scratch, GAINS + row * COLUMN, gain3)
    return (flat0, flat1, flat2, flat3), (gain0, gain1, gain2, gain3)


@inner_kernel
def _count(scratch: np.ndarray, depth: int, miss0: Any, miss1: Any, miss2: Any, miss3: Any) -> Any:
    """Add four bits to the counters, and return where they overflow."""
    units, carry0 = _add(load(scratch, 0, COLUMN), miss0, miss1)
    units, carry1 = _add(units, miss2, miss3)
    twos, carry = _add(load(scratch, COLUMN, COLUMN), carry0, carry1)
    store(scratch, 0, units)
    store(scratch, COLUMN, twos)
    for bit in range(2, depth):
        digit = load(scratch, bit * COLUMN, COLUMN)
        store(scratch, bit * COLUMN, digit ^ carry)
        carry &= digit
    return carry


@inner_kernel
def _compare(
    planes: np.ndarray, first: int, strips: int, following: int, letters: np.ndarray,
    text: np.ndarray, begin: int, height: int, right: int, below: int, depth: int, alive: Any,
    scratch: np.ndarray, table: int, room: int, spread: int,
) -> Any:  # fmt: skip
    """Fill in a block's table from `right` of the main diagonal to `below` it, while a counter has not overflowed.

    Returns the words still `alive`, and how many strips of match bits are `spread` for the next query.
    """
    full, nothing = splat(FULL, COLUMN), splat(np.uint64(0), SHEET)
    for row in range(0, below, STRIP):
        store(scratch, GAINS + row * COLUMN, nothing)
    for strip in range(strips):
        at = table + min(strip, room - 1) * len(letters) * SHEET
        if strip >= spread:
            _spread(planes, first + strip, letters, scratch, at)
            spread = min(strip + 1, room - 1)
            for line in range(STRIP * planes.shape[1]):
                prefetch(planes, (following + strip) * planes.shape[1] * SHEET + line * COLUMN)
        start, stop = max(0, STRIP * strip - right), min(height, STRIP * (strip + 1) + below)
        store(scratch, GAINS + min(height, STRIP * strip + below) * COLUMN, nothing)  # rows that enter the band
        flats = full, full, full, full
        crossing = height - STRIP * (strips - strip)  # the row in which the last diagonal enters this strip
        if crossing >= 0:
            for row in range(np.uint64(start), np.uint64(crossing)):
                flats, _ = _row(scratch, np.int64(row), at + text[np.uint64(begin) + row], flats)
            # A cell is a miss if it takes in `flat` and hands on no gain.
            flats1, gains0 = _row(scratch, crossing, at + text[np.uint64(begin + crossing)], flats)
            miss0 = flats[0] ^ gains0[0]
            flats2, gains1 = _row(scratch, crossing + 1, at + text[np.uint64(begin + crossing + 1)], flats1)
            miss1 = flats1[1] ^ gains1[1]
            flats3, gains2 = _row(scratch, crossing + 2, at + text[np.uint64(begin + crossing + 2)], flats2)
            miss2 = flats2[2] ^ gains2[2]
            flats, gains3 = _row(scratch, crossing + 3, at + text[np.uint64(begin + crossing + 3)], flats3)
            alive &= _count(scratch, depth, miss0, miss1, miss2, flats3[3] ^ gains3[3]) ^ FULL
            if not bits(alive != np.uint64(0)):
                break
            start = crossing + STRIP
        for row in range(np.uint64(start), np.uint64(stop)):
            flats, _ = _row(scratch, np.int64(row), at + text[np.uint64(begin) + row], flats)
    return alive, spread


@inner_kernel
def _least_common(length: int, shortest: int, over: int, within: float, under: float) -> int:
    """The least LCS that can bring a word of `shortest` or more letters `within` one distance and `under` another."""
    if length == 0 or shortest == 0:
        return 0
    least = max(0, int((1 - min(within, under, 1.0)) * whole(length, shortest, over)) - 1)
    while True:
        away = distance(least, length, shortest, over)
        if away <= within and away < under:
            return least
        least += 1


@inner_kernel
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


@inner_kernel
def _visit(
    planes: np.ndarray, blocks: np.ndarray, keys: np.ndarray, lengths: np.ndarray, open: np.ndarray,
    letters: np.ndarray, text: np.ndarray, queries: np.ndarray, over: int, order: np.ndarray, first: int, run: int,
    heaps: np.ndarray, thresholds: np.ndarray, counts: np.ndarray,
    scratch: np.ndarray, table: int, room: int, found: np.ndarray, used: int,
) -> tuple[int, int]:  # fmt: skip
    """The work of one ticket. Returns the rows of `found` that are used, and the cells that it came to."""
    work = 0
    for turn in range(first, min(first + run, len(order))):
        block, following = order[turn], blocks[order[min(turn + 1, len(order) - 1)], FIRST_STRIP]
        rows, spread = np.int64(total(ones(load(open, block * COLUMN, COLUMN)))), np.int64(0)
        strips, shortest, longest = blocks[block, STRIPS], blocks[block, SHORTEST], blocks[block, LONGEST]
        for query in range(len(queries) if rows else 0):
            number, begin, length = queries[query, 0], queries[query, 1], queries[query, 2]
            late = heaps.shape[1] > 0 and heaps[query, 0, 0] < blocks[block, LEAST_KEY]  # to win a tie
            least = _least_common(length, shortest, over, thresholds[number], heaps[query, 0, 1] if late else np.inf)
            if least > min(length, longest):
                continue
            counts[number] += rows
            alive, cells = load(open, block * COLUMN, COLUMN), length * longest
            by_row = cells > min(BLOCK_CELLS, rows * (ROW_CELLS + cells // ROW_SPEED))
            by_row |= STRIP * strips < longest or length > TALLEST
            depth, height = np.int64(2), length + -length % STRIP
            if not by_row:
                # A counter starts so high that it overflows at the first miss too many.
                misses = min(height, STRIP * strips) - least
                while misses >> depth:
                    depth += 1
                for bit in range(depth):
                    store(scratch, bit * COLUMN, splat(np.uint64((misses >> bit & 1) - 1), COLUMN))
                alive, spread = _compare(
                    planes, blocks[block, FIRST_STRIP], strips, following, letters, text, begin, height,
                    longest - least - (height - length), height - least, depth, alive, scratch, table, room, spread,
                )  # fmt: skip
                work += cells + 64
                if not bits(alive != np.uint64(0)):
                    continue
            store(scratch, GAINS, alive)
            for word in range(COLUMN):
                remaining = scratch[GAINS + word]
                while remaining:
                    lane = lowest_bit(remaining)
                    remaining &= remaining - np.uint64(1)
                    slot, spare = blocks[block, SLOT] + 64 * word + lane, 0
                    for bit in range(depth):
                        spare |= (~np.int64(scratch[bit * COLUMN + word]) >> lane & 1) << bit
                    away = distance(
                        min(length, lengths[slot]) if by_row else least + spare, length, lengths[slot], over
                    )
                    if away > thresholds[number]:
                        continue
                    if by_row or heaps.shape[1] == 0:
                        found[used, 0], found[used, 1], found[used, 2] = ~number if by_row else number, keys[slot], away
                        used += 1
                    else:
                        _offer(heaps, query, away, np.float64(keys[slot]))
                        thresholds[number] = min(thresholds[number], heaps[query, 0, 1])
    return used, work


@kernel
def scan(
    planes: np.ndarray, blocks: np.ndarray, keys: np.ndarray, lengths: np.ndarray, open: np.ndarray,
    letters: np.ndarray, text: np.ndarray, queries: np.ndarray, over: int,
    order: np.ndarray, run: int, tickets: np.ndarray, heaps: np.ndarray, thresholds: np.ndarray, counts: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Compare some queries with the `open` rows of the blocks in `order`, `run` blocks to a ticket.

    `planes` is (strips, bits of a letter, SHEET). `letters` are the segment's numbers for the queries' letters, or
    −1, which the first always is. `text` has SHEET times places in `letters`, with zeros before each query that fill
    it up to whole strips. `queries` is (queries, 3), longest first: the number in `thresholds` and `counts`, the start
    in `text` and the length. `heaps` is (queries, k, 2), and takes key and distance. Returns (~number, key, lower
    bound) of rows that are left to be compared one by one and, where k is 0, (number, key, distance) of the others.
    """
    room = max(1, TABLE_SHEETS // len(letters)) if len(queries) > 1 else 1
    table = GAINS + (min(queries[0, 2], TALLEST) + 2 * STRIP) * COLUMN
    scratch = np.empty(COLUMN + table + room * len(letters) * SHEET, np.uint64)
    scratch = scratch[-np.int64(scratch.ctypes.data) % 64 // 8 :]  # from the start of a cache line
    found, used, work, first = np.empty((0, 3)), np.int64(0), 0, 0
    while work < CALL_CELLS and first < len(order):
        first = take_ticket(tickets, 0) * run
        found = with_room(found, used, run * len(queries) * 64 * COLUMN)
        used, cells = _visit(
            planes, blocks, keys, lengths, open, letters, text, queries, over, order, first, run,
            heaps, thresholds, counts, scratch, table, room, found, used,
        )  # fmt: skip
        work += cells
    return found[:used]
