// Puts a chart in each figure of the page, and keeps those of one run in step.

// A page of many runs would fill the memory with canvases, so only the runs near the window are drawn.
const NEAR = "6000px";

const HINTS = {
  pointer: "Drag across a chart to zoom.",
  keys: "+ and − zoom, ← and → pan, and with Shift they read values.",
};

const PAUSE_MS = 150;

// The panels that are out of date and out of view. They are drawn one at a time, so that no zoom waits for them.
const waiting = new Set();
let timer;

function drawWaiting(after_ms) {
  clearTimeout(timer);
  document.body.toggleAttribute("data-drawn", !waiting.size);
  if (!waiting.size) return;
  timer = setTimeout(() => {
    const panels = [...waiting],
      next = panels.find((panel) => panel.isInView) ?? panels[0];
    waiting.delete(next);
    next.draw();
    drawWaiting(0);
  }, after_ms);
}

class Run {
  chosen = null; // A node's name.
  times = null; // The span that the axes of time are zoomed to.
  showsQuiet = false; // Whether they go on past `busy_until`.
  isNear = false;
  panels = [];

  constructor(article, figures, charts) {
    this.article = article;
    figures.forEach((figure, i) => this.addChart(figure, charts[i]));
    const lists = charts
      .flatMap((chart) => chart.panels)
      .flatMap(({ x, y, layers }) => [
        ...[x, y].filter((axis) => axis.of_nodes).map((axis) => axis.names),
        ...layers.map((layer) => layer.nodes ?? layer.names ?? []),
      ]);
    const names = [...new Set(lists.flat())];
    names.sort(new Intl.Collator("en", { numeric: true }).compare);
    this.menu = element("select", {}, new Option("all", ""), ...names.map((name) => new Option(name, name)));
    this.menu.addEventListener("change", () => this.choose(names[this.menu.selectedIndex - 1] ?? null));
    this.reset = element("button", { disabled: true, onclick: () => this.showAll() }, "Show all");
    const hint = element("span", { className: "muted" }, HINTS.pointer);
    article.addEventListener("focusin", ({ target }) => {
      hint.textContent = target.matches(".plot:focus-visible") ? HINTS.keys : HINTS.pointer;
    });
    const tools = element(
      "div",
      { className: "tools" },
      hint,
      names.length ? element("label", {}, "Node ", this.menu) : "",
      this.reset,
    );
    figures[0]?.previousElementSibling.before(tools, this.quietNote());
  }

  /** Says so if the axes of time end early, and offers the rest. */
  quietNote() {
    const axis = this.panels.map(({ axes }) => axes.x).find((axis) => axis.busy_until);
    if (!axis) return "";
    const until = valueText(axis, axis.limits, Math.round(axis.busy_until));
    const box = element("input", { type: "checkbox" });
    box.addEventListener("change", () => ((this.showsQuiet = box.checked), (this.times = null), this.draw()));
    const text = `By ${until} the readings are over, and the estimates at rest. `;
    return element("p", { className: "muted quiet" }, text, element("label", {}, box, " Show the whole run"));
  }

  addChart(figure, chart) {
    const panels = chart.panels.map((panel) => new Panel(panel, chart.height_in, this, figure.ariaLabel));
    if (panels.every((panel) => panel.isMatrix)) for (const panel of panels) panel.zoom = panels[0].zoom;
    const grid = element("div", { className: "panels" }, ...panels.map((panel) => panel.element));
    grid.style.setProperty("--across", Math.min(chart.across, panels.length));
    figure.append(legendOf(chart), grid, chart.note ? element("p", { className: "muted note" }, chart.note) : "");
    this.panels.push(...panels);
  }

  choose(name) {
    this.chosen = name;
    this.menu.value = name ?? "";
    this.draw();
  }

  showAll() {
    this.times = null;
    for (const panel of this.panels) panel.zoom.x = panel.zoom.y = undefined;
    this.choose(null);
  }

  draw() {
    const isPrinting = document.body.classList.contains("printing");
    for (const panel of this.panels) {
      waiting.delete(panel);
      if (isPrinting || panel.isInView) panel.draw();
      else if (this.isNear) waiting.add(panel);
      else panel.erase();
    }
    drawWaiting(PAUSE_MS);
    this.reset.disabled = this.chosen === null && !this.panels.some((panel) => panel.isNarrowed);
  }
}

async function runOf(article) {
  const figures = [...article.querySelectorAll("figure")];
  const charts = await Promise.all(figures.map((figure) => unpackChart(figure.querySelector("script").textContent)));
  return new Run(article, figures, charts);
}

const runs = [];

async function main() {
  runs.push(...(await Promise.all([...document.querySelectorAll("article")].map(runOf))));
  const drawAll = () => runs.forEach((run) => run.draw());
  const watcher = new IntersectionObserver(
    (changes) => {
      for (const { target, isIntersecting } of changes)
        runs.find((run) => run.article === target).isNear = isIntersecting;
      drawAll();
    },
    { root: document, rootMargin: NEAR },
  );
  for (const run of runs) watcher.observe(run.article);
  fitTables();
  addEventListener("toggle", ({ target }) => fitTables(target), true);
  let width = innerWidth; // A phone's height changes as it scrolls.
  addEventListener("resize", () => width !== innerWidth && ((width = innerWidth), fitTables(), drawAll()));
  // No script runs once the paper's width is known, so the page takes a width that fits before it is printed.
  const setPrinting = (isOn) => (document.body.classList.toggle("printing", isOn), fitTables(), drawAll());
  addEventListener("beforeprint", () => {
    const fold = unfoldAll();
    addEventListener("afterprint", () => (fold(), setPrinting(false)), { once: true });
    setPrinting(true);
  });
}

main();
