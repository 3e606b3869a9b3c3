"""A finished sweep, as tables, text and figures."""

import os
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hubbub.result import for_notebooks, page_path
from hubbub.scratch import Scratch
from hubbub.wording import naming_arguments
from hubbub_host.base.errors import InputError
from hubbub_host.base.wording import listed
from hubbub_host.runlog.log import REPORT_NAME
from hubbub_host.studies.sweep import words
from hubbub_host.studies.sweep.design import Design
from hubbub_host.studies.sweep.intervals import Interval
from hubbub_host.studies.sweep.measures import check_measure, named_measure
from hubbub_host.studies.sweep.page import write_sweep_page
from hubbub_host.studies.sweep.ranking import answer_of
from hubbub_host.studies.sweep.results import Setting, read_sweep
from hubbub_host.studies.sweep.store import open_store
from hubbub_host.studies.sweep.tables import table_of
from hubbub_host.studies.sweep.workers import run_trials, trials_left

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Sweep:
    """What `Scenario.sweep` and `open_sweep` give. A setting is a dict of its variant and its swept keys' values."""

    def __init__(self, folder: Path, by: str | None = None, scratch: Scratch | None = None) -> None:
        self.folder = folder.absolute()
        self._scratch = scratch  # Its files go when this does.
        with naming_arguments():
            self._answer = answer_of(read_sweep(self.folder), by)

    @property
    def runs(self) -> "DataFrame":
        """The table of sweep.csv: a row for each run."""
        return self._table("sweep.csv")

    @property
    def settings(self) -> "DataFrame":
        """The table of settings.csv: a row for each setting, with its rank, its means and their 95% intervals."""
        return self._table("settings.csv")

    @property
    def differences(self) -> "DataFrame":
        """The table of differences.csv: each setting less the first, seed by seed."""
        return self._table("differences.csv")

    @property
    def curves(self) -> "DataFrame":
        """The table of curves.csv: the mean learning curves."""
        return self._table("curves.csv")

    @property
    def ranked_by(self) -> str:
        """The column of `runs` that ranks the settings."""
        return self._answer.deciding.measure.key

    @property
    def best(self) -> list[dict[str, Any]]:
        """The first setting, and any that are tied with it. It is empty if none has a result."""
        return [dict(setting.columns) for setting in self._answer.deciding.best]

    @property
    def verdict(self) -> str:
        """The answer in words, with what limits it."""
        return "\n".join([*words.verdict(self._answer), *words.cautions(self._answer.results)])

    def difference(self, setting: Mapping[str, Any], less: Mapping[str, Any], figure: str | None = None) -> Interval:
        """One setting less another, seed by seed: `mean`, `low`, `high` and `runs`. By default, in what ranks them."""
        with naming_arguments():
            measure = named_measure(self._answer.results, figure or self.ranked_by, "figure")
        return self._answer.rankings[measure.key].difference(self._one(setting), self._one(less))

    def figure(self, name: str = "error", *, width_in: float = 7.0) -> "Figure":
        """A figure of the report by its title, or that of any column of `runs` which has a mean."""
        from hubbub_host.studies.sweep.outputs import draw_sweep

        with naming_arguments():
            return for_notebooks(draw_sweep(self._answer, name, width_in)[0])

    def report(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write the report; by default as report.html in the sweep's folder."""
        page = self.folder / REPORT_NAME if path is None else page_path(path)
        write_sweep_page(page, self._answer)
        return page

    def __repr__(self) -> str:
        return f"<Sweep: {words.verdict(self._answer)[0]}>"

    def _table(self, name: str) -> "DataFrame":
        import pandas as pd

        headings, rows = table_of(self._answer, name)
        nan = float("nan")  # With None, a column that is empty throughout would not be one of numbers.
        return pd.DataFrame(
            [[nan if row.get(key) is None else row[key] for key in headings] for row in rows], None, headings
        )

    def _one(self, given: Mapping[str, Any]) -> Setting:
        settings = self._answer.results.settings
        found = [one for one in settings if all(one.columns.get(key) == value for key, value in given.items())]
        if len(found) != 1:
            mend = f"Give values of {listed(settings[0].columns)}, such as {settings[0].columns}."
            raise InputError(dict(given), f"this fits {len(found)} of the sweep's settings, not one.", mend)
        return found[0]


def open_sweep(folder: str | os.PathLike[str], by: str | None = None) -> Sweep:
    """The sweep that is in this folder, as far as it has come. It changes nothing there."""
    return Sweep(Path(folder), by)


def run_sweep(design: Design, by: str | None, out: Path | None, workers: int | None, scheduler: str | None) -> Sweep:
    check_measure(by)
    scratch = None if out else Scratch()
    folder = Path(scratch.folder if scratch else out or ".")
    with (
        open_store(folder, design) as store,
        closing(run_trials(trials_left(design, store.done()), workers, scheduler)) as results,
    ):
        for trial, result in results:
            store.add(trial, result)
    sweep = Sweep(folder, by, scratch)
    if out:
        from hubbub_host.studies.sweep.outputs import write_outputs

        write_outputs(sweep._answer)
    return sweep
