"""Where a file leaves the answer open, hubbub asks. Its advice, pasted into the scenario, gives what it says."""

import re
import tomllib
from contextlib import suppress

import pytest

from hubbub_host.base.errors import InputError

KEYS = (
    "where|same_time|node_files|node|skip_nodes|keep_nodes|clock_restarts|date_order|missing|wide|per_node|start|end"
    "|header|decimal|time_unit|position_unit|[a-z]+_column"
)


def settings_in(advice):
    """Each choice that the advice offers. Settings that "and" joins are one choice."""
    choices, end = [], 0
    for found in re.finditer(rf"(?<![\w\"])({KEYS}) = ", advice):
        if found.start() < end:
            continue
        is_joined = advice[end : found.start()] == " and "
        for stop in range(min(len(advice), found.end() + 150), found.end(), -1):
            with suppress(tomllib.TOMLDecodeError):
                setting, end = tomllib.loads(advice[found.start() : stop]), len(advice[:stop].rstrip())
                choices.append(choices.pop() | setting if is_joined else setting)
                break
    return choices


def rows(**by_node):
    return {name: own if isinstance(own, list) else [own] for name, own in by_node.items()}


def log(*lines):
    return "\n".join(lines) + "\n"


def day(number, value):
    return f"time,value\n2023-05-0{number} 08:00,{value}\n2023-05-0{number} 09:00,{value + 1}\n"


TIMED = {"time": "time"}
STEADY = [f"{node},{second},{node}" for second in range(20) for node in (21, 22, 23)]
FLUX = ",result,table,_time,_value,_field,node"

# The files, the keys, what the message says, and each node's values in the order of time under each choice.
ASKED = {
    "fields in one column": (
        log(FLUX, ",,0,0,7,co2,a", ",,1,0,8,co2,b", ",,2,3,1,lux,a"),
        {"value": "_value", "per_node": "mean"},
        'line 4: .* several kinds: the column "_field"',
        [rows(a=7, b=8), rows(a=4, b=8)],
    ),
    "a field of words": (
        log(FLUX, ",,0,0,7,co2,a", ",,1,0,8,co2,b", ",,2,0,low,battery,a"),
        {"value": "_value"},
        'line 4: "low"',
        [rows(a=7, b=8)],
    ),
    "units that differ between nodes": (
        log("node,value,unit", "a,20,°C", "b,55,%"),
        {},
        'line 3: .*"°C", "%"',
        [rows(a=20), rows(a=20, b=55)],
    ),
    "kinds that take turns, without a header": (
        log("a T 0 20", "a H 1 60", "a T 2 21", "a H 3 61"),
        {"node": 1, "time": 3, "value": 4},
        "line 2: .* several kinds",
        [rows(a=[20, 21]), rows(T=[20, 21], H=[60, 61]), rows(a=[20, 60, 21, 61])],
    ),
    "kinds whose names are quantities": (
        log("node,time,name,value", "a,0,temperature,20", "a,1,humidity,60"),
        TIMED,
        "line 3: .* several kinds",
        [rows(a=20), rows(a=[20, 60])],
    ),
    "kinds one after the other": (
        log("node,time,chip,value", *(f"a,{2 * t + k},{'xy'[k]},{20 + 40 * k}" for k in (0, 1) for t in range(210))),
        TIMED | {"per_node": "mean"},
        "line 212: .* several kinds",
        [rows(a=20), rows(x=20, y=60), rows(a=40)],
    ),
    "a second table with other columns": (
        log("node,time,value", "a,0,1", "", "node,time,floor,value", "b,0,7,2"),
        TIMED,
        "line 4: a second header",
        [],
    ),
    "two values for one instant": (
        log("node,time,value", "a,0,1", "b,0,5", "a,0,2", "a,9,3"),
        TIMED,
        'line 4: node "a" has two values for one time: 2 here, and 1 at line 2',
        [rows(a=[1.5, 3], b=5), rows(a=[1, 3], b=5), rows(a=[2, 3], b=5)],
    ),
    "two probes of a node": (
        log("node,time,value,side", "a,0,1,in", "a,0,3,out"),
        TIMED | {"per_node": "mean"},
        'line 3: .*\nThe rows differ in the column "side"',
        [rows(a=1), rows(**{"in": 1, "out": 3}), rows(a=2), rows(a=1), rows(a=3)],
    ),
    "two columns of nodes": (
        log("room,sensor,time,value", "hall,s1,0,1", "loft,s2,5,2"),
        TIMED,
        "line 1: .* several nodes",
        [rows(hall=1, loft=2), rows(s1=1, s2=2), rows(data=[1, 2])],
    ),
    "daily exports": (
        {"shed_20230501.csv": day(1, 1), "shed_20230502.csv": day(2, 3), "barn_20230501.csv": day(1, 7)},
        TIMED,
        "parts of one sensor's record",
        [rows(shed=[1, 2, 3, 4], barn=[7, 8]), rows(shed_20230501=[1, 2], shed_20230502=[3, 4], barn_20230501=[7, 8])],
    ),
    "numbered loggers in a folder for each day": (
        {f"day{d}/unit{n}.csv": day(d, 10 * n + 2 * d) for d in (1, 2) for n in (1, 2)},
        TIMED,
        "parts of one",
        [rows(unit1=[12, 13, 14, 15], unit2=[22, 23, 24, 25]), ...],
    ),
    "exports that overlap": (
        {"shed.csv": day(1, 1), "shed (1).csv": day(1, 1) + "2023-05-01 10:00,3\n"},
        TIMED,
        "parts of one",
        [rows(shed=[1, 1, 2, 2, 3]), ...],
    ),
    "a clock that starts again": (
        log("millis,value", "1003,1", "2003,2", "3003,3", "1010,4", "2010,5"),
        {"time": "millis"},
        "line 5: the time goes back from 3.003 s to 1.01 s",
        [rows(data=[1, 2, 3, 4, 5]), rows(data=[1, 4, 2, 5, 3])],
    ),
    "a clock that starts again on the same ticks": (
        log("time,value", "1,1", "2,2", "3,3", "1,5"),
        TIMED,
        "line 5: .*two values",
        [rows(data=[1, 2, 3, 5]), rows(data=[3, 2, 3]), rows(data=[1, 2, 3]), rows(data=[5, 2, 3])],
    ),
    "a clock that lost its date": (
        log("time,value", "2023-05-01 10:00,1", "2023-05-01 10:01,2", "2000-01-01 00:00,3", "2023-05-01 10:05,4"),
        TIMED,
        "line 4: the time jumps",
        [rows(data=[1, 2, 4]), rows(data=[1, 2, 3, 4]), rows(data=[3, 1, 2, 4])],
    ),
    "midnight": (
        log("time,value", "23:58,1", "23:59,2", "00:00,3", "00:01,4"),
        TIMED,
        "line 4: .*midnight",
        [rows(data=[1, 2, 3, 4])],
    ),
    "Unix time after an unset clock": (
        log("time,value", "12,1", "1709287230,2", "1709287260,3"),
        TIMED,
        "line 2: .*another kind",
        [rows(data=[2, 3])],
    ),
    "a time before the run": (log("time,value", "5,1", "-5,2"), TIMED, "line 3", [rows(data=[2, 1])]),
    "a total that does not add up": (
        log("node,value", "a,1", "b,3", "Total,2"),
        {},
        'line 4: "Total" may be a node',
        [rows(a=1, b=3), rows(a=1, b=3, Total=2)],
    ),
    "a sum under another name": (
        log("time,a,b,House", "0,1,2,3", "1,5,1,6", "2,2,7,9"),
        TIMED | {"wide": True},
        '"House" may be a node',
        [rows(a=[1, 5, 2], b=[2, 1, 7]), rows(a=[1, 5, 2], b=[2, 1, 7], House=[3, 6, 9])],
    ),
    "a last row that sums under another name": (
        log("node,value", "a,1.5", "b,2.25", "c,4", "Building,7.75"),
        {},
        'line 5: "Building" may be a node',
        [rows(a=1.5, b=2.25, c=4), rows(a=1.5, b=2.25, c=4, Building=7.75)],
    ),
    "a main meter among the rows": (
        log(
            "time,node,value",
            "0,mains,3",
            "0,a,1",
            "0,b,2",
            "1,mains,6",
            "1,a,5",
            "1,b,1",
            "2,mains,9",
            "2,a,2",
            "2,b,7",
        ),
        TIMED,
        'line 2: "mains" may be a node',
        [rows(a=[1, 5, 2], b=[2, 1, 7]), rows(a=[1, 5, 2], b=[2, 1, 7], mains=[3, 6, 9])],
    ),
    "an entity for each quantity": (
        log("node,value", "hall_humidity,60", "hall_temp,20", "loft_temperature,22"),
        {},
        'line 2: "hall_humidity" may be a node, or another quantity',
        [rows(hall_temp=20, loft_temperature=22), rows(hall_humidity=60, hall_temp=20, loft_temperature=22)],
    ),
    "a row of units that differ": (
        log("time,a,b", "s,Deg C,%", "0,4,45"),
        TIMED | {"wide": True},
        '"a" is in °C, but "b" is in %',
        [rows(a=4)],
    ),
    "files whose rows of units differ": (
        {"a.csv": "time,value\ns,°C\n0,20\n", "b.csv": "time,value\ns,°F\n0,70\n"},
        TIMED,
        "b.csv, line 3: .* in °F here, but in °C",
        [],
    ),
    "zones that are spelled out": (
        {f"{side}.csv": f"Time ({side} Standard Time),value\n2023-01-05 08:00,1\n" for side in ("Eastern", "Pacific")},
        {"time": 1},
        "no known zone",
        [],
    ),
    "a column that counts rows": (
        log("time,RECORD,a", "0,70,1", "5,71,2"),
        TIMED | {"wide": True},
        '"RECORD"',
        [rows(a=[1, 2])],
    ),
    "a column of remarks": (log("time,a,note", "0,1,dry", "5,2,wet"), TIMED | {"wide": True}, "note", [rows(a=[1, 2])]),
    "columns in two units": (
        log("time,a,b,c", "0,4 °C,45%,6 °C"),
        TIMED | {"wide": True},
        'line 1: "a" is in °C, but "b" is in %',
        [rows(a=4, c=6)],
    ),
    "a garbled line": (
        log("node,time,value", *STEADY, "2,7,2302"),
        TIMED | {"per_node": "mean"},
        'line 62: node "2" has only 1 row',
        [{"21": [21], "22": [22], "23": [23]}, {"2": [2302], "21": [21], "22": [22], "23": [23]}],
    ),
    "a second marker": (
        log("node,value", "a,1", "b,-999", 'c,"n""a"'),
        {"missing": [-999]},
        "line 4",
        [rows(a=1)],
    ),
    "a reading without a node": (log("node,value", "a,1", ",2", "b,9"), {"missing": [9]}, "line 3", [rows(a=1)]),
    "a marker for a time": (log("node,time,value", "a,10:00,1", "a,--:--,2"), TIMED, "line 3", [rows(a=1)]),
    "a second reading": (log("node,value", "a,1", "a,3"), {}, "line 3", [rows(a=2)]),
    "thousands or decimals": (log("node\tvalue", "a\t1,250"), {}, "line 2", [rows(a=1250), rows(a=1.25)]),
    "a cell that holds a reading": (log("node,value", "a,1", "b,<0.5", "c,2"), {}, "line 3", []),
    "a unit that changes": (log("node,value", "a,900 W", "b,1.2 kW", "c,8 W"), {}, "line 3", []),
    "files in two units": (
        {"a.csv": 'time,"Temp, °C"\n0,20\n', "b.csv": 'time,"Temp, °F"\n0,70\n'},
        TIMED | {"value": "Temp"},
        "b.csv, line 2: .* in °F here, but in °C",
        [],
    ),
}


def values_of(problem):
    return {name: problem.value[problem.node == node].tolist() for node, name in enumerate(problem.names)}


@pytest.mark.parametrize(("files", "keys", "message", "results"), ASKED.values(), ids=ASKED)
def test_advice_on_readings(problem, files, keys, message, results):
    files = {"data.csv": files} if isinstance(files, str) else files
    keys = {"file": "**/*.csv"} | keys
    with pytest.raises(InputError, match=message) as refusal:
        problem(files, measurements=keys)
    for choice, expected in zip(settings_in(refusal.value.mend), results, strict=True):
        followed = problem(files, measurements=keys | choice)
        assert values_of(followed) == expected if expected is not ... else len(followed.names) == len(files), choice


@pytest.mark.parametrize(
    ("times", "steps_h"),
    [(["04.09.23 23:00", "04.10.23 01:00"], [29 * 24 + 2, 2]), (["45352.25", "45352.5"], [0.25 / 3600, 6])],
)
def test_advice_on_dates(readings, times, steps_h):
    content = log("time,value", *(f"{time},1" for time in times))
    with pytest.raises(InputError, match=r"line 2: .*ambiguous") as refusal:
        readings(content, time="time")
    followed = [readings(content, time="time", **choice).time_s for choice in settings_in(refusal.value.mend)]
    assert [(last - first) / 3600 for first, last in followed] == pytest.approx(steps_h)


def test_a_restarted_clock_runs_on_at_its_usual_interval(readings):
    content = log("node,time,value", "a,10,1", "b,10,1", "a,20,1", "b,20,1", "a,30,1", "a,1,1", "b,45,1", "a,11,1")
    read = readings(content, time="time", clock_restarts=True)
    assert [read.time_s[read.node == node].tolist() for node in (0, 1)] == [[10, 20, 30, 40, 50], [10, 20, 45]]


def test_all_error_codes_are_named_and_their_advice_removes_them(readings):
    content = log("node,time,value", *STEADY, "21,30,85.00", "22,30,-127", "23,30,err")
    keys = {"time": "time", "per_node": "mean", "missing": ["err"]}
    (note,) = [note for note in readings(content, **keys).notes if "error codes" in note]
    assert readings(content, **keys | settings_in(note)[0]).value.tolist() == [21, 22, 23]
    assert "missing" not in str(readings("node,value\na,85\nb,79\nc,72\n").notes)


def test_a_node_that_a_cut_off_line_makes_is_left_out_and_named(readings):
    content = log(*(line.replace(",", " ") + " 3.3 ok" for line in STEADY), "2 7 22")
    keys = {"node": 1, "time": 2, "value": 3}
    read = readings(content, **keys)
    assert read.nodes == ["21", "22", "23"] and 'node "2", which is only in line 61' in read.notes[-1]
    assert "2" in readings(content, **keys | settings_in(read.notes[-1])[0]).nodes


def test_a_rare_node_with_a_likely_reading_stays_and_is_named(readings):
    content = log("node,time,value", *STEADY, "2,7,22")
    read = readings(content, time="time")
    assert "2" in read.nodes and 'hardly any rows: "2"' in read.notes[-1]
    assert "2" not in readings(content, time="time", **settings_in(read.notes[-1])[0]).nodes


NEAR, ALL, NONE = {("1", "2")}, {("1", "2"), ("1", "3"), ("2", "3")}, set()
# A thousandth of a degree is 111 m northwards, and half that eastwards at 60° north.
PLACES = {
    "no header": (log("1,60.000,10.000", "2,60.000,10.003", "3,60.100,10.000"), 200, [NEAR, NONE, ALL]),
    "a map's x and y": (log("X,Y,node", "10.000,60,1", "10.003,60,2", "10,60.1,3"), 200, [NEAR, NONE, ALL]),
    "two continents": (log("1,60,10", "2,60,10.003", "3,-33.9,-70.6"), 200, [NEAR, NONE, ALL]),
    "a whole country": (log("1 60 10", "2 60 13", "3 50 20"), 200_000, [NEAR, NONE, ALL]),
    "metres called degrees": (log("node,lat,lon", "1,0,0", "2,10,0", "3,40,5"), 15, [NONE, NEAR]),
    "two columns of numbers": (log("id,sensor,x,y", "1,3,0,0", "2,1,9,0", "3,2,50,0"), 15, [NEAR, {("1", "3")}]),
    "an index and no header": (log("1,3,0,0", "2,1,9,0", "3,2,50,1"), 15, [NEAR, {("1", "3")}]),
}


@pytest.mark.parametrize(("content", "range_m", "results"), PLACES.values(), ids=PLACES)
def test_advice_on_positions(problem, content, range_m, results):
    files = {"places.csv": content, "data.csv": "node,value\n1,0\n2,0\n3,0\n"}

    def linked(**keys):
        network = {"positions": "places.csv", "range": range_m} | keys
        made = problem(files, network=network, measurements={"file": "data.csv"})
        return {(made.names[a], made.names[b]) for a, b in made.delivery if a < b}

    with pytest.raises(InputError, match=r"places\.csv, line [12]: ") as refusal:
        linked()
    assert [linked(**choice) for choice in settings_in(refusal.value.mend)] == results


def test_advice_on_a_header_that_looks_like_a_row(readings):
    content, keys = log("Since 12:00,T", "0,1", "5,2"), {"time": 1, "value": 2, "node": False}
    with pytest.raises(InputError, match="line 1") as refusal:
        readings(content, **keys)
    assert readings(content, **keys | settings_in(refusal.value.mend)[0]).value.tolist() == [1, 2]


def test_one_wild_reading_hides_no_error_code(readings):
    content = log("node,time,value", *STEADY[:30], "21,30,85", "22,30,988")
    assert "missing = [85]" in readings(content, time="time").notes[-1]


def test_advice_on_a_clock_that_looks_like_a_date(readings):
    content, keys = log("10,5,1,7", "10,5,3,8"), {"time": [1, 2, 3], "value": 4}
    with pytest.raises(InputError, match='name the columns "hour", "minute" and "second"'):
        readings(content, **keys)
    assert readings(content, **keys, columns=["hour", "minute", "second", "value"]).time_s.tolist() == [0, 2]


def test_a_link_with_two_deliveries_at_one_time(links):
    content = log("time,from,to,delivery", "0,a,b,0.75", "0,b,a,1", "0,b,a,1", "0,a,b,0.25")
    with pytest.raises(InputError, match=r'line 5: .* 0\.75 on line 2, for one time.*\n.*trace = "mean"'):
        links(content)
    assert links(content, trace="mean").delivery == {("a", "b"): 0.5, ("b", "a"): 1}


def test_advice_on_links(links):
    with pytest.raises(InputError) as refusal:
        links("from,to\na,b\n")
    assert links("from,to\na,b\n", **settings_in(refusal.value.mend)[0]).delivery == {("a", "b"): 1}
