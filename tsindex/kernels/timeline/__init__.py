"""The times of samples: their local rate, and their places on a grid."""

RATE_RADIUS = 7  # a step's local rate is the median of itself and so many steps on each side
LONG = 1.5  # a step is long if it is more than this many times its local rate
MIN_SAMPLES = 8  # that a window must span to hold a shape, unless that is more than half of its points
SAME_RATE = 0.01  # rates that differ by less agree
MAX_JITTER = 0.25  # and so may those that differ by less than this, if the steps scatter on both sides of the grid's
