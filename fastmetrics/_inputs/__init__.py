"""Checking and encoding of what users pass."""
