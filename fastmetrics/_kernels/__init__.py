"""Numba loops on plain arrays. They allocate nothing and know no metric by name."""
