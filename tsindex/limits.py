"""The largest inputs that tsindex accepts. docs/limits.md states them for users."""

LENGTH = 2_000_000_000  # samples or symbols in one sequence
RESAMPLED_LENGTH = 1_000_000  # `length=`
RESAMPLED_VALUES = 1 << 26  # `length=` times the channels
GRID_POINTS = 500_000_000  # that the grids of one `find` may add to the stored samples
STRETCH = 10  # the greatest factor of `stretch=`, either way
CHANNELS = 4096
K = 100_000_000
ARRAY_ENTRIES = 1 << 31  # in the answer of `kneighbors` or `distances`
ID_CHARACTERS = 4096
META_BYTES = 1 << 20  # of one sequence's metadata, as JSON
META_DEPTH = 32
FILTER_DEPTH = 32
FILTER_VALUES = 10_000_000  # in one $in or $nin
TREND_WIDTH = 20_000  # buckets
WORD_SEGMENTS = 4096
WORD_LETTERS = 1 << 20  # the segments times the channels
ALPHABET = 26
TABLE_CELLS = 10**11  # of one LCS table, which is filled 64 cells at a time
EDIT_CELLS = 10**10  # of one Levenshtein table
WARPING_CELLS = 10**10  # within the band of one DTW or LCSS table, times its channels
