"""Scenarios for test_every_algorithm.py, with values at awkward sizes."""

READINGS = {"values": {"low": -1e12, "high": 1e12}, "every_ms": 9000, "drift": 1e11}
ROWS = {"weights": [1e6, -3.0, 1e-4], "power": {"low": 1e-3, "high": 4}, "correlation": 0.9, "rows": 50}
CASES = {
    "pull gossip": ({"name": "pull-gossip", "period_ms": 200}, READINGS),
    "RL": ({"name": "rl-gossip", "period_ms": 200}, READINGS),
    "RL by pulling": ({"name": "rl-gossip", "period_ms": 200, "exchange": "pull", "reference": 4}, READINGS),
    "RL with a step": ({"name": "rl-gossip", "period_ms": 200, "exchange": "pull", "step": 0.1}, READINGS),
    "LMS": ({"name": "token-lms"}, ROWS | {"intercept": True}),
    "LMS with a step": ({"name": "token-lms", "step": 0.01, "walk": "uniform"}, ROWS),
    "LMS tracking": ({"name": "token-lms", "step": 0.05}, {"weights": [1.0, 2.0], "drift": 0.1}),
    "LMS diverging": ({"name": "token-lms", "step": 3.0}, ROWS),
}
