"""What the browser tests of the live view share."""

import json
import sqlite3
from contextlib import closing

import numpy as np
from playwright.sync_api import expect

READINGS = [10.0, 20.0, 30.0, 40.0, 50.0, 90.0]
BLUE, GREY = [10, 110, 189], [211, 216, 223]


def scenario(folder, kind="ring", duration_s=36000, readings=READINGS, more=""):
    path = folder / "class.toml"
    path.write_text(
        f"duration_s = {duration_s}\n[network]\nkind = '{kind}'\n[measurements]\nvalues = {readings}\n"
        f"[algorithm]\nname = 'rl-gossip'\nperiod_ms = 100\n{more}"
    )
    return path


def events(folder, *kinds):
    with closing(sqlite3.connect(folder / "run.sqlite")) as db:
        rows = db.execute("SELECT kind, detail FROM events ORDER BY rowid").fetchall()
    return [(kind, json.loads(detail)) for kind, detail in rows if kind in kinds]


def on_network(page, script, argument=None):
    return page.evaluate(
        f"async (it) => {{ const {{ network, charts }} = await import('./main.js'); {script} }}", argument
    )


def place(page, *nodes):
    """On the screen, midway between these nodes."""
    box = page.locator("#network").bounding_box()
    points = np.array(on_network(page, "return network.points"))
    return points[list(nodes)].mean(axis=0) + np.array([box["x"], box["y"]])


def expect_colour(page, node, wanted):
    """Of a pixel inside the node, clear of its label."""
    script = """
        const [x, y] = network.points[it.node], deadline = performance.now() + 60000;
        for (;;) {
          const seen = [...network.surface.pen.getImageData(x, y - 0.75 * network.radius, 1, 1).data].slice(0, 3);
          if (String(seen) === String(it.wanted) || performance.now() > deadline) return seen;
          await new Promise((resolve) => setTimeout(resolve, 50));
        }"""
    assert on_network(page, script, {"node": node, "wanted": wanted}) == wanted


def expect_agreement(page, headline, readings):
    expect(page.locator("#target")).to_have_text(f"{np.mean(readings):.5g}")
    expect(page.locator("#headline")).to_have_text(headline)


def start_paused(page, serve, folder, **keys):
    """A ring that has come to agree. Returns the run's folder."""
    out = folder / "run"
    page.goto(serve("run", scenario(folder, **keys), "--live", "--out", out, "--no-report").address)
    page.select_option("#speed", "30")
    expect_agreement(page, "All 6 nodes on target", READINGS)
    page.click("#pause")
    expect(page.locator("#pause")).to_have_text("Play")
    return out


def expect_groups(page, *groups):
    """Each is a list of readings, or for one node its name and its reading."""
    texts = (
        f"Node {it[0]}: {it[1]:.5g}" if isinstance(it, tuple) else f"{len(it)} nodes: {np.mean(it):.5g}"
        for it in groups
    )
    expect(page.locator("#groups li")).to_have_text(list(texts))


def expect_all_in_sight(page):
    """Nothing sticks out of the window sideways, and no text above the picture is cut off."""
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("#state").evaluate("(box) => box.scrollHeight <= box.clientHeight")
    for name in ("#help-open", "#pause", "#slider", "#headline"):
        expect(page.locator(name)).to_be_in_viewport(ratio=1)


def wait_until(page, condition):
    """It looks after each of the page's calls."""
    for _ in range(500):
        if condition():
            return
        page.wait_for_event("response")
    raise AssertionError("it never came about")
