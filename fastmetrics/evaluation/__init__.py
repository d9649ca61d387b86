"""Drivers that run any registered metric in one shot, in streams, by group or by fold."""
