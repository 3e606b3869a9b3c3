"""Running trials on this computer's cores, or on a Dask cluster. Results come in any order."""

import sys
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from types import ModuleType
from typing import Any

from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.base.extras import CLUSTER
from hubbub_host.base.processes import process_pool, usable_cores
from hubbub_host.studies.sweep.design import Design
from hubbub_host.studies.sweep.trial import Result, Trial, run_trial

_LOST = {"failure": "its worker died, also when the run was tried again."}
_QUEUED_ON_CLUSTER = 2000
_CONNECT_S = 15


def trials_left(design: Design, done: set[tuple[int, int]]) -> list[Trial]:
    """Seed by seed, so that a sweep which is stopped early still compares all its settings."""
    return [
        Trial(index, seed, design.source, cell.tables)
        for seed in design.seeds
        for index, cell in enumerate(design.cells)
        if (index, seed) not in done
    ]


def run_trials(
    trials: Iterable[Trial], workers: int | None, scheduler: str | None
) -> Generator[tuple[Trial, Result], None, None]:
    return on_cluster(trials, scheduler) if scheduler else on_cores(trials, workers or usable_cores())


def on_cores(trials: Iterable[Trial], workers: int) -> Generator[tuple[Trial, Result], None, None]:
    """A worker's death breaks the whole pool, so each trial that was under way is then tried alone."""
    waiting = iter(trials)
    under_way: dict[Future[Result], Trial] = {}
    unsent: list[Trial] = []
    while True:
        try:
            with process_pool(workers) as pool:
                while (unsent := list(islice(waiting, 2 * workers - len(under_way)))) or under_way:
                    while unsent:
                        under_way[_submit(pool, unsent[-1])] = unsent[-1]
                        unsent.pop()
                    for future in wait(under_way, return_when=FIRST_COMPLETED).done:
                        result = future.result()
                        yield under_way.pop(future), result
            return
        except BrokenProcessPool:
            yield from ((trial, _alone(trial)) for trial in (*under_way.values(), *unsent))
            under_way.clear()


def _submit(pool: Executor, trial: Trial) -> Future[Result]:
    """This may start a worker, which would run the caller's script again if it saw one. A trial needs none of it."""
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        return pool.submit(run_trial, trial)
    finally:
        sys.modules["__main__"] = script


def _alone(trial: Trial) -> Result:
    try:
        with process_pool(1) as pool:
            return _submit(pool, trial).result()
    except BrokenProcessPool:
        return _LOST


def on_cluster(trials: Iterable[Trial], address: str) -> Generator[tuple[Trial, Result], None, None]:
    """Dask itself runs again what a lost worker held."""
    CLUSTER.require("--scheduler", "A sweep on a Dask cluster")
    import distributed

    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        mend = "Start one with `dask scheduler`, and give the address that it prints."
        raise InputError(f"--scheduler {address}", f"no scheduler answers there ({error}).", mend) from None
    with client:
        waiting = iter(trials)
        under_way: dict[Any, Trial] = {}
        finished = dask.as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for trial in islice(waiting, count):
                future = client.submit(run_trial, trial, pure=False)
                under_way[future] = trial
                finished.add(future)

        submit(_QUEUED_ON_CLUSTER)
        for future in finished:
            try:
                result = future.result()
            except dask.KilledWorker:
                result = _LOST
            except Exception as error:
                mend = "Mend the cluster, whose workers need this hubbub, and give the same command to go on."
                raise HubbubError(f"--scheduler {address}", f"the cluster failed: {error!r}.", mend) from None
            yield under_way.pop(future), result
            submit(1)
