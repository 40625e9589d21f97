"""The largest requests that the server accepts. docs/serve.md states them for users."""

REQUEST_BYTES = 1_000_000
UPLOAD_BYTES = 20_000_000
QUERY_VALUES = 1_000_000  # in a query, and in all sequences of an upload
MATCHES = 1000
MOTIFS = 20
ROWS = 1000  # in a page of the list
SYMBOLS = 100_000  # in a page of a sequence
CHANNELS = 16  # in a trend
