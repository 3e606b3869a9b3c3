"""The arguments and options that several commands have."""

from pathlib import Path
from typing import Annotated

import typer

ScenarioArgument = Annotated[Path, typer.Argument(help="The scenario's TOML file.")]
RunArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")]
ReportOption = Annotated[bool, typer.Option(help="Write report.html.")]
PortOption = Annotated[
    list[str] | None,
    typer.Option("--port", metavar="PORT", help="A board's serial port; repeat for more. Default: all that are found."),
]
RankOption = Annotated[
    str | None,
    typer.Option(
        "--by",
        metavar="FIGURE",
        help="Rank a sweep by this column of sweep.csv, such as error or airtime_s.",
    ),
]
