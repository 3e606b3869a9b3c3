"""A sweep's report.html."""

from collections.abc import Iterator
from pathlib import Path

from hubbub_host.base.wording import counted, listed
from hubbub_host.report.markup import write_page
from hubbub_host.report.parts import Article, Picture, TextSection, TextTable
from hubbub_host.studies.sweep.charts import DIFFERENCES, figures_of
from hubbub_host.studies.sweep.labels import label_of
from hubbub_host.studies.sweep.measures import column_measures
from hubbub_host.studies.sweep.ranking import Answer
from hubbub_host.studies.sweep.results import STATUSES, SweepResults
from hubbub_host.studies.sweep.words import MARKS, cautions, differences_table, means_table, remarks, standing, verdict

_ROWS_MAX = 500
_MEANINGS = {
    "error": "The error is the worst node's at the end.",
    "converged_s": "A run has converged once every node stays within the tolerance.",
    "airtime_s": "Airtime is that of all nodes, with retries and acknowledgements.",
    "tracking_rms_error": "The tracking error is the RMS error of all estimates while their target moves. Error and "
    "time to converge tell only what happened after its last move.",
    "score": "The score is the mean over the healthy nodes and the second half of the run.",
    "msd_db": "The MSD is the weights' mean square deviation from their target in the second half of the run.",
    "true_msd_db": "The MSD is the weights' mean square deviation in the second half of the run.",
    "prediction_mse": "The prediction MSE is of each row, by its node's estimate before it.",
    "truth_rms_error": "The RMS from the truth is over the healthy nodes and the second half of the run.",
}


def write_sweep_page(path: Path, answer: Answer) -> None:
    results = answer.results
    title, notes = f"Sweep of {results.name}", list(cautions(results))
    write_page(
        path, [Article(title, _subtitle(results), list(_parts(answer)), verdict(answer), standing(answer), notes)]
    )


def _subtitle(results: SweepResults) -> str:
    columns, seeds = results.settings[0].columns, results.seeds
    parts = (
        listed(dict.fromkeys(row["algorithm"] for row in results.rows if "algorithm" in row), 6),
        counted(len(results.settings), "setting")
        + f" of {listed(results.keys)}" * (results.keys not in ([], ["variant"])),
        label_of(columns, columns.keys() - results.keys),
        f"seeds {seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else f"seed {seeds[0]}",
        "in the emulator",
    )
    return " · ".join(filter(None, parts))


def _parts(answer: Answer) -> Iterator[Picture | TextSection]:
    results, settings = answer.results, answer.order[:_ROWS_MAX]
    has_intervals = len(results.seeds) > 1
    about = [
        "Best first.",
        "Each figure is a mean over the seeds ± half its 95% interval." * has_intervals,
        *(_MEANINGS.get(measure.key, "") for measure in answer.shown),
        f"These are {len(settings)} of the settings, and settings.csv has all." * (len(answer.order) > _ROWS_MAX),
    ]
    yield TextSection("Settings", [" ".join(filter(None, about))], table=means_table(answer, settings, answer.shown))
    if lines := list(remarks(settings)):
        yield TextSection("Remarks", lines, folded=len(lines) > 12)
    has_tokens = any(row["tokens"] for row in results.counted)  # Otherwise an update is only a period.
    for figure in figures_of(answer, answer.shown):
        if figure.title == DIFFERENCES and (table := differences_table(answer, settings)):
            text = f"Each setting minus the first ({settings[0].label}), seed by seed."
            yield TextSection("Paired differences", [text + f" {MARKS}" * has_intervals], table=table)
        if (has_tokens or "curves-updates" not in figure.names) and (chart := figure.describe()):
            yield Picture(figure.title, figure.caption, chart)
    if of_columns := column_measures(results):
        rows = means_table(answer, settings, of_columns)
        yield TextSection("Each quantity and statistic", table=_lengthwise(rows))
    rows_of_runs = [
        [setting.label, setting.rules_text, *(str(setting.count(status)) for status in STATUSES)]
        for setting in settings
    ]
    yield TextSection("Runs and rules", table=TextTable(["Setting", "Rule", *STATUSES], rows_of_runs, (0, 1)))


def _lengthwise(table: TextTable) -> TextTable:
    """With rows and columns exchanged, if that makes it narrower."""
    if len(table.rows) + 1 >= len(table.headings):
        return table
    headings, *rows = zip(table.headings, *table.rows, strict=True)
    return TextTable(["", *headings[1:]], rows)
