"""Putting the parts together: one role, or all of them on one machine."""
