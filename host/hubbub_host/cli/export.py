"""`hubbub export`"""

from pathlib import Path
from typing import Annotated

import typer


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")],
    frames: Annotated[Path | None, typer.Option(help="Write a CSV with a row for each frame sent.")] = None,
) -> None:
    """Export a run's radio traffic."""
    from hubbub_host.analysis.exports import export_frames
    from hubbub_host.errors import InputError
    from hubbub_host.run.log import open_log

    if frames is None:
        raise InputError("export", "nothing to export was named.", "Add --frames FILE.csv.")
    with open_log(folder) as log:
        export_frames(log, frames)
    print(f"Frames: {frames}")
