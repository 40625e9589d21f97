"""The times of samples: their local rate, and their places on a grid."""
