ROWS = {"weights": [1e6, -3.0, 1e-4], "power": {"low": 1e-3, "high": 4}, "correlation": 0.9, "rows": 50}
DRIFTING = {"weights": [1.0, 2.0], "drift": 0.1}
CASES = {
    "LMS, three tokens, learned": ({"name": "token-lms", "tokens": 3, "walk": "learned", "period_ms": 90}, ROWS),
    "LMS with node steps, two tokens, ring": (
        {"name": "token-lms", "step": 0.01, "node_steps": {"2": 0.1}, "tokens": 2, "walk": "ring", "period_ms": 90},
        ROWS,
    ),
    "RLS, no self-loops": ({"name": "token-rls", "self_loops": False, "period_ms": 60}, ROWS | {"intercept": True}),
    "RLS forgetting, two tokens": ({"name": "token-rls", "forgetting": 0.95, "tokens": 2, "period_ms": 90}, DRIFTING),
    "tracking, two tokens": ({"name": "token-lms", "tokens": 2, "period_ms": 90}, DRIFTING | {"intercept": True}),
    "IAG": ({"name": "token-iag", "period_ms": 60}, ROWS),
    "IAG with a step": ({"name": "token-iag", "step": 0.02, "walk": "learned", "period_ms": 60}, DRIFTING),
    "diffusion": ({"name": "diffusion-lms", "period_ms": 200}, ROWS),
    "diffusion, tracking": ({"name": "diffusion-lms", "period_ms": 200}, DRIFTING),
    "diffusion with a normalised step": (
        {"name": "diffusion-lms", "step": 0.3, "normalised": True, "period_ms": 200},
        DRIFTING,
    ),
}
