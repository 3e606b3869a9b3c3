"""Forms of readings, what is missing, the notes and the limits."""

import datetime as dt
import gzip
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest
from pydantic import ValidationError

from hubbub_host.base.errors import InputError
from hubbub_host.base.limits import NODES_MAX
from hubbub_host.inputs import reading_files, table, text
from hubbub_host.inputs.keys import ReadingsKeys


def test_rows_come_in_time_order_with_their_regressors(readings):
    read = readings("u2,node,time,value,u1\n5,m10,9,1,2\n6,m9,3,3,4\n", time="time", regressors=["u1", "u2"])
    assert read.nodes == ["m9", "m10"]
    assert (read.node.tolist(), read.time_s.tolist(), read.value.tolist()) == ([0, 1], [3, 9], [3, 1])
    assert (read.regressor_names, read.regressors.tolist()) == (["u1", "u2"], [[4, 6], [2, 5]])


def test_time_may_be_a_regressor_too(readings):
    read = readings("node,time,value\n1,3,5\n", time="time", regressors=["time"])
    assert (read.time_s.tolist(), read.regressors.tolist()) == ([3], [[3]])


def test_missing_readings_are_counted_and_never_zero(readings):
    rows = ["1;0;2;1", "1;1;;1", "1;2;NaN;1", "2;3;mq;1", "1;4;-200,0;1", "1;5;4;#N/A", ";;;", "1;;5;1", "3;60;0;7"]
    read = readings("\n".join(["node;time;value;u", *rows]), time="time", regressors=["u"], missing=["MQ", -200])
    assert (read.nodes, read.nodes_without_rows, read.value.tolist()) == (["1", "3"], ["2"], [2, 0])
    assert read.notes == [
        "Readings: 2 rows of 2 nodes from data.csv.",
        "Times: 0 s to 60 s (60 s).",
        'Range: "value" 0 to 2; "u" 1 to 7.',
        'Skipped: 4 rows with "value" missing; 1 row with "u" missing; 1 row with no time.',
        'Nodes with no reading left: "2".',
    ]


def test_a_likely_marker_is_pointed_out(readings):
    assert "missing = [-9999]" in readings("node,value\n1,20\n2,-9999\n").notes[-1]


def test_a_station_number_with_grouped_thousands(readings):
    assert readings("node;value\n29,075,001;1\n29\u00a0075\u00a0001;2\n", per_node="mean").nodes == ["29075001"]


def test_spellings_of_one_node(readings):
    names = ["7", " 7", "7.0", "7.00E+00", "７", "Bre\u0301hat", "Bréhat "]
    assert readings("node,value\n" + "".join(f"{n},1\n" for n in names), per_node="mean").nodes == ["7", "Bréhat"]


@pytest.mark.parametrize(("how", "values"), [("mean", [3, 9]), ("first", [1, 9]), ("last", [2, 9])])
def test_one_reading_per_node(readings, how, values):
    read = readings("node,time,value\na,5,6\na,9,2\nb,1,9\na,0,1\n", time="time", per_node=how)
    assert (read.value.tolist(), read.time_s) == (values, None)


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("node,value\n1,2\n2,3\n1,4\n", {}, 'line 4: node "1" has a second reading'),
        ("node,value\n1,2\n,3\n", {}, "line 3: .* no node"),
        ("node,value\nBrest,2\nBREST,3\n", {}, "line 3: .*letter case"),
        ("mote,time,value\n1,0,2\n2,1,3\n", {"time": "time"}, 'set node = "mote"'),
        ("mote,time,value\n" + "".join(f"{t // 300},{t},2\n" for t in range(600)), {"time": "time"}, '"mote"'),
        ("plant,time,value\na,0,2\nb,0,3\n", {"time": "time"}, "several nodes"),
        ("1 0 2\n2 1 3\n", {"time": 2, "value": 3}, "node = false"),
        ("node,value\n1,2\n", {"node": "mote"}, 'no column "mote"'),
        ("node,value\n1,2\n", {"value": 3}, "no column 3"),
        ("node,value\n1,2\n", {"regressors": ["value"]}, "already in use"),
        ("time,a,b\n0,1,2\n", {"time": "time"}, "wide = true"),
        ("time,a,b\n0,1,2\n", {"wide": True}, "would be read as a node"),
        ("time,7,7.0\n0,1,2\n", {"wide": True, "time": "time"}, 'headed "7"'),
        ("time,a,b\n0,1,2\n5,3,warm\n", {"wide": True, "time": "time"}, 'line 3: "warm" in the column "b"'),
        (None, {}, r"scenario.toml: measurements.file: there is no file .*data.csv"),
        (None, {"name": "*.txt"}, "no file matches"),
        (None, {"name": "."}, "is a folder"),
    ],
)
def test_refusals(readings, content, keys, message):
    with pytest.raises(InputError, match=message):
        readings(content, **keys)


def test_rows_without_a_node_can_be_skipped(samples):
    assert samples("node,value\n1,2\n,3\n", missing=[""]) == [("1", 2)]


def test_a_file_without_nodes_is_one_node(samples):
    assert samples("id,time,value\n1,0,2\n2,5,3\n", name="shed.csv", time="time") == [("shed", 2), ("shed", 3)]


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ("time,1,2\n0,1.5,\n30,2.5,3.5\n", {"time": "time", "wide": True}),
        ("Title\n\nt;1.0;2.0;\n0;1,5;;\n30;2,5;3,5;\n", {"time": 1, "wide": True}),
        ("0,1.5,\n30,2.5,3.5\n", {"time": 1, "wide": True}),
        (",1,2\n0,1.5,\n30,2.5,3.5\n", {"time": 1, "wide": True}),
        ("1,volts,2,time\n1.5,3,,0\n2.5,3,3.5,30\n", {"time": "time", "wide": ["1", "2"]}),
    ],
)
def test_wide_form(samples, content, keys):
    assert samples(content, **keys) == [("1", 1.5), ("1", 2.5), ("2", 3.5)]


def test_wide_form_of_one_row(samples):
    assert samples("7,9\n20.5,21\n", wide=True) == [("7", 20.5), ("9", 21)]


def test_one_file_per_node(readings, tmp_path):
    (tmp_path / "log-7.csv").write_text("time,value\n01/03/2024 00:00,1\n")
    (tmp_path / "log-10.csv").write_bytes(gzip.compress(b"value;time\n2,5;13/03/2024 00:00\n"))
    (tmp_path / "log-dead.csv").write_text("time,value\n")
    read = readings(None, name="log-*.csv", time="time")
    assert (read.nodes, read.nodes_without_rows) == (["7", "10"], ["dead"])
    assert (read.value.tolist(), read.time_s.tolist()) == ([1, 2.5], [0, 12 * 86400])
    assert readings(None, name="*", time="time").nodes == ["log-7", "log-10"]

    (tmp_path / "log-11.csv").write_text("time,value\n13/03/2024 00:00,1\nsoon,1\n")
    with pytest.raises(InputError, match=r"log-11\.csv, line 3"):
        readings(None, name="log-*.csv", time="time")


def save_workbook(path, merged=None, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merged:
        sheet.merge_cells(merged)
    book.save(path)


def test_spreadsheet(readings, tmp_path):
    rows = [
        ["Greenhouse"],
        [],
        [None, "Node", "Date", "Time", "Value"],
        [None, 7, dt.date(2024, 3, 1), dt.time(23, 59), 1.013],
        [None, None, dt.date(2024, 3, 2), dt.time(0), 2],
        [None, "Brest", dt.datetime(2024, 3, 2), dt.timedelta(minutes=1), "3.5"],
    ]
    save_workbook(tmp_path / "a.xlsx", merged="B4:B5", About=[["Trial", 4], ["Rain", 2]], Data=rows)
    read = readings(None, name="a.xlsx", time=["date", "time"])
    assert (read.nodes, read.node.tolist()) == (["7", "Brest"], [0, 0, 1])
    assert (read.value.tolist(), read.time_s.tolist()) == ([1.013, 2, 3.5], [0, 60, 120])


def test_choice_of_sheet(readings, tmp_path):
    header = ["node", "value"]
    save_workbook(tmp_path / "a.xlsx", May=[header, [1, 2]], June=[[], header, [1, 3], [2, "warm"]])
    assert readings(None, name="a.xlsx", sheet="may").value.tolist() == [2]
    for sheet, message in [(None, "several sheets"), ("July", "no sheet"), (3, 'sheet "June", line 4: "warm"')]:
        with pytest.raises(InputError, match=message):
            readings(None, name="a.xlsx", sheet=sheet)


def test_limit_on_nodes(readings):
    rows = "node,value\n" + "".join(f"{node},1\n" for node in range(NODES_MAX))
    assert len(readings(rows).nodes) == NODES_MAX
    with pytest.raises(InputError, match=f"line {NODES_MAX + 2}: .*limit of {NODES_MAX:,} nodes"):
        readings(rows + "more,1\n")


@pytest.mark.parametrize(("files", "rows", "keys"), [(1, 3000, {}), (1, 101, {}), (2, 51, {}), (1, 51, {"wide": True})])
def test_too_many_rows_are_refused_before_they_are_parsed(readings, monkeypatch, tmp_path, files, rows, keys):
    for module in (text, table, reading_files):
        monkeypatch.setattr(module, "ROWS_MAX", 100)
    for number in range(files):
        (tmp_path / f"{number}.csv").write_text("value,other\n" + "1,2\n" * rows)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="more rows than the limit of 100"):
        patch.delattr(pd, "read_csv")
        readings(None, name="*.csv", per_node="mean", **keys)
    assert readings("Title\n\nvalue\n" + "1\n\n" * 100, per_node="mean").value.tolist() == [1]


@pytest.mark.parametrize(
    "keys",
    [
        {"node": 0},
        {"node": True},
        {"value": 1.5},
        {"time": [1] * 8},
        {"missing": [[1]]},
        {"encoding": "hex"},
        {"file": ""},
    ],
)
def test_a_wrong_key_gets_one_message(keys):
    with pytest.raises(ValidationError) as refusal:
        ReadingsKeys(**keys)
    assert [error["loc"] for error in refusal.value.errors()] == [tuple(keys)]


def test_keys_and_text_load_without_pandas():
    code = "import sys, hubbub_host.inputs.keys, hubbub_host.inputs.text; print({'pandas', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
