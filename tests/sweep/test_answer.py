"""What a sweep makes of its runs' figures: intervals, ranks, ties, words and figures."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hubbub
from commands import hubbub as command
from hubbub_host.report.chart import Band, Intervals, Level, Line
from hubbub_host.studies.sweep.charts import figures_of
from hubbub_host.studies.sweep.intervals import Interval
from hubbub_host.studies.sweep.ranking import answer_of
from hubbub_host.studies.sweep.results import read_sweep
from sweep.made_up import each, made_up


def times(*values, **others):
    return each("converged_s", *values, **others)


def panels(sweep):
    answer = answer_of(read_sweep(sweep.folder))
    charts = {figure.title: figure.describe() for figure in figures_of(answer, answer.shown)}
    return {title: chart.panels[0] for title, chart in charts.items() if chart}


def layers(panel, kind):
    return [layer for layer in panel.layers if isinstance(layer, kind)]


@pytest.mark.parametrize("seed", range(8))
def test_intervals_differences_and_ties_are_scipys(tmp_path, seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 9)
    values = 50 + rng.normal(0, 4, count) + rng.normal(0, 1, (4, count)) + rng.uniform(0, 4, (4, 1))
    sweep = made_up(tmp_path, {name: times(*row.tolist()) for name, row in zip("abcd", values, strict=True)})
    settings, first = sweep.settings, values.mean(axis=1).argmin()
    ends = stats.t.interval(0.95, count - 1, values.mean(axis=1), stats.sem(values, axis=1))
    assert pytest.approx(np.array(ends)) == settings[["converged_s_low", "converged_s_high"]].to_numpy().T
    assert settings["rank"].tolist() == stats.rankdata(values.mean(axis=1)).tolist()
    tests = [stats.ttest_rel(row, values[first]) for row in np.delete(values, first, axis=0)]
    differences = sweep.differences.query("figure == 'converged_s'")[["low", "high"]].to_numpy()
    assert differences == pytest.approx(np.array([test.confidence_interval() for test in tests]))
    assert settings.best.drop(first).tolist() == [test.pvalue > 0.05 for test in tests]
    assert sweep.verdict.startswith("A tie" if settings.best.sum() > 1 else f"Best: {'abcd'[first]},")


def test_pairs_go_by_seed_where_a_run_is_missing(tmp_path):
    sweep = made_up(tmp_path, {"a": times(10, 20, 30, 40), "b": [{"failure": "No."}, *times(21, 32, 43)]})
    expected = stats.ttest_rel([21, 32, 43], [20, 30, 40]).confidence_interval()
    assert sweep.difference({"variant": "b"}, {"variant": "a"}) == pytest.approx((2, *expected, 3))
    assert "1 of 8 runs failed" in sweep.verdict


@pytest.mark.parametrize(
    ("runs", "ranked_by", "best", "words"),
    [
        ({"a": times(4, 5, 6), "b": times(4, 5, 6), "c": times(9, 10, 11)}, "converged_s", "ab", "Each has 5.0 ± 2.5"),
        ({"a": times(5), "b": times(4)}, "converged_s", "b", "Best on this one seed"),
        ({"a": times(4), "b": times(4)}, "converged_s", "ab", "One seed gives no interval"),
        ({"a": times(1, 1, None), "b": times(9, 9, 9)}, "converged_s", "b", "only in the 2 of 3 runs"),
        ({"a": times(1, None, error=0.2), "b": times(None, None, error=0.1)}, "error", "b", "no setting converged"),
        ({"a": times(1, 1, groups=8, error=0), "b": times(9, 9)}, "converged_s", "b", "2 runs ended split"),
        ({"a": times(1, groups=8), "b": times(2, groups=8)}, "error", "", "No setting has a result"),
        ({"a": times(2, groups=2), "b": times(1, groups=2)}, "converged_s", "b", "Every run ended split in 2"),
        ({"a": [{"diverged": True, "error": None}], "b": [{"failure": "No."}]}, "error", "", "1 diverged, 1 failed"),
        ({"a": times(1, 1, 1, 1), "b": times(20, 30, 40, 900)}, "converged_s", "a", "by a factor of 68"),
        ({"a": times(1, tracking_rms_error=2), "b": times(9, tracking_rms_error=1)}, "tracking_rms_error", "b", "keep"),
        ({"a": times(1, score=2), "b": times(9, score=1)}, "score", "b", "score of its own"),
        ({"a": times(9, msd_db=-90), "b": times(1, msd_db=-80)}, "converged_s", "b", "Best"),
        ({"a": times(1, msd_db=-9), "b": times(None, msd_db=-20, tracks=True)}, "msd_db", "b", "never rests"),
        ({"a": times(1, msd_db=-9, tracks=True), "b": times(1, msd_db=None, error=0)}, "error", "b", "error 0."),
        (
            {name: times(1, msd_db=-mse, prediction_mse=mse, drifts=True) for name, mse in (("a", 2), ("b", 1))},
            "prediction_mse",
            "b",
            "the data drift",
        ),
        ({"a": times(1), "b": times(2, target=2.0)}, "converged_s", "a", "not all end with the same target"),
    ],
)
def test_the_best_is_named_by_the_figure_that_answers_the_question(tmp_path, runs, ranked_by, best, words):
    sweep = made_up(tmp_path, runs)
    assert (sweep.ranked_by, "".join(setting["variant"] for setting in sweep.best)) == (ranked_by, best)
    assert words in sweep.verdict
    page = sweep.report().read_text("utf-8")
    assert words in page and "nan" not in page.partition("<article")[2].partition("<figure")[0].split()


def test_a_longer_life_is_better_and_counts_in_a_split_run(tmp_path):
    made_up(tmp_path, {"a": each("life_days", 10, 11), "b": each("life_days", 30, 31, groups=3)})
    assert hubbub.open_sweep(tmp_path, by="life_days").best == [{"variant": "b"}]


def test_an_interrupted_sweep_says_that_it_is_partial(tmp_path):
    sweep = made_up(tmp_path, {"a": times(1, 2), "b": times(3), "c": []}, seeds=3)
    assert "partial: 6 of its runs" in sweep.verdict and sweep.settings.runs.tolist() == [2, 1, 0]
    assert "not run" in sweep.report().read_text("utf-8")


def test_an_exact_zero_is_drawn_lowest_and_one_seed_has_no_band(tmp_path):
    runs = {step: [{"error": error, "msd": error**2}] for step, error in ((0.001, 0.1), (0.01, 0), (0.1, 1e-5))}
    found = panels(made_up(tmp_path, runs, ["algorithm.step"]))
    error, curves = found["Error against step"], found["Deviation against time"]
    (points,), (zero,) = layers(error, Intervals), layers(error, Level)
    assert error.x.log and error.y.log and points.notes[1] == "0"
    assert error.y.limits[0] < points.y[1] == zero.y < points.y[2] == 1e-5
    ends = [line.y[-1] for line in layers(curves, Line)]
    assert curves.y.limits[0] < ends[1] == layers(curves, Level)[0].y < ends[2] == pytest.approx(-100)
    assert np.isnan(points.low).all() and not layers(curves, Band)


def test_a_band_is_not_clipped_to_the_best_run(tmp_path):
    squares = [0.010, 0.011, 0.013]
    sweep = made_up(tmp_path, {"a": each("msd", *squares)})
    low = stats.t.interval(0.95, 2, np.mean(squares), stats.sem(squares))[0]
    assert low < min(squares)
    (band,) = layers(panels(sweep)["Deviation against time"], Band)
    assert [band.low[-1], sweep.curves.low_db.iloc[-1]] == pytest.approx([10 * np.log10(low)] * 2)


def test_each_numeric_key_gets_figures_with_a_line_for_each_value_of_the_others(tmp_path):
    runs = {(first, second): times(first + second, first + second + 2) for first in (30, 10) for second in (1, 2, 3)}
    found = panels(made_up(tmp_path, runs, ["faults.1.at_s", "faults.2.at_s"]))
    lines = layers(found["Time to converge against faults.1.at_s"], Intervals)
    assert [(line.label, *line.x, *line.y) for line in lines] == [
        (f"faults.2.at_s = {second}", 10, 30, 11 + second, 31 + second) for second in (1, 2, 3)
    ]
    assert len(layers(found["Airtime against faults.2.at_s"], Intervals)) == 2


@pytest.mark.parametrize(
    ("interval", "text"),
    [((12.345, 1.234), "12.3 ± 1.2"), ((123456, 5432), "123,500 ± 5,400"), ((3.21e-8, 4e-9), "3.2e-08 ± 4e-09")],
)
def test_a_mean_is_written_to_the_digits_of_its_interval(interval, text):
    mean, margin = interval
    assert str(Interval(mean, mean - margin, mean + margin, 5)) == text


def test_report_and_figure_work_on_a_sweep_and_names_stay_text(tmp_path, capsys):
    name = "=1+1 [bold]$x$</script>"
    made_up(tmp_path, {name: times(1, 2, error=0.5), "b": times(5, 6, error=0.25)})
    status, output, _ = command(capsys, "report", tmp_path, "--by", "error")
    assert status == 0 and "Best: b, with error 0.25." in output and name in output
    assert pd.read_csv(tmp_path / "settings.csv").variant.tolist() == ["'" + name, "b"]
    assert name not in (tmp_path / "report.html").read_text("utf-8")
    assert command(capsys, "figure", tmp_path, "--name", "time", "--out", tmp_path / "t.svg")[0] == 0
    numbers = pd.read_csv(tmp_path / "t.csv")
    assert numbers.converged_s_high.tolist() == pytest.approx(np.array([1.5, 5.5]) + stats.t.ppf(0.975, 1) / 2)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["figure", ".", "--out", "settings.pdf"], "a sweep's own files"),
        (["figure", ".", "--name", "network"], "error-by-setting"),
        (["figure", ".", "--nodes", "1"], "without --nodes"),
        (["report", ".", "--by", "eror"], 'Did you mean "error"'),
        (["why", ".", "1"], "a sweep's folder"),
    ],
)
def test_what_a_sweep_cannot_give_is_refused(tmp_path, monkeypatch, capsys, arguments, words):
    made_up(tmp_path, {"a": times(1), "b": times(2)})
    monkeypatch.chdir(tmp_path)
    status, _, message = command(capsys, *arguments)
    assert status == 2 and words in message
    assert [path.name for path in tmp_path.iterdir()] == ["sweep.sqlite"]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ("PRAGMA user_version = 2", "Upgrade hubbub"),
        ("UPDATE trials SET result = x'00'", "cannot use it"),
        ("UPDATE layout SET json = '{'", "cannot use it"),
        ("DELETE FROM trials", "no run of this sweep"),
    ],
)
def test_a_store_that_cannot_be_read_gets_a_message(tmp_path, damage, words):
    made_up(tmp_path, {"a": times(1)})
    with closing(sqlite3.connect(tmp_path / "sweep.sqlite")) as db, db:
        db.execute(damage)
    with pytest.raises(hubbub.InputError, match=words):
        hubbub.open_sweep(tmp_path)
