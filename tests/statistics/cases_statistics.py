ASKED = ["mean", "min", "max", "count", "std", "median", "p90", "trimmed_mean"]
CASES = {
    "statistics": (
        {"name": "average", "period_ms": 200, "statistics": ASKED},
        {"values": {"low": -1e12, "high": 1e12}, "every_ms": 9000, "drift": 1e11},
    ),
    "vectors": (
        {"name": "rl-gossip", "period_ms": 200},
        {"values": {"low": -1e12, "high": 1e12}, "position": "quantities"},
    ),
}
