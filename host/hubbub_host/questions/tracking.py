"""The words for a filter that tracks, and for a fit whose data drift."""

import math

import numpy as np

from hubbub_host.judging.predictions import Predictions
from hubbub_host.questions.question import Ending


def by_deviation(ending: Ending, goal: str, target_power: float, predictions: Predictions | None) -> list[str]:
    """Where the target is one that a tracker should reach."""
    curves, msd_db = ending.curves, ending.summary["msd_db"]
    late_msd = 10 ** (msd_db / 10)
    if curves.mean_square_deviation(0.75 * curves.end_s) < 0.4 * late_msd and not (predictions and predictions.drift):
        progress = "Still approaching"
    elif predictions:
        is_far = late_msd > 0.1 * target_power > 0 and not predictions.drift  # A jump leaves a large mean.
        progress = "Follows" if predictions.is_close and not is_far else "Not close to"
    else:
        progress = "Not close to" if late_msd > 0.1 * target_power > 0 else "Follows"
    near_s = float(curves.time_s[(curves.mean_square_deviation() <= 2 * late_msd).argmax()])
    sentences = [
        f"{progress} {goal}, with a mean square deviation of {msd_db:.1f} dB.",
        "That is over the second half of the run.",
        f"It was first within 3 dB of that at {ending.time_and_cost(near_s)}.",
    ]
    return sentences + ([f"It predicts {_each_row(predictions)}.", *_beside(predictions)] if predictions else [])


def by_prediction(predictions: Predictions) -> list[str]:
    """Where no true weights are known."""
    progress = "Follows the data" if predictions.is_close else "Not close to the best central filter"
    return [
        f"{progress}, and predicts {_each_row(predictions)}.",
        *_beside(predictions),
        "The target, the error and the deviation go by the fit of all rows, which a tracker does not aim at.",
    ]


def drift_in_words(drift: tuple[float, float], is_own: bool) -> str:
    mend = "let your algorithm forget old rows" if is_own else "set track = true under [algorithm]"
    return (
        f"Recent rows contradict that fit: it predicts them with an RMS error of {drift[0]:.3g}, and a filter that "
        f"forgets has {drift[1]:.3g}. To follow the data, {mend}."
    )


def _each_row(predictions: Predictions) -> str:
    return f"each row before using it with an RMS error of {_rms(predictions, predictions.nodes):.3g}"


def _beside(predictions: Predictions) -> list[str]:
    forgetting = float(predictions.forgetting[predictions.best])
    nodes, best = (
        _rms(predictions, errors) for errors in (predictions.nodes, predictions.central[:, predictions.best])
    )
    gap_db = 10 * np.log10((nodes**2 + predictions.floor) / (best**2 + predictions.floor))
    memory = "that forgets nothing" if forgetting == 1 else f"with a memory of {1 / (1 - forgetting):,.0f} rows"
    sentences = [
        f"That is for the second half of the rows, and {abs(gap_db):.1f} dB {'below' if gap_db < 0 else 'above'} the "
        f"{best:.3g} of the best central filter, RLS {memory}."
    ]
    whole = f"One fit of all rows so far would have {_rms(predictions, predictions.central[:, -1]):.3g}."
    return sentences + [whole] * (forgetting < 1)


def _rms(predictions: Predictions, errors: np.ndarray) -> float:
    return math.sqrt(predictions.late_mse(errors))
