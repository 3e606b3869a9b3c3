"""From the papers' names to a folder of figures and the page of claims."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from hubbub_host.base.errors import InputError
from hubbub_host.base.files import as_text, check_writable, render, together, whole, write_text
from hubbub_host.studies.paper import gossip, lms
from hubbub_host.studies.paper.jobs import run_jobs
from hubbub_host.studies.paper.study import Reproduction, print_style

PAGE_NAME = "claims.html"
# Each has `jobs(quick)`, and `reproduction(results)`, which is given what each job returned under the job's key.
_STUDIES = {"gossip": gossip, "lms": lms}
_TABLE_NAME = "claims.csv"
_MEND = "Name another folder with --out."


def reproduce(
    papers: Sequence[str], folder: Path, quick: bool, workers: int | None, on_progress: Callable[[float], None]
) -> dict[str, Reproduction]:
    """`quick` asks for a rough version. `on_progress` is told the share of the work that each finished run adds."""
    _prepare(folder, papers)
    studies = {paper: _STUDIES[paper] for paper in papers}
    jobs = {(paper, key): job for paper, study in studies.items() for key, job in study.jobs(quick).items()}
    results = run_jobs(jobs, workers, on_progress)
    with print_style():
        found = {
            paper: study.reproduction({key: result for (owner, key), result in results.items() if owner == paper})
            for paper, study in studies.items()
        }
        _prepare(folder, papers)  # Another command may have written there meanwhile.
        if quick:
            for reproduction in found.values():
                reproduction.claims = [replace(claim, verdict="not judged") for claim in reproduction.claims]
        with together():
            pictures = {
                f"{paper}-{paper_figure.name}.png": paper_figure.save(folder / f"{paper}-{paper_figure.name}")
                for paper, reproduction in found.items()
                for paper_figure in reproduction.figures
            }
            _write_claims(folder, found, pictures, quick)
    return found


def _prepare(folder: Path, papers: Sequence[str]) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(folder, "this is a file, not a folder.", _MEND)
    ours = [f"{paper}-*.{kind}" for paper in papers for kind in ("png", "pdf", "csv")]
    for pattern in (PAGE_NAME, _TABLE_NAME, "run.sqlite", *ours):
        for earlier in folder.glob(pattern):
            raise InputError(folder, f"it already holds earlier results ({earlier.name}).", _MEND)
    check_writable(folder)


def _write_claims(folder: Path, found: dict[str, Reproduction], pictures: dict[str, bytes], quick: bool) -> None:
    rows = [{"paper": paper, **asdict(claim)} for paper, reproduction in found.items() for claim in reproduction.claims]
    with whole(folder / _TABLE_NAME) as draft:
        cells = pd.DataFrame(rows).map(lambda cell: as_text(cell) if isinstance(cell, str) else cell)
        cells.to_csv(draft, index=False, encoding="utf-8-sig", lineterminator="\n")

    def embedded(name: str) -> str:
        return base64.b64encode(pictures[name]).decode()

    page = render("studies.paper", PAGE_NAME, papers=found, quick=quick, version=version("hubbub"), embedded=embedded)
    write_text(folder / PAGE_NAME, page)
