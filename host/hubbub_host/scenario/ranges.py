"""The ranges that a scenario gives its columns."""

from hubbub_host.base.limits import MAGNITUDE_MAX
from hubbub_host.base.wording import choose_from
from hubbub_host.scenario.keys import ScenarioKeys
from hubbub_host.scenario.sensor import sensing_of
from hubbub_host.scenario.source import Source


def given_ranges(
    keys: ScenarioKeys, source: Source, columns: list[str], duration_s: float
) -> dict[str, tuple[float, float]]:
    """A data sheet may list other columns too. Beside a column that has no range, one of those is likely misspelt."""
    if keys.sensor:
        sensing = sensing_of(keys, source, duration_s)
        return dict(zip(sensing.columns, zip(sensing.low.tolist(), sensing.high.tolist(), strict=True), strict=True))
    given = keys.measurements.ranges
    bare = [column for column in columns if column not in given]
    for name, span in given.items():
        if bare and name not in columns:
            raise source.error(f"measurements.ranges.{name}", "the run uses no such column.", choose_from(name, bare))
        if max(map(abs, span)) > MAGNITUDE_MAX:
            raise source.error(f"measurements.ranges.{name}", f"it goes beyond {MAGNITUDE_MAX:g}.", "Use larger units.")
    return {column: (given[column][0], given[column][1]) for column in columns if column in given}
