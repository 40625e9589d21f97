"""Compiled loops over plain arrays. Callers check shapes; kernels trust them."""
