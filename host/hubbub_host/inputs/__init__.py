"""Readers for users' own files: readings, links and positions."""
