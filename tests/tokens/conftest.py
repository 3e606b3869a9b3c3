import tarfile

import numpy as np
import pandas as pd
import pytest

from hubbub_host.runlog.log import open_log
from running import LOSSY, Run


@pytest.fixture(scope="session")
def molene(shared_data):
    with tarfile.open(shared_data / "molene/RADOMEH.tar.gz") as archive:
        rows = pd.concat([pd.read_csv(archive.extractfile(one), na_values="mq") for one in archive if one.isfile()])
    rows = rows[["numer_sta", "date", "td", "t", "u"]].dropna()
    hours = (pd.to_datetime(rows.date.astype("int64").astype(str)) - pd.Timestamp("2014-01-01")) / pd.Timedelta("1h")
    return pd.DataFrame({"node": rows.numer_sta, "time": hours / 20, "value": rows.td, "u1": rows.t, "u2": rows.u})


@pytest.fixture
def run_rows(tmp_path):
    """Runs on a table of node, value, perhaps time, and regressors u1, u2..., saved as a user's file."""

    def run(rows, algorithm, duration_s=40, kind="geometric", intercept=True, ranges=None, **tables):
        rows.to_csv(tmp_path / "rows.csv", index=False)
        measurements = {"file": "rows.csv", "regressors": list(rows.filter(regex="^u")), "intercept": intercept}
        if ranges:
            measurements["ranges"] = ranges
        if "time" in rows:
            measurements["time"] = "time"
        tables = {"network": {"kind": kind, "delivery": LOSSY}} | tables
        return Run(tmp_path, duration_s=duration_s, measurements=measurements, algorithm=algorithm, **tables)

    return run


@pytest.fixture
def table_of():
    """A table of a run's log."""

    def read(run, name):
        with open_log(run.folder) as log:
            return pd.read_sql(f"SELECT * FROM {name} ORDER BY rowid", log.db)

    return read


@pytest.fixture
def msd_db():
    """From estimates.csv, as a user would measure it."""

    def measure(run, weights, since_s):
        late = run.estimates[run.estimates.time_s >= since_s].filter(regex="^w").to_numpy()
        return 10 * np.log10(np.mean(np.sum((late - weights) ** 2, axis=1)))

    return measure
