"""The words for a filter that tracks, and for a fit whose data drift."""

import math

import numpy as np

from hubbub_host.judging.curves import Curves
from hubbub_host.judging.predictions import Predictions
from hubbub_host.questions.question import Ending

FOLLOWS = "Follows"
_JUMPS_MAX = 10  # More than these are a drift, in which the last is no more telling than the rest.


def progress(curves: Curves, target_power: float, predictions: Predictions | None) -> str:
    """How a headline starts, where the target is one that a tracker should reach."""
    late_msd = curves.mean_square_deviation(curves.end_s / 2)
    drifts = bool(predictions and predictions.drift)
    if jump_s := _last_jump_s(curves):  # What came before says nothing of how the filter ends.
        after_s = curves.end_s - jump_s
        if is_falling(curves, jump_s + after_s / 2):
            return "Still approaching"
        late_msd, drifts = curves.mean_square_deviation(jump_s + after_s / 2), False
    elif is_falling(curves, curves.end_s / 2) and not drifts:
        return "Still approaching"
    is_far = late_msd > 0.1 * target_power > 0 and not drifts
    return "Not close to" if is_far or (predictions and not jump_s and not predictions.is_close) else FOLLOWS


def is_falling(curves: Curves, since_s: float) -> bool:
    return bool(
        curves.mean_square_deviation((since_s + curves.end_s) / 2) < 0.4 * curves.mean_square_deviation(since_s)
    )


def _last_jump_s(curves: Curves) -> float | None:
    """When the target last moved, if it moves only in a few steps, and the same for all nodes."""
    moves = np.fmin.reduce(np.abs(np.diff(curves.target, axis=0)).max(axis=2), axis=1) > 0
    return float(curves.time_s[1:][moves][-1]) if 0 < moves.sum() <= min(len(moves) / 4, _JUMPS_MAX) else None


def by_deviation(ending: Ending, goal: str, target_power: float, predictions: Predictions | None) -> list[str]:
    """Where the target is one that a tracker should reach."""
    curves, msd_db, jump_s = ending.curves, ending.summary["msd_db"], _last_jump_s(ending.curves)
    headline = f"{progress(curves, target_power, predictions)} {goal}, with a mean square deviation of {msd_db:.1f} dB"
    sentences = [f"{headline}.", "That is over the second half of the run."]
    since_s = ((jump_s or 0) + curves.end_s) / 2
    settled = float(curves.mean_square_deviation(since_s))
    is_near = (curves.mean_square_deviation() <= 2 * settled) & (curves.time_s >= (jump_s or 0))
    near_s = float(curves.time_s[is_near.argmax()])
    if not jump_s:
        sentences.append(f"It was first within 3 dB of that at {ending.time_and_cost(near_s)}.")
    elif settled > 0:
        if jump_s > curves.end_s / 2:  # Then the figure is mostly that jump's.
            sentences[0] = f"{headline} across a jump, and {10 * math.log10(settled):.1f} dB at the end."
            sentences[1] = "The first figure is over the second half of the run."
        sentences.append(
            f"The weights last jumped at {ending.show(jump_s)}. From {ending.show(since_s)} on the deviation is "
            f"{10 * math.log10(settled):.1f} dB, and it came within 3 dB of that at {ending.show(near_s)}."
        )
    return sentences + ([f"It predicts {_each_row(predictions)}.", *_beside(predictions)] if predictions else [])


def by_prediction(predictions: Predictions) -> list[str]:
    """Where no true weights are known."""
    lead = "Follows the data" if predictions.is_close else "Not close to the best central filter"
    return [
        f"{lead}, and predicts {_each_row(predictions)}.",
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
