"""Sketches over NumPy arrays. Importing the package loads neither NumPy nor Numba."""
