"""The files that derive from a run's log."""

import json
from pathlib import Path

from hubbub_host.analysis.exports import EstimatesWriter
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.summary import summary_with_causes
from hubbub_host.base.errors import WriteError
from hubbub_host.base.files import open_csv, together, write_text
from hubbub_host.runlog.log import REPORT_NAME, open_log


@together()
def write_results(folder: Path, report: bool = True) -> Outcome:
    with open_log(folder) as log, open_csv(folder / "estimates.csv") as file:
        outcome = Outcome(log, EstimatesWriter(log, file).write)
    write_text(folder / "summary.json", json.dumps(summary_with_causes(outcome), indent=2) + "\n")
    if report:
        from hubbub_host.report.page import write_report  # Runs without a report need none of its modules.

        write_report(folder / REPORT_NAME, [outcome])
    return outcome


def write_new_results(folder: Path, report: bool = True) -> Outcome:
    """For a log that has just been made: if the rest fails, the work that went into it need not be done again."""
    try:
        return write_results(folder, report)
    except WriteError as error:
        mend = f"{error.mend} The run's log is whole: `hubbub report {folder}` writes the other files from it."
        raise WriteError(error.place, error.cause, mend) from None
