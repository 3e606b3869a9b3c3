"""The report in Chromium: what its charts show, and what a pointer, a finger and the keys do to them."""

import io
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from hubbub_host.report.chart import Axis, Chart, Line, Panel
from hubbub_host.report.comparison import write_comparison
from hubbub_host.report.layers import node_lines
from hubbub_host.report.markup import write_page
from hubbub_host.report.page import write_report
from hubbub_host.report.parts import Article, Picture
from hubbub_host.report.time_axis import run_time_axis
from running import Run, changed, write_csv
from sweep.made_up import each, made_up

PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)
NAMES = ["</script><script>alert(1)", "<!--<script>", '"><img src=x>', "東京", "a", "b", "c", "d"]
READINGS = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 19.0, 20.0]
RL = {"name": "rl-gossip"}


class Report:
    def __init__(self, page):
        self.page = page

    def figure(self, title):
        return self.page.get_by_role("figure", name=title, exact=True)

    def ask(self, title, script, argument=None):
        """The script's value, with `panel` the figure's first."""
        self.page.wait_for_selector("body[data-drawn]")
        find = "const panel = runs.flatMap((run) => run.panels).find((panel) => figure.contains(panel.box))"
        return self.figure(title).evaluate(f"(figure, it) => {{ {find}; return {script}; }}", argument)

    def limits(self, title, which="x"):
        return self.ask(title, "[panel.plot.scales[it].min, panel.plot.scales[it].max]", which)

    def place(self, title, x, y):
        """On the screen."""
        self.page.wait_for_selector("body[data-drawn]")
        over = self.figure(title).locator(".u-over").first
        over.evaluate("(over) => over.scrollIntoView({block: 'center'})")
        box = over.bounding_box()
        left, top = self.ask(title, "[panel.plot.valToPos(it[0], 'x'), panel.plot.valToPos(it[1], 'y')]", [x, y])
        return box["x"] + left, box["y"] + top

    def read(self, title, x, y):
        self.page.mouse.move(*self.place(title, x, y))
        reading = self.figure(title).locator(".reading").first
        expect(reading).to_be_visible()
        return reading.inner_text().replace("−", "-")

    def colour(self, title, x, y):
        left, top = self.place(title, x, y)
        picture = self.page.screenshot(clip={"x": left, "y": top, "width": 1, "height": 1})
        return "#" + bytes(Image.open(io.BytesIO(picture)).convert("RGB").getpixel((0, 0))).hex()

    def wait_for_zoom(self):
        expect(self.page.get_by_role("button", name="Show all")).to_be_enabled()


@pytest.fixture
def show(browser):
    """Opens a page. The test fails if that writes to the console, or asks for anything but itself."""
    contexts, faults = [], []

    def show(path, width=1024, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": 768}, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        for kind in ("pageerror", "console", "dialog"):
            page.on(kind, lambda fault: faults.append(str(fault)))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]")
        return Report(page)

    yield show
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A minute to the second, from 11:00. The two highest stop at 11:30, and the mean falls from 7.5 to 3.5."""
    folder = tmp_path_factory.mktemp("page")
    file = write_csv(folder / "rows.csv", node=NAMES, when="2024-05-06 11:00:00", **{"<b>": READINGS})
    measurements = {"file": file, "value": "<b>", "time": "when", "speed": 60}
    faults = [{"at_s": 30, "kind": "stop", "nodes": ["c", "d"]}]
    run = Run(folder, duration_s=90, network={"delivery": 0.8}, measurements=measurements, algorithm=RL, faults=faults)
    run.page = folder / "report.html"
    write_report(run.page, [run.outcome])
    return run


def page_of(folder, **charts):
    write_page(folder / "page.html", [Article("", "", [Picture(title, "", chart) for title, chart in charts.items()])])
    return folder / "page.html"


def test_charts_are_drawn_and_read_under_the_pointer(run, show):
    report = show(run.page)
    names, page = run.outcome.names, report.page
    for figure in page.get_by_role("figure").all():
        title = figure.get_attribute("aria-label")
        assert figure.locator("figcaption").inner_text()
        assert figure.get_by_role("img", name=title).count() == figure.locator("canvas").count() > 0
    assert page.get_by_role("combobox", name="Node").locator("option").all_text_contents() == ["all", *names]
    assert not page.locator("img, .legend b").count() and page.get_by_role("img", name="<b> against Time").count()

    reading = report.read("Estimates", 1, 20)
    assert all(words in reading for words in ("2024-05-06 11:01:00 (1 s)", "node d 20", "target 7.5"))
    assert f"node {NAMES[0]} 1\n" in report.read("Estimates", 1, 1)
    worst = (run.at(35).estimate - 3.5).abs().max()
    assert float(re.search(r"worst node (\S+)", report.read("Error", 35, worst))[1]) == pytest.approx(worst, rel=0.01)
    assert "stop at 2024-05-06 11:30:00 (30 s)" in report.read("Error", 30, worst)
    cells = [(0.5, "d"), (60, "d"), (88, "a")]
    colours = [report.colour("Error by node", time_s, names.index(name)) for time_s, name in cells]
    assert colours == ["#b30000", "#ffffff", "#9cc7e2"]  # Far off, stopped, and right.
    assert report.read("Delivery", names.index("b"), names.index("a")) == "From a\nTo b\ndelivery 0.8"


def test_time_is_zoomed_in_all_charts_and_a_node_is_chosen_in_all(run, show):
    report = show(run.page)
    page, whole = report.page, report.limits("Estimates", "y")
    page.mouse.move(*report.place("Estimates", 10, 10))
    page.mouse.down()
    page.mouse.move(*report.place("Estimates", 25, 10), steps=3)
    page.mouse.up()
    report.wait_for_zoom()
    for title in ("Estimates", "Error", "Error by node", "Timeline", "Channel load"):
        assert report.limits(title) == pytest.approx([10, 25], abs=0.2)
    shown = run.estimates[run.estimates.time_s.between(9, 26)].estimate
    low, high = report.limits("Estimates", "y")
    assert low < 7.5 < high and high - low < 1.2 * np.ptp([*shown, 7.5])
    expect(page.get_by_role("combobox")).to_have_value("")
    page.mouse.dblclick(*report.place("Error by node", 15, 2))
    assert report.limits("Timeline") == [0, 90] and report.limits("Estimates", "y") == whole

    left, top = report.place("Traffic", run.outcome.names.index("東京"), report.limits("Traffic", "y")[1] / 2)
    page.mouse.move(left, top)
    page.mouse.down()
    page.mouse.move(left + 3, top)  # A click that slips is still a click.
    page.mouse.up()
    expect(page.get_by_role("combobox")).to_have_value("東京")
    expect(report.figure("Traffic").locator(".reading")).to_contain_text("node 東京")
    own = run.estimates[run.estimates.node == "東京"].estimate
    assert max(own.max(), 7.5) < report.limits("Estimates", "y")[1] < 1.1 * max(own.max(), 7.5) < 20
    assert f"node 東京 {run.at(1).estimate['東京']:.4g}" in report.read("Estimates", 1, 5.5)

    report.figure("Error").get_by_role("img").focus()
    for key, limits in (("+", [22.5, 67.5]), ("ArrowRight", [33.75, 78.75]), ("Escape", [0, 90])):
        page.keyboard.press(key)
        page.wait_for_function("(limits) => String(runs[0].panels[0].x) === String(limits)", arg=limits)
    expect(page.get_by_role("combobox")).to_have_value("")


def test_on_a_phone_a_finger_zooms_and_paper_gets_its_own_width(run, show):
    report = show(run.page, 390, has_touch=True, is_mobile=True)
    page = report.page
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    touch = page.context.new_cdp_session(page)
    for kind, times_s in (("touchStart", [20]), ("touchMove", [40]), ("touchMove", [60]), ("touchEnd", [])):
        points = [dict(zip("xy", report.place("Estimates", time_s, 10), strict=True)) for time_s in times_s]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    report.wait_for_zoom()
    assert report.limits("Error") == pytest.approx([20, 60], abs=1)
    page.evaluate("addEventListener('beforeprint', () => (window.printed = runs[0].panels[0].plot.width))")
    assert page.pdf().count(b"/Subtype /Image") >= page.locator("canvas").count()
    assert page.evaluate("[printed, runs[0].panels[0].plot.width]") == [680, 358]


def test_the_keyboard_alone_chooses_reads_and_unfolds(run, show):
    report = show(run.page)
    page, reading = report.page, report.figure("Estimates").get_by_role("status")
    for key in ("Tab", "d", "Tab", "Tab", *["Shift+ArrowLeft"] * 16):  # The menu, "Show all", the first chart.
        page.keyboard.press(key)
    expect(reading).to_contain_text("(9 s)")
    assert float(re.search(r"node d (\S+)", reading.inner_text())[1]) == pytest.approx(
        run.at(9).estimate["d"], abs=0.01
    )
    expect(page.locator(".tools")).to_contain_text("with Shift")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(reading).to_be_hidden()
    expect(page.locator("details[open]")).to_contain_text("What each node read")


CUT_OFF = """[...document.querySelectorAll("td, pre, .table, canvas")].filter((part) =>
    !part.matches("td:empty") && (!part.checkVisibility() || part.scrollWidth > part.clientWidth + 1
    || part.getBoundingClientRect().right > document.body.getBoundingClientRect().right + 1)
).map((part) => part.outerHTML.slice(0, 80))"""


def test_no_column_is_lost_on_a_phone_or_on_paper_and_the_quiet_end_is_offered(tmp_path, show):
    names = [f"greenhouse_{side}_bench_{number}_temperature" for side in ("north", "south") for number in range(4)]
    rows = {"node": names * 2, "when": np.repeat(["12:00", "12:05"], 8), "celsius": np.arange(16.0)}
    measurements = {"file": write_csv(tmp_path / "rows.csv", **rows), "time": "when", "value": "celsius", "speed": 60}
    statistics = {"statistics": ["mean", "min", "max", "median", "std"]}
    outcome = Run(tmp_path, duration_s=40, measurements=measurements, algorithm=statistics).outcome
    write_report(tmp_path / "wide.html", [outcome])
    report = show(tmp_path / "wide.html", 360, has_touch=True, is_mobile=True)
    page = report.page
    assert len(set(report.ask("Error by node", "panel.plot.axes[1]._values"))) == 8
    assert 5 < report.limits("Readings")[1] < 10
    page.get_by_label("Show the whole run").tap()
    assert report.limits("Readings") == report.limits("Error") == [0, 40]

    page.evaluate(f"addEventListener('beforeprint', () => (window.lost = {CUT_OFF}))")
    page.pdf()
    assert page.evaluate("lost") == [] and not page.locator("details[open]").count()
    page.locator("summary").evaluate_all("(all) => all.forEach((summary) => summary.click())")
    page.wait_for_function(f"() => !{CUT_OFF}.length")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_sweeps_means_are_drawn_and_read_and_its_page_fits_a_phone_and_paper(tmp_path, show):
    name = "token passing with the learned walk and a long memory"
    runs = {
        (variant, step): each("converged_s", first + step, first + step + 1, first + step + 2, error=error)
        for variant, first, error in ((name, 10, 0), ("plain", 20, 1e-3))
        for step in (1, 2, 3)
    }
    report = show(made_up(tmp_path, runs, ["variant", "algorithm.step"]).report(), 360, is_mobile=True)
    page, title = report.page, "Time to converge against step"
    assert report.colour(title, 2, 13) == "#0072b2"
    assert re.search(r"13.0 ± 2.5\s+plain 23.0 ± 2.5", report.read(title, 2, 18))
    assert "plain, step = 3: +12" in report.read("Differences", 5, 4)
    page.evaluate(f"addEventListener('beforeprint', () => (window.lost = {CUT_OFF}))")
    page.pdf()
    assert page.evaluate("lost") == []
    page.wait_for_function(f"() => !{CUT_OFF}.length")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_runs_with_little_or_nothing_to_show(tmp_path, show):
    fit = {"network": {"nodes": 3}, "measurements": {"weights": [1.0, -0.5]}}
    four = {"measurements": {"values": [1.0, 2.0, 4.0, 9.0]}, "algorithm": RL}
    cut = [f"DELETE FROM {table} WHERE time_s > 0" for table in ("estimates", "frames", "events")]
    outcomes = [
        Run(tmp_path, duration_s=1, measurements={"values": [3.5]}, algorithm=RL).outcome,
        Run(tmp_path, duration_s=4, algorithm={"name": "token-lms", "step": 1.5}, **fit).outcome,
        Run(tmp_path, duration_s=4, algorithm={"name": "token-lms", "step": 0.1}, **fit).outcome,
        changed(Run(tmp_path, duration_s=2, **four), *cut, "DELETE FROM meta WHERE key = 'ended_s'"),
        changed(Run(tmp_path, duration_s=4, **four), "UPDATE estimates SET estimate = 1e200 WHERE time_s > 2"),
        Run(tmp_path, duration_s=300, sleep={"every_s": 60, "awake_s": 4}, measurements=four["measurements"]).outcome,
    ]
    write_report(tmp_path / "all.html", outcomes)
    write_comparison(tmp_path / "both.html", outcomes[1:3])
    for name in ("all.html", "both.html"):
        page = show(tmp_path / name).page
        assert name == "both.html" or not page.locator("article").last.locator("canvas").count()  # It is far away.
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator("canvas").count() == page.get_by_role("img").count() > 1
        assert page.evaluate("""runs.flatMap((run) => run.panels).every((panel) => {
            for (const share of [0, 0.5, 1]) showReading(panel, share * panel.pen.width, share * panel.pen.height);
            return [panel.x, panel.y].every(([low, high]) => low < high && Number.isFinite(high - low))
                && !/NaN|undefined/.test(panel.reading.textContent);
        })""")


def test_the_browser_gets_the_numbers_that_were_described(tmp_path, show):
    rng = np.random.default_rng(0)
    x, wide = np.arange(50.0), 10 ** rng.uniform(-200, 200, (50, 8))
    close = 1e6 + rng.normal(size=(50, 8)) * 10.0 ** rng.integers(-6, 3, (50, 1))
    for values in (wide, close):
        values[rng.random(values.shape) < 0.1] = values[7] = np.nan
    wide[3, :2] = 0, np.inf
    panels = {
        "wide": Panel(Axis(), Axis(limits=(1e-200, 1e200), log=True), [Line(x, wide)]),
        "close": Panel(Axis(), Axis(), [Line(x, close)]),
    }
    report = show(page_of(tmp_path, **{title: Chart([panel], list) for title, panel in panels.items()}))
    got = {title: np.reshape(report.ask(title, "[...panel.layers[0].y]"), (8, 50)).T for title in panels}
    np.testing.assert_allclose(got["wide"], wide, rtol=2**-13)
    spread = np.fmax.reduce(close, axis=1) - np.fmin.reduce(close, axis=1)
    assert np.array_equal(np.isnan(got["close"]), np.isnan(close))
    assert np.nanmax((np.abs(got["close"] - close) - np.spacing(1e6)) / spread[:, None]) <= 2**-21


def test_a_thousand_nodes_make_a_small_page_that_keeps_each_ones_spike(tmp_path, show):
    time_s, names = np.arange(1.0, 701), [f"n{node}" for node in range(1000)]

    def page_with(errors):
        panel = Panel(run_time_axis(0, 700), Axis("Error", (1e-6, 1), log=True), node_lines(time_s, errors, names))
        return page_of(tmp_path, Error=Chart([panel], list))

    noise = 10 ** np.random.default_rng(0).uniform(-6, -3, (700, 1000))  # It does not compress.
    assert page_with(noise).stat().st_size < 700_000
    errors = np.full((700, 1000), 1e-5)
    errors[352, 777] = 0.5
    report = show(page_with(errors))
    report.page.get_by_role("combobox").select_option("n777")
    assert "node n777 (1 point in 7) 0.5" in report.read("Error", 357, 0.5)
