"""A sweep's settings in order of one measure: the best, those tied with it, and how far the others are behind."""

from dataclasses import dataclass
from functools import cached_property

from hubbub_host.studies.sweep.intervals import Interval, clear_ratio, interval_of, paired
from hubbub_host.studies.sweep.measures import Measure, deciding_measure, measures_of, named_measure, shown_measures
from hubbub_host.studies.sweep.results import Setting, SweepResults


class Ranking:
    """A mean of only the runs that went well flatters a setting. So those that lack the figure less often come first.

    A failed run says nothing of its setting, and does not count against it.
    """

    def __init__(self, results: SweepResults, measure: Measure) -> None:
        self.measure = measure
        self._values = {setting: measure.by_seed(setting) for setting in results.settings}
        self._has_one_seed = len(results.seeds) == 1
        self.means = {setting: interval_of(values) for setting, values in self._values.items()}
        self.tried = {setting: len(setting.rows) - setting.count("failed") for setting in results.settings}
        self.ranked = sorted((setting for setting in results.settings if self._values[setting]), key=self._standing)

    @cached_property
    def ranks(self) -> dict[Setting, int]:
        """From 1. Equal settings share one."""
        firsts: dict[tuple[float, float], int] = {}
        return {one: firsts.setdefault(self._standing(one), rank) for rank, one in enumerate(self.ranked, 1)}

    @cached_property
    def best(self) -> list[Setting]:
        """The first, and all that are tied with it."""
        return [setting for setting in self.ranked if self._is_tied(setting)]

    def difference(self, setting: Setting, other: Setting) -> Interval:
        return paired(self._values[setting], self._values[other])

    def ratio(self, setting: Setting, other: Setting) -> float | None:
        """Only where it leaves no doubt."""
        return None if self.measure.unit == "dB" else clear_ratio(self._values[setting], self._values[other])

    def lacking(self, setting: Setting) -> int:
        return self.tried[setting] - self.means[setting].runs

    def _standing(self, setting: Setting) -> tuple[float, float]:
        return self.lacking(setting) / self.tried[setting], self.measure.sign * self.means[setting].mean

    def _is_tied(self, setting: Setting) -> bool:
        first = self.ranked[0]
        if self._standing(setting)[0] != self._standing(first)[0]:
            return False
        behind = self.difference(setting, first)
        if self._has_one_seed:
            return behind.mean == 0
        if behind.low > 0 if self.measure.sign > 0 else behind.high < 0:
            return False
        return self.measure.sign * ((self.ratio(setting, first) or 1) - 1) <= 0


@dataclass
class Answer:
    """What a sweep came to."""

    results: SweepResults
    reason: str  # Why the deciding measure was chosen; empty if the user chose it.
    shown: list[Measure]  # The deciding one first.
    rankings: dict[str, Ranking]  # By the key of every measure that the sweep has.

    @property
    def deciding(self) -> Ranking:
        return self.rankings[self.shown[0].key]

    @cached_property
    def order(self) -> list[Setting]:
        """All settings. Those that lack the deciding figure come last, by their error."""
        return list(dict.fromkeys([*self.deciding.ranked, *self.rankings["error"].ranked, *self.results.settings]))


def answer_of(results: SweepResults, by: str | None = None) -> Answer:
    measure, reason = deciding_measure(results) if by is None else (named_measure(results, by), "")
    rankings = {key: Ranking(results, one) for key, one in measures_of(results).items()}
    return Answer(results, reason, shown_measures(results, measure), rankings)
