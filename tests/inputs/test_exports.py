"""Files as loggers and programs write them, which leave no doubt and so are read without a question."""

import io
import random

import pandas as pd
import pytest

from hubbub_host.base.errors import InputError
from hubbub_host.inputs import text

# Each holds node a's 18.5 and node b's 20 at time 0, and a minute later a's 19.
LONG = [(0, "a", 18.5), (0, "b", 20), (60, "a", 19)]
FRAME = pd.DataFrame(LONG, columns=["time", "node", "value"])
FRAME["time"] = pd.to_datetime(FRAME["time"] + 1_700_000_000, unit="s", utc=True).dt.tz_convert("Europe/Paris")
WIDE = {"time": 1, "wide": True}
EXPORTS = {
    "InfluxDB": (
        "#group,false,false,true,true\n#datatype,long,double,string,string\n,_time,_value,_field,room\n"
        ",0,18.5,t,a\n,60,19,t,a\n,0,20,t,b\n\n#group,false,false,true,true\n#datatype,long,string,string,string\n"
        ",_time,_value,_field,room\n,0,ok,state,a\n",
        {"time": "_time", "value": "_value", "node": "room", "where": {"_field": "t"}},
    ),
    "where with a list and a number": (
        "node,time,value,depth\na,0,18.5,0.10\na,0,1,0.3\nb,0,20,0.1\nc,0,2,0.1\na,60,19,0.1\n",
        {"time": "time", "where": {"depth": 0.1, "node": ["a", "b"]}},
    ),
    "Grafana": ('"Time","a","b"\n2023-02-14 06:00:00,18.5 °C,20 °C\n2023-02-14 06:01:00,19.0 °C,undefined\n', WIDE),
    "units between spaces": ("time node value\n0 a 18.5 °C\n0 b 20 °C\n60 a 19 °C\n", {"time": "time"}),
    "units after decimal commas": ("Zeit;a;b\n14.02.2023 06:00;18,5 °C;20°C\n14.02.2023 06:01;19 °C;\n", WIDE),
    "Home Assistant": (
        "entity_id,state,last_changed\na,unknown,0\na,18.5,0\na,unavailable,30\na,19,60\nb,20,0\n",
        {"node": "entity_id", "value": "state", "time": "last_changed"},
    ),
    "names in the cells": ("ms=0 a=18.5 b=20\nms=60000 a=19 b=nan\n", WIDE),
    "a serial monitor": ("09:00:00.250 -> a: 18.5C, b: 20C\n09:01:00.250 -> a: 19C, b: nanC\n", WIDE),
    "a date in six columns": (
        "2022,12,31,23,59,30,a,18.5\n2022,12,31,23,59,30,b,20\n2023,1,1,0,0,30,a,19\n",
        {"time": [1, 2, 3, 4, 5, 6], "node": 7, "value": 8},
    ),
    "headed parts of a date": (
        "Day,Month,Year,Hour,Minute,a,b\n1,2,22,23,59,18.5,20\n2,2,22,0,0,19,\n",
        {"time": ["Day", "Month", "Year", "Hour", "Minute"], "wide": True},
    ),
    "pandas' durations": ("time,a,b\n0 days 00:00:00,18.5,20\n0 days 00:01:00,19,\n", WIDE),
    "days of the year": ("Year,DOY,HHMM,a,b\n2024,60,2359,18.5,20\n2024,61,0,19,\n", WIDE | {"time": [1, 2, 3]}),
    "a header of several rows": (",a,b\nTime,Temp,Temp\n,°C,°C\n0,18.5,20\n60,19,\n", WIDE | {"time": "Time"}),
    "a row of units": ("time,a,b\nms,°C,°C\n0,18.5,20\n60000,19,\n", WIDE),
    "a column of zones": (
        "node,time,tz,value\na,2024-01-15 07:00,EST,18.5\nb,2024-01-15 12:00,UTC,20\na,2024-01-15 06:01,CST,19\n",
        {"time": ["time", "tz"]},
    ),
    "JavaScript's dates": (
        "time,a,b\nMon Jan 15 2024 07:00:00 GMT-0500 (Eastern Standard Time),18.5,20\n"
        "Mon Jan 15 2024 13:01:00 GMT+0100 (CET),19,\n",
        WIDE,
    ),
    "a header with another separator": ("time, node, value\n0\ta\t18.5\n0\tb\t20\n60\ta\t19\n", {"time": "time"}),
    "totals and statistics": ("time,a,b,Sum,Max\n0,18.5,20,38.5,20\n60,19,,19,19\nMean,18.75,20,28.75,19.5\n", WIDE),
    "a mean among the rows": ("time,node,value\n0,a,18.5\n0,b,20\n0,Mean,19.25\n60,a,19\n60,Mean,19\n", {"time": 1}),
    "rtl_433": (
        'rtl_433 version 23\n{"time":0,"id":"a","t":{"C":18.5}}\n{"time":0,"id":"door"}\n'
        '{"t":{"C":20},"time":0,"id":"b"}\n{"time":60,"id":"a","t":{"C":19},"new":null}\n{"time":61,"i',
        {"time": "time", "node": "id", "value": "t.C"},
    ),
    "mosquitto_sub": (
        '0 a {"value":18.5}\n0 b {"value":20}\n60 a {"value":19}\n',
        {"time": "received", "node": "topic"},
    ),
    "pandas' JSON lines": (FRAME.to_json(orient="records", lines=True, date_format="iso"), {"time": "time"}),
}


def rows_of(read):
    return [
        (time, read.nodes[node], value) for time, node, value in zip(read.time_s, read.node, read.value, strict=True)
    ]


@pytest.mark.parametrize(("content", "keys"), EXPORTS.values(), ids=EXPORTS)
def test_export(readings, content, keys):
    assert rows_of(readings(content, **keys)) == LONG


def test_what_only_looks_doubtful(readings, tmp_path):
    assert readings("room:1,5\nroom:2,6\n", node=1, value=2).nodes == ["room:1", "room:2"]
    assert readings("node,field,unit,value\na,north,flat 1,5\nb,south,flat 2,6\n").nodes == ["a", "b"]
    assert len(readings("node,value\nTempe,10\nHumboldt,20\nWindsor,30\nBattery Park,60\n").nodes) == 4
    assert len(readings("node,value\na,1\nb,2\nc,3\nAll sites,6\n").nodes) == 3
    assert readings("time,a,b,c\n0,1,2,3\n1,2,4,6\n2,3,6,9\n", **WIDE).nodes == ["a", "b", "c"]
    assert len(readings("time,value\n" + "".join(f"{t},1\n" for t in (1, 2, 3, 5, 4, 6, 7)), time=1).value) == 7
    assert len(readings("node,time,u,value\na,0,1,2\na,0,1,3\n", time="time", regressors=["u"]).value) == 2
    for node, rows in {7: "0,1\n5,1\n", 8: "0,1\n5,1\n9,1\n", 9: "20,1\n25,2\n"}.items():
        (tmp_path / f"log-{node}.csv").write_text("time,value\n" + rows)
    assert readings(None, name="log-*.csv", time="time").nodes == ["7", "8", "9"]


def test_where_refuses_a_likely_slip(readings):
    for cell, message in [("temp", "line 3: .*letter case"), ("wet", 'no row has "wet".*\n.*"temp", "Temp"')]:
        with pytest.raises(InputError, match=message):
            readings("node,value,what\na,1,temp\nb,2,Temp\n", where={"what": cell})


def test_a_name_over_several_columns(samples):
    content = "Time,North,,South,\n,Temp,RH,Temp,RH\n0,20,50,22,60\n"
    assert samples(content, time="Time", wide=["North RH", "South RH"]) == [("North RH", 50), ("South RH", 60)]


def test_parquet(readings):
    content = FRAME.astype({"node": "category", "value": "float32"}).set_index("time").to_parquet()
    assert rows_of(readings(content, time="time")) == LONG
    with pytest.raises(InputError, match="Parquet file cannot be read"):
        readings(content[:-20], time="time")


def test_each_file_has_the_zone_of_its_heading(readings, tmp_path):
    midnight = {
        '"Date Time, GMT+02:00"': "06/20/22 02:00:00 AM",
        "Time (UTC-03:30)": "06/19/22 20:30",
        "Date-Time (NZST)": "06/20/22 12:00",
        "Time (America/New_York)": "06/19/22 20:00",
        "time_utc": "06/20/22 00:00",
        "Date-Time (PST/PDT)": "06/19/22 17:00",
    }
    for name, (heading, time) in zip("abcdeg", midnight.items(), strict=True):
        (tmp_path / f"{name}.csv").write_text(f"{heading},value\n{time},1\n")
    (tmp_path / "h.csv").write_text("Time,value\nUTC+2,°C\n06/20/22 02:00,1\n", encoding="utf-8")
    assert readings(None, name="*.csv", time=1, value="value").time_s.tolist() == [0] * 7
    with pytest.raises(InputError, match=r"f\.csv, line 2: .*no known zone"):
        (tmp_path / "f.csv").write_text("time,value\n06/20/22 00:00,1\n")
        readings(None, name="*.csv", time=1)


def feather():
    FRAME.to_feather(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (lambda: "air,room=a t=18.5,h=40i 1700000000000000000\n", "line protocol"),
        (lambda: '# HELP t Temperature\n# TYPE t gauge\nt{room="a"} 18.5\n', "Prometheus"),
        (lambda: FRAME.to_json(date_format="iso"), "one JSON document"),
        (lambda: FRAME.to_json(orient="records", indent=1, date_format="iso"), "one JSON document"),
        (lambda: '<?xml version="1.0"?>\n<gpx/>', "XML"),
        (lambda: "rows:\n  - node: a\n    value: 1\n", "YAML"),
        (lambda: b"SQLite format 3\0" + bytes(99), "SQLite"),
        (feather, "Feather"),
    ],
)
def test_other_formats_are_refused_by_name(readings, content, name):
    with pytest.raises(InputError, match=f"this is .*{name}"):
        readings(content())


@pytest.mark.parametrize(
    "content",
    [
        "0,0.9,0\n0.8,0,1\n0,0.6,0\n",
        ",1,2,3\n1,1,0.9,0\n2,0.8,1,1\n3,0,0.6,1\n",
        "Survey\n\nfrom/to;3;2;1\n1;;90%;-\n2;100%;-;80%\n3;-;60%;\n",
        "node,1,2,3\n1,0,0.9,0\n2,0.8,0,1\n3,0,0.6,0\nTotal,0.8,1.5,1\n",
        "PDR,,,,\n,,1,2,3\n,1,,0.9,\n,2,0.8,,1\n,3,,0.6,\n",
        "1 2 3\n0 9e-1 0\n0.8 0 1\n0 0.6 0\n",
        '"1" "2" "3"\n"1" 0 0.9 0\n"2" 0.8 0 1\n"3" 0 0.6 0\n',
    ],
)
def test_a_matrix_of_links(links, content):
    assert links(content).delivery == {("1", "2"): 0.9, ("2", "1"): 0.8, ("2", "3"): 1, ("3", "2"): 0.6}


def test_what_is_no_matrix_of_deliveries(links):
    assert links("0,1,1\n1,2,1\n2,0,1\n").delivery == {("0", "1"): 1, ("1", "2"): 1, ("2", "0"): 1}
    for content, cause in [(",a,b\na,0,-70\nb,-71,0\n", "line 2: .*-70"), ("0,1,1\n0,0,1\n0,0,0\n", "one side")]:
        with pytest.raises(InputError, match=cause):
            links(content)


@pytest.mark.parametrize(
    ("network", "content", "nodes"),
    [
        ({"links": "net.csv"}, "0,1,0\n1,0,0\n0,0,0\n", ["0", "1", "2"]),
        ({"links": "net.csv"}, "from,to,delivery\na,b,1\nb,a,1\nTotal,a,0\nb,Total,0\n", ["a", "b", "Total"]),
        ({"links": "net.csv"}, "from,to,delivery\na,b,1\nb,a,1\nb,Total,0\nTotal,a,0\n", ["a", "b", "Total"]),
        ({"positions": "net.csv", "range": 15}, "node,x,y\na,0,0\nb,9,0\nTotal,50,0\n", ["a", "b", "Total"]),
        ({"positions": "net.csv", "range": 15}, ",id,tag,x,y\n0,1,2,0,0\n1,2,3,9,0\n2,3,4,50,0\n", ["2", "3", "4"]),
        ({"positions": "net.csv", "range": 15}, "id,name,x,y\n1,a,0,0\n2,b,9,0\n3,c,50,0\n", ["a", "b", "c"]),
    ],
)
def test_one_file_settles_what_another_leaves_open(problem, network, content, nodes):
    files = {"net.csv": content, "data.csv": "node,value\n{},1\n{},2\n{},3\n".format(*nodes)}
    made = problem(files, network=network, measurements={"file": "data.csv"})
    assert dict(zip([made.names[node] for node in made.node], made.value, strict=True)) == dict(
        zip(nodes, (1, 2, 3), strict=True)
    )
    assert {(made.names[a], made.names[b]) for a, b in made.delivery} == {(nodes[0], nodes[1]), (nodes[1], nodes[0])}


def test_the_notes_say_how_positions_were_read(problem):
    made = problem({"p.csv": "name,lat,lon\na,0,0\nb,0.001,0\nc,,\n"}, network={"positions": "p.csv", "range": 500})
    assert made.notes == [
        "Positions: 2 nodes from p.csv, within 0 by 111 m. "
        'The nodes are in "name", and latitude and longitude in "lat" and "lon", in degrees.',
        "Skipped: 1 row with no position.",
    ]


@pytest.mark.parametrize("seed", range(3))
def test_rows_and_line_numbers_do_not_depend_on_the_blocks(readings, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(text, "BLOCK", rng.randrange(17_000, 20_000))
    rows = [(second, rng.choice("abc"), rng.randrange(999) / 10) for second in range(2500)]
    others = ["", "", "", "\n", "# remark\n", "time,node,value,note\n"]
    notes = ["", "ok", '"wet,\nmoved"']
    lines = [
        f"2024-01-01T00:{s // 60:02}:{s % 60:02},{node},{value},{rng.choice(notes)}\n{rng.choice(others)}"
        for s, node, value in rows
    ]
    content = "time,node,value,note\n" + "".join(lines)
    assert rows_of(readings(content, time="time")) == rows
    with pytest.raises(InputError, match=f"line {content.count(chr(10)) + 1}: "):
        readings(content + "2024-01-01T01:00:00,a,warm,\n", time="time")
