"""Motifs, discords and the matrix profile: what repeats and what is unusual, with no example to search for."""
