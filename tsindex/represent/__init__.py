"""Reductions of a series, as plain functions on one series or on a matrix of rows."""

from tsindex.represent.sax import breakpoints

__all__ = ["breakpoints"]
