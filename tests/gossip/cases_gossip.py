READINGS = {"values": {"low": -1e12, "high": 1e12}, "every_ms": 9000, "drift": 1e11}
STUDIED = {"period_ms": 200, "hops": 2, "noise_variance": 1e22, "delay_ms": 300, "running_mean": True}
DRAWN = STUDIED | {"sampling": "sqrt", "step": 0.2, "step_halved_after": 50}
UNEQUAL = {"node_periods_ms": {"low": 100, "high": 400}}
CASES = {
    "pull gossip, all variations": ({"name": "pull-gossip"} | DRAWN | UNEQUAL, READINGS),
    "RL, all variations": ({"name": "rl-gossip", "exchange": "pull", "reference": [1, 2]} | DRAWN, READINGS),
    "RL, distributed": ({"name": "rl-gossip", "reference": "distributed"} | STUDIED, READINGS),
    "RL, drawn polls": ({"name": "rl-gossip", "period_ms": 200, "exchange": "pull", "sampling": "p"}, READINGS),
}
