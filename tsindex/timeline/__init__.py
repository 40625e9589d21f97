"""Recordings in time: how each was sampled, and the grid on which `find` compares it."""
