"""A sweep's store with results that a test chose, so that its answer is known."""

import hubbub
from hubbub_host.scenario.source import Source
from hubbub_host.studies.sweep.design import Cell, Design
from hubbub_host.studies.sweep.store import open_store
from hubbub_host.studies.sweep.trial import Trial

SUMMARY = {
    "algorithm": "average",
    "rule": "average",
    "nodes": 8,
    "tokens": None,
    "target": 1.0,
    "error": 1e-6,
    "converged_s": 5.0,
    "airtime_s": 1.0,
    "diverged": False,
    "groups": 1,
}


def result_of(figures):
    """`figures` has keys of the summary, and may have `failure`, `tracks` and the curves' `msd`."""
    if "failure" in figures:
        return figures
    summary = SUMMARY | figures
    curve = [[1.0, 2.0], [1.0, summary.pop("msd", 0.01)]]
    curves = dict.fromkeys(("time_s", "airtime_s", "updates"), curve)
    return {"tracks": summary.pop("tracks", False), "summary": summary, "curves": curves, "scripted_groups": 1}


def made_up(folder, runs, keys=("variant",), seeds=None):
    """`runs` has, by a setting's value or tuple of values, the figures of each seed."""
    source = Source(folder / "made-up.toml")
    cells = [Cell(dict(zip(keys, one if len(keys) > 1 else [one], strict=True)), {}) for one in runs]
    design = Design(source, cells, range(1, 1 + (seeds or max(map(len, runs.values())))), "", None)
    with open_store(folder, design) as store:
        for cell, by_seed in enumerate(runs.values()):
            for seed, figures in enumerate(by_seed, 1):
                store.add(Trial(cell, seed, source, {}), result_of(figures))
    return hubbub.open_sweep(folder)


def each(key, *values, **others):
    return [{key: value, **others} for value in values]
