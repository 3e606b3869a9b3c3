"""Shared wake windows: their keys, and what they cost in charge."""
