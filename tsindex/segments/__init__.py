"""Derived data: immutable segments, each indexing a set of rows, and the snapshots that list them."""
