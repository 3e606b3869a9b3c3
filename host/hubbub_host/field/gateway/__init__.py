"""A gateway: a board on a cable that asks all nodes of a deployed run for their status, and where the answers go."""
