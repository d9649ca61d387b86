"""Parallel partitioning, sorting and grouping of plain arrays."""
