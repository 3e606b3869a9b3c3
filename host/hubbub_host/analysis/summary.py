"""The content of summary.json."""

from dataclasses import asdict
from typing import Any

from hubbub_host.analysis.causes import causes
from hubbub_host.analysis.outcome import Outcome


def summary_with_causes(outcome: Outcome) -> dict[str, Any]:
    """The causes are worked out from the run's figures, so they come after those."""
    return outcome.summary() | {"causes": [asdict(cause) for cause in causes(outcome)]}
