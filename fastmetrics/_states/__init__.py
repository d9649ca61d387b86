"""Mergeable summaries of rows, each with a leading axis of parts."""
