"""The files that derive from a run's log."""

import json
from pathlib import Path

from hubbub_host.analysis.exports import EstimatesWriter
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.summary import summary_with_causes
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
