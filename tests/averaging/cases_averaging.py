READINGS = {"values": {"low": -1e12, "high": 1e12}, "every_ms": 9000, "drift": 1e11}
CASES = {
    name: ({"name": name, "period_ms": 200}, READINGS) for name in ("average", "push-sum", "flow-updating", "flooding")
}
CASES["average over a tree"] = ({"name": "average", "period_ms": 200, "method": "tree"}, READINGS)
