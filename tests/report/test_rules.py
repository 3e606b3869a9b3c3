"""Every result names the rule that ran."""

import pandas as pd
import pytest

import hubbub
from commands import hubbub as command
from hubbub_host.planning.algorithms import known_algorithms
from running import plan_of

WEIGHTED = "from,to,weight\n1,1,0.5\n1,2,0.5\n2,1,0.25\n2,2,0.75\n"
SCENARIO = 'duration_s = 2\n[network]\nlinks = "links.csv"\ndelivery_column = false\n'


@pytest.mark.parametrize("name", known_algorithms())
def test_every_algorithm_has_a_rule(tmp_path, name):
    measurements = {"weights": [1, 2]} if known_algorithms()[name].question.takes_rows else {}
    tables = {"network": {"kind": "line", "nodes": 3}, "measurements": measurements, "algorithm": {"name": name}}
    rule = plan_of(tmp_path, duration_s=2, **tables).setup.rule
    assert rule == name or (measurements and rule)


def test_two_names_for_one_rule_are_told_everywhere(capsys, tmp_path):
    (tmp_path / "links.csv").write_text(WEIGHTED)
    (path := tmp_path / "s.toml").write_text(SCENARIO)
    output = command(capsys, "run", path, "--out", tmp_path / "a")[1]
    result = hubbub.open_run(tmp_path / "a")
    assert (result.summary["algorithm"], result.summary["rule"], result.rule) == ("average", "rl-gossip", "rl-gossip")
    assert "The rule that ran is rl-gossip." in output
    assert "average (ran rl-gossip)" in (tmp_path / "a" / "report.html").read_text(encoding="utf-8")

    caution = "average, rl-gossip ran the same rule"
    (other := tmp_path / "other.toml").write_text(SCENARIO + '[algorithm]\nname = "rl-gossip"\n')
    command(capsys, "run", other, "--no-report", "--out", tmp_path / "b")
    assert caution in command(capsys, "compare", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "c.html")[1]
    names = "algorithm.name=average,rl-gossip"
    output = command(capsys, "sweep", path, "--set", names, "--seeds", 1, "--workers", 1, "--out", tmp_path / "s")[1]
    assert caution in output and pd.read_csv(tmp_path / "s" / "sweep.csv").rule.tolist() == ["rl-gossip"] * 2
