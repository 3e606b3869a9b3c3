"""Measuring links."""
