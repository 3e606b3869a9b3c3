"""Runs on boards that have no cable: deploying them, and collecting and merging their logs."""
