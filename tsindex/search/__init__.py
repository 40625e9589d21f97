"""Queries: candidates, bounds that may discard them, and exact distances. A module for each family of metrics."""
