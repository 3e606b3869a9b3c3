"""However a table is saved, it gives the same rows, or a message with the line and the cause."""

import contextlib
import csv
import gzip
import io
import random
import tarfile

import pytest

from hubbub_host.base.errors import InputError

CLEAN = "node,value\n1,21.5\n2,-3.25\n3,1000\n"
ROWS = [("1", 21.5), ("2", -3.25), ("3", 1000.0)]

SAME = {
    "semicolons": "node;value\n1;21.5\n2;-3.25\n3;1000\n",
    "decimal commas": "node;value\n1;21,5\n2;-3,25\n3;1000\n",
    "quoted decimal commas": 'node,value\n1,"21,5"\n2,"-3,25"\n3,1000\n',
    "grouped thousands": 'node,value\n1,21.5\n2,-3.25\n3,"1,000"\n',
    "thousands with points": "node;value\n1;21,5\n2;-3,25\n3;1.000\n",
    "thousands with spaces": "node;value\n1;21,5\n2;-3,25\n3;1\u202f000,0\n",
    "typeset minus": "node,value\n1,+21.5\n2,−3.25\n3,1E3\n",
    "tabs": CLEAN.replace(",", "\t"),
    "aligning tabs": "node\t\tvalue\n1\t\t\t21.5\n2\t-3.25\n3\t\t1000\n",
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "spaces and decimal commas": "node value\n1 21,5\n2 -3,25\n3 1000,0\n",
    "aligned": "node    value\n   1    21.50\n   2    -3.25\n   3  1000.00\n",
    "aligned with a unit": "node  value (K)\n1     21.5\n2     -3.25\n3     1000\n",
    "space after comma": CLEAN.replace(",", ", "),
    "padded and quoted": '"node", "value" \n " 1", "21.5"\n2.0 , -3.25 \n"3",1000\n',
    "windows": CLEAN.replace("\n", "\r\n"),
    "windows twice": CLEAN.replace("\n", "\r\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "code page": CLEAN.replace("value", "Value (°C)").encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "headings": " NODE , Value [K] \n1,21.5\n2,-3.25\n3,1000\n",
    "title": "Each node and its value, March 2024\n\n" + CLEAN,
    "padded title": "Greenhouse;\n;\nnode;value\n1;21,5\n2;-3,25\n3;1000\n",
    "export details": "Interval,60\nValue,temperature\nExported,2024-03-01\nBy,logger; v2\n\n" + CLEAN,
    "many comments": "# remark, 1\n" * 500 + CLEAN,
    "header as a comment": "# node value\n1 21.5\n2 -3.25\n3 1000\n",
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units": "node,value\n,°C\n1,21.5\n2,-3.25\n3,1000\n",
    "units in brackets": "node,value\n[-],[K]\n1,21.5\n2,-3.25\n3,1000\n",
    "dashes for units": "node,value\n-,-\n1,21.5\n2,-3.25\n3,1000\n",
    "empty rows": "\n\nnode,value\n\n1,21.5\n,\n  \n2,-3.25\n3,1000\n,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows only": "node,value\n1,21.5,\n2,-3.25,\n3,1000,\n",
    "empty first column": ",node,value\n,1,21.5\n,2,-3.25\n,3,1000\n",
    "remarks": 'node,value,remark\n1,21.5,"wet; cold,\nmoved"\n2,-3.25\n3,1000,5" pot\n',
    "remarks full of semicolons": "node,value,tags\n1,21.5,a;b\n2,-3.25,a;c\n3,1000,b;c\n",
    "logs end to end": "node,value\n1,21.5\nnode,value\n2,-3.25\n# restart\n3,1000\n",
    "end marker": CLEAN + "EOF\n",
    "totals": CLEAN + "Total,1018.25\n",
    "statistics": CLEAN + "\nMean,339.4\nMin,-3.25\nMax,1000\n",
    "credit": CLEAN + "\nSource: lab 5, 2024\nExported on 2024-03-01\n",
    "database shell": " node | value\n------+------\n    1 |  21.5\n    2 | -3.25\n    3 |  1000\n(3 rows)\n",
    "markdown": "| node | value |\n|---|--:|\n| 1 | 21.5 |\n| 2 | -3.25 |\n| 3 | 1000 |\n",
    "marked logs end to end": "\ufeffnode,value\n1,21.5\n\ufeffnode,value\n2,-3.25\n3,1000\n",
    "power cut": CLEAN + "\0" * 512,
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_gives_the_rows_of_the_clean_file(samples, content):
    assert samples(content) == ROWS


REFUSED = {
    "text": ("node,value\n1,2\n\n2,warm\n3,4\n", r'line 4: "warm" in the column "value".*\n.*missing = \["warm"\]'),
    "text in the first row": ("node,value\nA,warm\nB,2\nC,3\n", 'line 2: "warm"'),
    "an error in the first row": ("node,value\nA,#DIV/0!\nB,2\nC,3\n", 'line 2: "#DIV/0!"'),
    "text in the last row": ("node,value\nA,1\nB,2\nC,warm\n", 'line 4: "warm"'),
    "only text": ("node,value\nA,warm\nB,cold\n", 'line 2: "warm"'),
    "truth values": ("node,value\nA,True\nB,False\n", 'line 2: "True"'),
    "text below a broken cell": ('node,value,note\n1,2,"a\nb"\n2,warm,\n', 'line 4: "warm"'),
    "infinity": ("node,value\n1,2\n2,-inf\n", "line 3: .* not a finite number"),
    "overflow": ("node,value\n1,2\n2,1e999\n", "line 3: .* not a finite number"),
    "bare decimal comma": ("node,value\n1,21\n2,19,5\n", "line 3: .* more cells"),
    "bare decimal commas": ("node,value\n1,21,5\n2,19,5\n", "line 2: .* more cells"),
    "two decimal marks": ("node;value\n1;21,5\n2;19.5\n", "line 3: .* decimal comma"),
    "comma or thousands": ("node\tvalue\n1\t1,013\n2\t1,020\n", 'line 2: .*thousands.\n.*decimal = "."'),
    "point or thousands": ("node;value\n1;987\n2;1.020\n", "line 3: .*thousands"),
    "a hole in aligned text": ("node  x     value\n1     2.5   3\n2           4\n3     1.5   5\n", "line 3: .* fewer"),
    "a lost cell": ("node,value,volts\n1,21,3.1\n2,3.0\n3,22,3.2\n", "line 3: .* fewer cells"),
    "open quote": ('node,value\n1,2\n"2,3\n3,4\n', "line 3: a quotation mark"),
    "ditto marks": ('node,value,note\n1,2,wet\n2,3,"\n3,4,"\n4,5,\n', "line 3: a quotation mark"),
    "no such column": ("node,valeu\n1,2\n", r'line 1: there is no column "value".*\n.*perhaps "valeu"'),
    "one heading twice": ("node,value,value\n1,2,3\n", "columns 2 and 3"),
    "no header": ("1,21.5\n2,19\n", "no header"),
    "header only": ("node,value\n", "no rows"),
    "empty": ("", "empty"),
    "all missing": ("node,value\n1,\n2,NaN\n", 'no reading is left.*2 rows with "value" missing'),
    "json": ('[{"node": 1, "value": 2}]', "JSON"),
    "web page": ("<!DOCTYPE html>\n<p>Sign in</p>", "web page"),
    "binary": (random.Random(1).randbytes(2000), "not (a )?text"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-9], "cut short"),
    "zip": (b"PK\x03\x04" + bytes(40), "archive"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_refusal_names_the_place_and_the_cause(readings, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        readings(content)
    assert "data.csv" in refusal.value.place


def test_tar_archive_must_be_unpacked(readings):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        tar.addfile(tarfile.TarInfo("a.csv"))
    with pytest.raises(InputError, match="Unpack"):
        readings(archive.getvalue())


@pytest.mark.parametrize(
    ("content", "keys", "values"),
    [
        ("node\tvalue\n1\t1,013\n2\t1,020\n", {"decimal": ","}, [1.013, 1.02]),
        ("node\tvalue\n1\t1,013\n2\t1,020\n", {"decimal": "."}, [1013, 1020]),
        ("node\tvalue\tvolts\n1\t1,013\t3,3\n2\t1,020\t3,2\n", {}, [1.013, 1.02]),
        ("node;value\n1;21,375\n2;19\n", {}, [21.375, 19]),
        ("node;value\n1;21.375\n2;19.125\n", {}, [21.375, 19.125]),
        ("node,t,T\n1,2,3\n", {"value": "T"}, [3]),
        ("1 2.5\n2 3.5\n", {"node": 1, "value": 2}, [2.5, 3.5]),
        ("Lab\n1 2.5\n2 3.5\n", {"columns": ["node", "value"]}, [2.5, 3.5]),
        ("a,b\n1,2.5\n2,3.5\n", {"node": 1, "value": 2}, [2.5, 3.5]),
        ("a,b\n1,2.5\n2,3.5\n", {"columns": ["node", "value"]}, [2.5, 3.5]),
        ("Interval,60\nA,2.5\nB,3.5\n", {"node": 1, "value": 2, "skip_lines": 1}, [2.5, 3.5]),
        ("A,mq\nB,2.5\nC,3.5\n", {"node": 1, "value": 2, "missing": "mq"}, [2.5, 3.5]),
        ("1 7  2.5\n2 7 8 3.5\n3  8 4.5\n4 7 8 5.5\n", {"node": 1, "value": 3}, [8, 8, 8]),
        ("node,Температура\n1,2.5\n".encode("cp1251"), {"value": "температура", "encoding": "windows-1251"}, [2.5]),
        ("node,value,note\n1,2.5,šťáva\n".encode("cp1250"), {}, [2.5]),
        ("Room 1,21\nRoom 2,22\n", {"node": 1, "value": 2, "separator": ","}, [21, 22]),
        ("node,value\nAnn,1\nMax,2\n", {}, [1, 2]),
        (
            "node,time,value\n" + "a,0,1\n" * 300 + "mean,0,2\nmean,1,3\n",
            {"time": "time", "per_node": "mean", "keep_nodes": ["mean"]},
            [1, 2.5],
        ),
        ("node  value\n   1   21.5\n   2\n   3    4.0\n", {}, [21.5, 4]),
        ("value\n1,5\n2,5\n", {"per_node": "mean"}, [2]),
    ],
)
def test_values_under_keys(readings, content, keys, values):
    assert readings(content, **keys).value.tolist() == values


def test_without_a_header_a_wrong_first_row_is_not_a_title(readings):
    with pytest.raises(InputError, match='line 1: "warm"'):
        readings("A,warm\nB,2\nC,3\n", node=1, value=2, header=False)


def test_what_first_appears_far_down_is_read_too(readings):
    top = "".join(f"{row % 3};{row};7\n" for row in range(1000))
    assert readings(f"node;time;value\n{top}1;1000;7,5\n", time="time").value[-1] == 7.5
    with pytest.raises(InputError, match="line 1002: "):
        readings(f"node;time;value\n{top}1;1000;7;5\n", time="time")


@pytest.mark.parametrize(
    "name", ["Reë Nösü-Toçdôtî", "刮鞍靛巢", "Бобр № 4", "Bifi 👩\u200d🎨 ✅", "NA", "007", "#1", "1.10"]
)
def test_names_stay_as_written(readings, name):
    assert set(readings(f"node,value\n1.1,2\n{name},1\n").nodes) == {name, "1.1"}


@pytest.mark.parametrize("name", ["Küche", "Île-de-Bréhat", "d’Œuf – 5 €", "São João"])
def test_names_in_the_western_code_page(readings, name):
    assert readings(f"node;value\n{name};1\n".encode("cp1252")).nodes == [name]


@pytest.mark.parametrize("seed", range(60))
def test_random_tables_come_back_exactly(readings, seed):
    rng = random.Random(seed)
    separator = rng.choice(",;\t| ")
    mark = rng.choice(".,")
    names = rng.choice([["1", "2", "10"], ["A", "B", "C"], ["mote-1", "mote-2"], ["Le Mans", "Bréhat, île"]])
    rows = [
        {"node": rng.choice(names), "time": float(row), "value": rng.gauss(0, 10 ** rng.randint(-3, 6)), "x": "ok"}
        for row in range(rng.choice([1, 2, 5, 300]))
    ]
    headings = rng.sample(list(rows[0]), 4)
    text = io.StringIO(newline="")
    text.write(rng.choice(["", "Trial 7 of 12\n\n", "# logger 2.1\n"]))
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=separator, lineterminator=rng.choice(["\n", "\r\n"]), quoting=quoting)
    writer.writerow(map(rng.choice([str.upper, str.title]), headings))
    writer.writerows([str(row[heading]).replace(".", mark) for heading in headings] for row in rows)

    read = readings(text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])), time="time")

    assert [read.nodes[node] for node in read.node] == [row["node"] for row in rows]
    assert read.value.tolist() == [row["value"] for row in rows]
    assert read.time_s.tolist() == [row["time"] for row in rows]


@pytest.mark.parametrize("seed", range(4))
def test_damaged_files_are_read_or_refused_and_never_crash(readings, links, positions, seed):
    rng = random.Random(seed)
    cases = [
        (readings, "node,time,value\n1,2024-03-01 10:00:00,2.5\n2,2024-03-01 10:00:30,3\n", {"time": "time"}),
        (readings, "13/03/2004 18.00.00 1 2,5\n14/03/2004 19.00.00 2 3\n", {"time": [1, 2], "node": 3, "value": 4}),
        (readings, "time;a;b\n0;1,5;2\n30;2;3\n", {"time": "time", "wide": True}),
        (links, "from,to,delivery,weight\n1,2,0.5,1\n2,1,1,2\n", {}),
        (links, "time,src,dst,channel,pdr\n0,1,2,11,0.5\n9,1,2,12,1\n", {}),
        (positions, "node,lat,lon\n1,48°51'18N,-3.1\n2,47.5,2\n", {}),
    ]
    read_anyway = 0
    for _ in range(150):
        read, text, keys = rng.choice(cases)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(text) + 1)
            text = (
                text[:at]
                + rng.choice(["", *',;\t \n"#.-:/e09%°', "NaN", "9" * 20])
                + text[at + rng.choice([0, 1, 9]) :]
            )
        with contextlib.suppress(InputError):
            read(text, **keys)
            read_anyway += 1
    assert 0 < read_anyway < 150
