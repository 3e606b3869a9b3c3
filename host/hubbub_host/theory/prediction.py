"""What theory predicts for one run. A field that it cannot predict stays None, and `caveats` explains why."""

from dataclasses import dataclass, field
from importlib import import_module

from hubbub_host.base.arrays import Floats
from hubbub_host.runlog.log import RunLog

_THEORIES = {
    **dict.fromkeys(("pull-gossip", "rl-gossip"), "gossip"),
    **dict.fromkeys(("token-lms", "token-rls", "token-iag"), "lms_prediction"),
    "diffusion-lms": "diffusion_prediction",
}


@dataclass
class Prediction:
    facts: list[tuple[str, str]] = field(default_factory=list)  # Label and value, for a table.
    caveats: list[str] = field(default_factory=list)  # Sentences: which assumptions this run breaks.
    limit: float | None = None  # Where the estimates of an average will end up, in the user's units.
    error_curve: tuple[Floats, Floats] | None = None  # time_s, and the worst node's error in the user's units.
    msd_curve: tuple[Floats, Floats] | None = None  # time_s, and the mean square deviation (not in dB).
    steady_msd: float | None = None
    node_msd: Floats | None = None  # For each node, in the steady state.
    visit_shares: Floats | None = None  # For each node.


def predict(log: RunLog) -> Prediction:
    """Each theory is imported only for a run that it covers, since scipy is slow to load."""
    if log.meta.further_names:
        return Prediction()
    if module := "rounds" if log.meta.is_in_rounds else _THEORIES.get(log.meta.algorithm_name):
        prediction: Prediction = import_module(f"hubbub_host.theory.{module}").predict(log)
        return prediction
    return Prediction()
