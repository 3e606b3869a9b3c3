"""What the nodes computed, in words: the question, the data, the method, and a fit's weights."""

import ast
from contextlib import suppress
from pathlib import PureWindowsPath

import numpy as np

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.arrays import Floats
from hubbub_host.base.units import name_and_unit, with_unit
from hubbub_host.base.wording import listed, printable, to_digits
from hubbub_host.report.parts import UNKNOWN, TextSection, TextTable
from hubbub_host.runlog.meta import Meta

_TERMS_MAX = 8
_TOKEN = "A token carries the weights from node to node, and each holder"
METHODS = {  # By rule.
    "average": "Each node keeps the latest reading of every other, and passes on what has changed.",
    "tree-sum": "The readings are summed up a tree, and the result is passed back down.",
    "flooding": "Each node broadcasts the newest readings that it knows.",
    "push-sum": "Each node shares out a sum and a weight among its neighbours, and its estimate is their ratio.",
    "flow-updating": "Each node adjusts a flow on each link, and its estimate is its reading less its flows.",
    "pull-gossip": "Each node polls a neighbour, and moves its own value towards the answer.",
    "rl-gossip": "Each node learns the mean from its neighbours' values by relative value iteration.",
    "token-lms": f"{_TOKEN} takes an LMS step with its own rows.",
    "token-nlms": f"{_TOKEN} takes a normalised LMS step with its own rows.",
    "token-lms-newton": f"{_TOKEN} takes an LMS step on whitened rows, of a size that the nodes choose.",
    "token-miso": f"{_TOKEN} replaces its own rows' share of them (MISO).",
    "token-rls": "A token carries the normal equations around, and each holder adds its rows and solves them.",
    "token-iag": f"{_TOKEN} renews its part of the summed gradient and takes a step.",
    "diffusion-lms": "Each node takes LMS steps with its own rows, and averages its weights with its neighbours'.",
    "diffusion-nlms": "Each node takes normalised LMS steps, and averages its weights with its neighbours'.",
    "diffusion-lms-newton": "Each node takes LMS steps on whitened rows, and averages with its neighbours.",
    "diffusion-admm": "Each node fits its own rows while it is pulled towards its neighbours' weights (ADMM).",
}


def computed_section(outcome: Outcome) -> TextSection:
    meta, question = outcome.meta, outcome.question
    paragraphs = [" ".join(filter(None, (_task(outcome), _source(outcome), _method(meta))))]
    table = None
    if question.takes_rows and question.is_vector and not outcome.diverged and outcome.groups:
        estimates = outcome.curves.final_estimate[outcome.groups[0]]
        if len(estimates := estimates[np.isfinite(estimates).all(axis=1)]):
            whose = "nodes" if len(outcome.groups) == 1 else "nodes of the largest group"
            middle = np.median(estimates, axis=0)
            if question.labels == meta.regressor_names and len(middle) <= _TERMS_MAX:
                paragraphs.append(f"At the end, by the median of the {whose}: {_equation(meta, middle)}")
            else:
                paragraphs.append(f"At the end, the {whose} have these:")
            table = _weights(outcome, estimates, middle)
    return TextSection("What was computed", paragraphs, table=table)


def _task(outcome: Outcome) -> str:
    meta, question = outcome.meta, outcome.question
    read = _joined([with_unit(quantity) for quantity in meta.quantities])
    regressors = _joined([with_unit(name) for name in meta.regressor_names[meta.intercept :]] or ["a constant"])
    of_what = "" if read == "value" else f" of {read}"
    if meta.own and (meta.own.score or question.answer_text == "target"):
        what = _joined(question.labels) if question.is_vector else "one number"
        what = f"the weights of {what}" if question.labels == meta.regressor_names else what
        data = f"{question.sample_noun}s{of_what}"
        judge = f"its own score, {meta.own.score.replace('_', ' ')}" if meta.own.score else "its own target"
        return f"Each node estimates {what} from the {data}. The algorithm is judged by {judge}."
    if not question.takes_rows:
        return (
            f"Each node estimates the {question.answer_text} of the latest readings{of_what}, "
            "over all the nodes that it can reach."
        )
    model = f"the weights that predict {read} from {regressors}{', with an intercept' * meta.intercept}"
    if meta.tracks:
        return f"Each node tracks {model}, and forgets old rows."
    return f"Each node estimates {model}: the least-squares fit to the rows of all the nodes that it can reach."


def _source(outcome: Outcome) -> str:
    meta, noun = outcome.meta, outcome.question.sample_noun
    keys = meta.scenario.get("measurements", {})
    if "sensor" in meta.scenario:
        if meta.on == "virtual":
            return f"The {noun}s come from the virtual boards' made-up sensors."
        if not meta.is_emulated and not meta.is_rehearsal:
            return f"The {noun}s come from the boards' sensors."
        stand_ins = "A pilot run's" if "pilot" in meta.scenario["sensor"] else "Made-up"
        return f"{stand_ins} {noun}s stand in for the sensors."
    if "file" in keys:
        files = keys["file"] if isinstance(keys["file"], list) else [keys["file"]]
        return f"The {noun}s come from {listed(map(_file_name, files), 4)}."
    return f"The {noun}s are {'given in the scenario' if isinstance(keys.get('values'), list) else 'generated'}."


def _file_name(path: str) -> str:
    """The run may have been made on another system."""
    return printable(PureWindowsPath(path).name)


def _method(meta: Meta) -> str:
    if not meta.own:
        return METHODS.get(meta.rule, "")
    with suppress(SyntaxError, ValueError):  # A log may come from a later Python.
        if about := " ".join((ast.get_docstring(ast.parse(meta.own.source)) or "").split("\n\n")[0].split()):
            return f"{_file_name(meta.own.path)} says of itself: “{printable(about[:400])}”"
    return ""


def _equation(meta: Meta, weights: Floats) -> str:
    names = [f" × {printable(name_and_unit(name)[0])}" for name in meta.regressor_names]
    if meta.intercept:
        names[0] = ""
    terms = (
        f"{'−' if weight < 0 else '+'} {abs(weight):.6g}{name}" for weight, name in zip(weights, names, strict=True)
    )
    right = " ".join(terms)
    return f"{printable(name_and_unit(meta.value_name)[0])} ≈ {'−' * right.startswith('−')}{right[2:]}"


def _weights(outcome: Outcome, estimates: Floats, middle: Floats) -> TextTable:
    meta, targets, labels = outcome.meta, outcome.targets, outcome.question.labels
    columns = {"Median": middle, "Lowest": estimates.min(axis=0), "Highest": estimates.max(axis=0)}
    columns["True" if targets.follows_truth else outcome.question.answer_text.capitalize()] = targets.target[-1, 0]
    if meta.truth and not targets.follows_truth:
        columns["True"] = targets.truth[-1, 0]
    elif not targets.follows_truth and labels == meta.regressor_names:
        with outcome.read() as log:
            true = log.true_weights.array()
        if len(true := true[true[:, 0] <= outcome.curves.end_s]):
            columns["True"] = true[-1, 1 : 1 + len(labels)]
    columns = {heading: values for heading, values in columns.items() if not np.isnan(values).all()}
    rows = []
    for label, values in zip(labels, np.array([*columns.values()]).T.tolist(), strict=True):
        resolution = max((np.nanmax(values) - np.nanmin(values)) / 10, abs(values[0]) * 1e-7)
        rows.append([label, *(UNKNOWN if np.isnan(value) else to_digits(value, resolution) for value in values)])
    units = [_weight_unit(meta, place) for place in range(len(labels))] if labels == meta.regressor_names else []
    if not any(units):
        return TextTable(["Weight of", *columns], rows)
    return TextTable(
        ["Weight of", *columns, "Unit"],
        [[*row, unit] for row, unit in zip(rows, units, strict=True)],
        (0, len(columns) + 1),
    )


def _weight_unit(meta: Meta, place: int) -> str:
    above, below = (name_and_unit(name)[1] for name in (meta.value_name, meta.regressor_names[place]))
    if meta.intercept and not place:
        return above
    return f"{above} per {below}" if above and below else ""


def _joined(words: list[str]) -> str:
    if len(words) == 1 or len(words) > _TERMS_MAX:
        return listed(words, _TERMS_MAX)
    return f"{listed(words[:-1])} and {printable(words[-1])}"
