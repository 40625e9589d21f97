"""Kernels for motifs, discords and the matrix profile. A window is named by the position of its first sample."""
