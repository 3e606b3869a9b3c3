"""Several quantities and statistics, from a user's file to estimates.csv, against numpy."""

import numpy as np
import pandas as pd
import pytest

import hubbub
from hubbub_host.analysis.verdict import verdict, warnings
from hubbub_host.base.errors import InputError
from running import LOSSY, Run, plan_of, write_csv
from statistics_check import STATISTICS as EIGHT

BOTH = ["celsius", "humidity"]


def check(estimates, readings):
    """Every node's estimates against the readings, within 0.001 of their interquartile range."""
    assert len(estimates)
    for quantity in readings:
        values = readings[quantity].dropna().to_numpy()
        allowed = 1e-3 * np.subtract(*np.percentile(values, [75, 25]))
        for name, function in EIGHT.items():
            np.testing.assert_allclose(estimates[f"{quantity}_{name}"], function(values), atol=allowed, rtol=0)


def rooms(folder, count=12, **changes):
    rng = np.random.default_rng(7)
    table = pd.DataFrame({"celsius": rng.normal(21, 2, count), "humidity": rng.uniform(30, 70, count)})
    table.index = [str(number + 1) for number in range(count)]
    for quantity, by_node in changes.items():
        table.loc[list(by_node), quantity] = list(by_node.values())
    table.to_csv(folder / "rooms.csv", index_label="node")
    return table, {"file": "rooms.csv", "value": BOTH}


@pytest.mark.parametrize("sleep", [{}, {"sleep": {"every_s": 60}}], ids=["awake", "asleep"])
def test_the_intel_lab_with_a_mote_at_122_degrees_before_and_after_crashes(tmp_path, shared_data, sleep):
    lab = shared_data / "intel-lab"
    rows = pd.read_csv(lab / "data-2004-03-04-08h-16h.txt", sep=" ", header=None, usecols=[3, 4, 5])
    motes = rows.set_axis(["node", *BOTH], axis=1).astype({"node": str}).groupby("node").first()
    motes.loc["17", "celsius"] = 122.153
    motes.to_csv(tmp_path / "motes.csv")
    coldest, scale = motes.celsius.idxmin(), 5 if sleep else 1
    run = Run(
        tmp_path,
        duration_s=120 * scale,
        network={"links": str(lab / "connectivity.txt")},
        measurements={"file": "motes.csv", "value": BOTH},
        algorithm={"statistics": list(EIGHT)},
        faults=[{"at_s": 50 * scale, "kind": "stop", "nodes": ["17", coldest]}],
        **sleep,
    )
    check(run.at(48 * scale), motes)
    check(run.final, motes.drop(["17", coldest]))
    assert len(run.final) == 50
    assert run.summary["wild"] == ["17"]


def test_each_side_of_a_split_has_its_own_and_a_node_may_lack_a_quantity(tmp_path):
    table, measurements = rooms(tmp_path, humidity={"2": np.nan, "9": np.nan})
    apart = ["1", "2", "3", "4", "5"]
    run = Run(
        tmp_path,
        duration_s=80,
        network={"kind": "line", "delivery": 0.9},
        measurements=measurements,
        algorithm={"statistics": list(EIGHT)},
        faults=[{"at_s": 40, "kind": "stop", "nodes": ["6"]}],
    )
    check(run.at(39), table)
    check(run.final.loc[apart], table.loc[apart])
    check(run.final.drop(apart), table.drop([*apart, "6"]))
    assert list(run.final) == [f"{quantity}_{name}" for quantity in BOTH for name in EIGHT]
    assert run.summary["converged_s"] < 60
    assert run.summary["statistics"]["humidity_count"] == {"target": 5, "error": 0, "tracking_rms_error": None}


def test_a_group_without_one_quantity_is_right_to_give_no_number_for_it(tmp_path):
    table, measurements = rooms(tmp_path, 5, humidity={"4": np.nan, "5": np.nan})
    run = Run(
        tmp_path,
        duration_s=40,
        network={"kind": "line"},
        measurements=measurements,
        algorithm={"statistics": ["max", "count"]},
        faults=[{"at_s": 10, "kind": "stop", "nodes": ["3"]}],
    )
    np.testing.assert_allclose(run.final.loc["4"], [table.celsius[["4", "5"]].max(), 2, np.nan, 0], atol=1e-5)
    assert run.summary["converged_s"] is not None


def test_all_follow_readings_up_and_down_and_a_gap_keeps_the_last_reading(tmp_path):
    rng = np.random.default_rng(3)
    steps = [rng.normal(centre, 2, (10, 2)) for centre in (20, 45, -10)]
    rows = pd.DataFrame(np.vstack(steps), columns=BOTH).assign(node=[*range(1, 11)] * 3, t=np.repeat([0, 15, 30], 10))
    rows.loc[24, "humidity"] = np.nan
    rows.to_csv(tmp_path / "rows.csv", index=False)
    run = Run(
        tmp_path,
        duration_s=45,
        network={"kind": "ring", "delivery": LOSSY},
        measurements={"file": "rows.csv", "value": BOTH, "time": "t"},
        algorithm={"statistics": list(EIGHT)},
    )
    for time_s in (14, 29, 45):
        check(run.at(time_s), rows[rows.t <= time_s].groupby("node")[BOTH].last())


@pytest.mark.parametrize("wild", [4294967295, -9.96921e36, 1e100])
@pytest.mark.parametrize(("count", "at"), [(2, 3), (3, 3), (7, 0), (7, 1), (7, 3)])
def test_a_wild_reading_costs_no_other_reading_its_precision(tmp_path, wild, count, at):
    values = 20 + np.random.default_rng(count).uniform(0, 1, (4, count))
    values[at, 1] = wild
    node, time = np.meshgrid(np.arange(1, count + 1), [0, 5, 10, 15])
    file = write_csv(tmp_path / "r.csv", node=node.ravel(), time=time.ravel(), value=values.ravel())
    tables = {"duration_s": 20, "network": {"kind": "complete"}, "measurements": {"file": file, "time": "time"}}
    one, several = Run(tmp_path, **tables), Run(tmp_path, **tables, algorithm={"statistics": list(EIGHT)})
    for step, held in enumerate(values):
        np.testing.assert_allclose(one.at(5 * step + 4).estimate, held.mean(), atol=1e-5, rtol=4e-6 * (step == at))
        for name, function in EIGHT.items():
            right = function(held)
            found = several.at(5 * step + 4)[f"value_{name}"]
            np.testing.assert_allclose(found, right, atol=1e-5, rtol=4e-6 * (abs(right) > 100))
    assert None not in (one.summary["converged_s"], several.summary["converged_s"])


def test_a_wild_sensor_is_named_widens_no_tolerance_and_the_remedies_work(tmp_path):
    table, measurements = rooms(tmp_path, celsius={"7": 122.153})
    sound = table.celsius.drop("7")
    tables = {"duration_s": 10, "network": {"kind": "grid"}, "measurements": measurements | {"value": "celsius"}}
    run = Run(tmp_path, **tables)
    (caution,) = warnings(run.outcome)
    assert "Node 7 read 122.153 for celsius" in caution
    assert f"moved the mean by {table.celsius.mean() - sound.mean():+.2g}" in caution
    assert run.outcome.targets.spread == pytest.approx(np.ptp(sound))
    assert 'statistics = ["median"]' in caution
    assert "missing = [122.153]" in caution
    median = Run(tmp_path, **tables, algorithm={"statistics": ["median"]})
    np.testing.assert_allclose(median.final.celsius_median, table.celsius.median(), atol=1e-5)
    tables["measurements"] |= {"missing": [122.153]}
    tables["network"] = {"kind": "complete"}
    np.testing.assert_allclose(Run(tmp_path, **tables).final.estimate, sound.mean(), atol=1e-5)


def test_five_statistics_of_two_quantities_cost_at_most_twice_one_mean(tmp_path):
    _, measurements = rooms(tmp_path, 40)
    spent = np.zeros((2, 2))
    for seed in range(3):
        tables = {"seed": seed, "duration_s": 20, "network": {"kind": "geometric"}, "log": {"every_ms": 250}}
        one = Run(tmp_path, **tables, measurements=measurements | {"value": "celsius"})
        five = Run(tmp_path, **tables, measurements=measurements, algorithm={"statistics": list(EIGHT)[:5]})
        spent += [[run.summary["airtime_s"], run.summary["airtime_to_converge_s"]] for run in (one, five)]
    assert np.all(spent[1] <= 2 * spent[0])


def test_any_name_is_only_a_name(tmp_path):
    names = ['a"); DROP TABLE meta; --', "=1+1 °C"]
    pd.DataFrame({"node": [1, 2], names[0]: [1, 3], names[1]: [5, 9]}).to_csv(tmp_path / "r.csv", index=False)
    run = Run(tmp_path, duration_s=3, measurements={"file": "r.csv", "value": names}, algorithm={"statistics": "p2.5"})
    assert list(run.final) == [f"{names[0]}_p2.5", f"'{names[1]}_p2.5"]
    np.testing.assert_allclose(run.final.iloc[0], [1.05, 5.1], atol=1e-5)
    assert "p2.5 1.05" in verdict(run.outcome)[1]


def test_arrays_by_position_by_name_and_over_time():
    by_position = hubbub.readings({"celsius": [20, 22, 27], "humidity": [50, np.nan, 60]})
    by_name = hubbub.readings({"celsius": {"a": 20, "b": 22, "c": 27}, "humidity": {"c": 60, "a": 50}})
    timed = hubbub.readings(
        {"celsius": [[0, 0, 0], [20, 22, 27]], "humidity": [[1, 2, 3], [50, 55, 60]]}, time_s=[0, 1]
    )
    for given in (by_position, by_name, timed):
        result = hubbub.Scenario(measurements=given, algorithm={"statistics": ["mean", "max"]}, duration_s=6).run()
        assert result.columns == ["celsius_mean", "celsius_max", "humidity_mean", "humidity_max"]
        np.testing.assert_allclose(result.final, [[23, 27, 55, 60]] * 3, atol=1e-5)
        np.testing.assert_allclose(result["humidity_max"][-1], 60, atol=1e-5)


@pytest.mark.parametrize(
    ("measurements", "algorithm", "message"),
    [
        ({}, {"statistics": ["maximum"]}, 'no statistic "maximum"'),
        ({}, {"statistics": ["p101"]}, 'no statistic "p101"'),
        ({}, {"statistics": ["min", "min"]}, 'Name "min" once'),
        ({}, {"statistics": [f"p{share}" for share in range(25)]}, "50 numbers"),
        ({}, {"name": "flooding"}, "flooding takes one quantity"),
        ({"value": ["celsius", "celsius"]}, {}, "already in use"),
        ({"file": None}, {}, "generated readings are of one quantity"),
        ({"intercept": True}, {}, "a regression fits one value"),
    ],
)
def test_what_cannot_be_asked_is_refused_with_its_cause(tmp_path, measurements, algorithm, message):
    _, usual = rooms(tmp_path)
    with pytest.raises(InputError, match=message):
        plan_of(tmp_path, measurements=usual | measurements, algorithm=algorithm)


@pytest.mark.parametrize(
    ("algorithm", "share"),
    [
        ({"name": "rl-gossip"}, 1e-3),
        ({"name": "rl-gossip", "exchange": "pull", "reference": "distributed"}, 1e-3),
        ({"name": "rl-gossip", "exchange": "pull", "step": 0.02, "hops": 2, "delay_ms": 100}, 0.1),
        ({"name": "rl-gossip", "reference": [1, 4]}, 1e-3),
        ({"name": "pull-gossip", "step": 0.02}, 0.1),
    ],
)
def test_gossip_on_a_vector_is_the_same_linear_rule_on_each_quantity(tmp_path, algorithm, share):
    celsius = np.array([18, 24.5, 20, 17.5, 22, 21])
    file = write_csv(tmp_path / "r.csv", node=range(1, 7), celsius=celsius, humidity=900 - 40 * celsius)
    tables = {"duration_s": 60, "network": {"kind": "grid"}, "measurements": {"file": file, "value": BOTH}}
    run = Run(tmp_path, **tables, algorithm=algorithm | {"period_ms": 100})
    np.testing.assert_allclose(run.final.celsius_mean, celsius.mean(), atol=share * np.ptp(celsius))
    np.testing.assert_allclose(run.final.humidity_mean, 900 - 40 * run.final.celsius_mean, atol=0.05)
    assert run.summary["target"] == pytest.approx([celsius.mean(), 900 - 40 * celsius.mean()])


def test_gossip_refuses_a_node_that_lacks_one_quantity(tmp_path):
    with pytest.raises(InputError, match="node 3 lacks humidity"):
        plan_of(tmp_path, measurements=rooms(tmp_path, humidity={"3": np.nan})[1], algorithm={"name": "rl-gossip"})
