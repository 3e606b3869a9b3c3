"""The page's words for a run's question."""

from typing import Any

from hubbub_host.base.units import with_unit
from hubbub_host.questions.question import Question
from hubbub_host.runlog.meta import Meta


def has_target(meta: Meta) -> bool:
    """An algorithm with a score of its own need not aim at any number."""
    return not (meta.own and meta.own.score and not meta.own.target)


def question_words(question: Question, meta: Meta) -> dict[str, Any]:
    score = _score(meta)
    is_plain = bool(score or (meta.truth and meta.truth.is_target))
    tracks = meta.tracks and not is_plain  # Such a filter never comes to rest, and is not meant to meet the tolerance.
    return {
        "task": task_of(question, meta),
        "columns": ["weight of " * _has_weights(question, meta) + label for label in question.labels],
        "quantities": [] if question.takes_rows else meta.quantities,
        "score": score,
        "has_target": has_target(meta),
        "tracks": tracks,
        "target_text": _target_text(question, meta),
        "judges_healthy": is_plain,
        "misfit_is_share": not is_plain,
        "misfit_text": f"tolerance {question.tolerance:g}" if score else question.misfit_text,
        "on_text": "within tolerance" if score else f"under {question.tolerance:.0%}" if tracks else "on target",
    }


def task_of(question: Question, meta: Meta) -> str:
    """What the nodes compute, as a title."""
    read = "the readings" if meta.quantities == ["value"] else _joined([with_unit(name) for name in meta.quantities])
    is_own = not has_target(meta) or question.answer_text == "target"
    if _has_weights(question, meta):
        how = "Tracking the weights" if meta.tracks else "A fit" if is_own else f"The {question.answer_text}"
        task = f"{how} of {meta.value_name} on {_joined(meta.regressor_names)}"
    elif is_own:
        task = f"Estimating {_joined(question.labels) if question.is_vector else 'a number'} from {read}"
    else:
        task = f"The {question.answer_text} of {read}"
    return f"{task}, scored by {score}" if (score := _score(meta)) else task


def _target_text(question: Question, meta: Meta) -> str:
    if not has_target(meta):
        return "Median node"
    if question.targets.follows_truth or (meta.truth and meta.truth.is_target):
        return "Truth"
    return "Fit of all rows" if meta.tracks else "Target"


def _score(meta: Meta) -> str | None:
    return meta.own.score.replace("_", " ") if meta.own and meta.own.score else None


def _has_weights(question: Question, meta: Meta) -> bool:
    return question.takes_rows and question.labels == meta.regressor_names


def _joined(words: list[str]) -> str:
    *most, last = words if len(words) <= 4 else [*words[:3], f"{len(words) - 3} more"]
    return f"{', '.join(most)} and {last}" if most else last
