"""The true weights of a regression on a user's rows, from a file."""

from pathlib import Path

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.base.errors import InputError
from hubbub_host.base.limits import MAGNITUDE_MAX
from hubbub_host.base.wording import listed_in_quotes, quoted
from hubbub_host.inputs.contents import Readings
from hubbub_host.inputs.dates import DAY_S
from hubbub_host.inputs.keys import KeyPlace, ReadingsKeys, TimeKeys
from hubbub_host.inputs.numbers import MissingMarkers
from hubbub_host.inputs.samples import long_form, sought_headings
from hubbub_host.inputs.table import TableRequest, open_table
from hubbub_host.inputs.times import Timeline, has_time


def read_true_weights(path: Path, names: list[str], keys: ReadingsKeys, readings: Readings, scenario: Path) -> Floats:
    """Rows of the run time from which weights hold, and the weights. The first hold from the start.

    The file has a column for each of `names`. Unless it has one row, it also has the readings' column of times.
    """
    keys_at = KeyPlace(scenario, "measurements")
    own = ReadingsKeys(node=False, value=names[0], regressors=[*names[1:]], decimal=keys.decimal)
    table = open_table(path, TableRequest(own, keys_at, sought_headings(own)))
    try:
        samples = long_form(table, own, "", {}, only_file=True)
        is_timed = len(samples.node.cells) > 1
        if is_timed and keys.time:
            samples = long_form(table, own.model_copy(update={"time": keys.time}), "", {}, only_file=True)
    except InputError as error:
        mend = f"Give the file a column for each of {listed_in_quotes(names)}, and times as the readings have them."
        raise InputError(error.place, error.cause, mend if "no column" in error.cause else error.mend) from None
    weights = np.column_stack([column.cells for column in samples.numbers])
    for column in samples.numbers:
        if not (is_sound := np.abs(column.cells) <= MAGNITUDE_MAX).all():
            cause = f"the weight of {quoted(column.name)} is missing or too large."
            raise column.error(np.argmin(is_sound), cause, "Correct it, or remove the row.")
    if not is_timed:
        return np.column_stack([[0.0], weights])
    if readings.playing is None:
        raise InputError(path, "it has several rows, but the readings have no times.", "Keep one row.")
    if not (present := has_time(samples.times, MissingMarkers(own))).all():
        raise samples.times[0].error(np.argmin(present), "the row has no time.", "Fill it in, or remove the row.")
    time_keys = TimeKeys(date_order=keys.date_order, time_unit=keys.time_unit, clock_restarts=False)
    timeline = Timeline(samples.times, np.zeros(len(weights), np.int64), time_keys, keys_at, readings.playing)
    ours, theirs = timeline.playing, readings.playing
    if (ours.kind, ours.speed) != (theirs.kind, theirs.speed) or abs(ours.origin_s - theirs.origin_s) > DAY_S:
        raise InputError(path, "its times lie outside those of the readings.", "Write them as the readings have them.")
    order = np.argsort(timeline.run_s, kind="stable")
    is_torn = (np.diff(timeline.run_s[order]) == 0) & np.diff(weights[order], axis=0).any(axis=1)
    if is_torn.any():
        row = order[np.argmax(is_torn) + 1]
        raise samples.times[0].error(row, "an earlier row has other weights for this time.", "Keep one of the rows.")
    rows = np.column_stack([np.maximum(timeline.run_s, 0), weights])[order]
    rows[0, 0] = 0
    return np.asarray(rows[np.append(np.diff(rows[:, 0]) > 0, True)])
