// The picture of the network. Links lie on a canvas of their own, which is drawn again only when they change.

import { arrange, distance, projection } from "./geometry.js";
import { RAMP, Surface, clamp, colour, errorColour, groupColour, mix, rgb } from "./paint.js";

const FLIGHT_MS = 420; // A real frame takes a millisecond, which nobody could see.
const FADE_MS = 90;
const TRAIL_HOPS = 8;
const LINKS_DRAWN_MAX = 6000;
const LINKS_INK = 0.14;
const LABELS_BESIDE_MAX = 60;
const HALO_RADII = 1.42;
const RIPPLE_RADII = 1.8;
const NO_ESTIMATE = [255, 255, 255];

export class Network {
  selected = null;
  hovered = {}; // A node, or some links.
  knife = null; // A segment that is being dragged.
  #flights = [];
  #linksDrawn = "";
  #linksView = null;
  #drawnMs = 0;
  #toPoint = null;
  #movingFrom = null; // The places that were drawn when the last view came.
  #places = null;
  #linked = []; // The links that there are now.

  constructor(linksCanvas, canvas, setup) {
    this.setup = setup;
    this.below = new Surface(linksCanvas, () => this.#arrange());
    this.surface = new Surface(canvas, () => this.#arrange());
    this.colours = setup.names.map(() => NO_ESTIMATE);
    this.linksOf = setup.names.map(() => []);
    setup.pairs.forEach((pair, link) => pair.forEach((node) => this.linksOf[node].push(link)));
    this.#arrange();
  }

  /** What happened since the last view is spread over the next `overMs`. */
  show(view, overMs) {
    Object.assign(this, { view, overMs, shownMs: performance.now() });
    this.#movingFrom = this.#places ?? view.places;
    this.stopped = new Set(view.stopped);
    this.saturated = new Set(view.saturated);
    this.broken = new Set([...view.cut, ...view.cut_off]);
    this.#flights = this.#flights.filter((flight) => flight.startMs > this.shownMs - FLIGHT_MS);
    const firstS = Math.min(...view.frames.map(([timeS]) => timeS));
    for (const [timeS, sender, receiver, isAlgorithms, lost] of view.frames) {
      const startMs = this.shownMs + (overMs * (timeS - firstS)) / (view.at_s - firstS || 1);
      this.#flights.push({ startMs, sender, receiver, lost, colour: isAlgorithms ? colour.frame : colour.muted });
    }
  }

  segment(link) {
    return this.setup.pairs[link].map((node) => this.points[node]);
  }

  draw(nowMs) {
    if (!this.view) return;
    if (this.view.places) this.#move(nowMs);
    this.#drawLinks();
    this.surface.clear();
    this.#drawGroups();
    this.#drawHighlights();
    const walks = this.#walks(nowMs);
    for (const walk of walks) this.#drawTrail(walk);
    this.#drawFlights(nowMs);
    this.#drawNodes(1 - Math.exp(-(nowMs - this.#drawnMs) / FADE_MS));
    for (const walk of walks) this.#drawToken(walk.at(-1));
    this.#drawBadges(this.view.faulty, "!", 1);
    this.#drawBadges(this.view.unaware, "?", -1);
    this.#drawLabels();
    this.#drawnMs = nowMs;
  }

  #arrange() {
    const { width, height, rem } = this.surface;
    const { labels: names, places, corners } = this.setup;
    // Nodes that move cannot be nudged apart, so they are smaller.
    this.radius = clamp((corners ? 0.13 : 0.21) * Math.sqrt((width * height) / names.length), 3, 1.7 * rem);
    const longest = Math.max(...names.map((name) => name.length));
    this.labelPixels = Math.min(1.05 * this.radius, (2.75 * this.radius) / longest);
    this.labelsFit = this.labelPixels >= (names.length <= LABELS_BESIDE_MAX ? 0.75 : 0.5) * rem;
    const beside = !this.labelsFit && names.length <= LABELS_BESIDE_MAX;
    const margin = 1.7 * this.radius + (beside ? 0.7 : 0.2) * rem;
    this.#toPoint = corners && projection(corners, width, height, margin);
    if (corners) this.points = (this.#places ?? places).map(this.#toPoint);
    else this.points = arrange(places, width, height, margin, 2.7 * this.radius + (beside ? rem : 0));
    this.#linksDrawn = "";
  }

  /** Glide to the places of the last view. */
  #move(nowMs) {
    const share = clamp((nowMs - this.shownMs) / this.overMs, 0, 1);
    const places = this.view.places.map((place, node) => mix(this.#movingFrom[node], place, share));
    if (this.#places?.every((place, node) => distance(place, places[node]) === 0)) return;
    this.#places = places;
    this.points = places.map(this.#toPoint);
    this.#linksDrawn = "";
  }

  #drawLinks() {
    const { view, below } = this;
    const { pairs } = this.setup;
    if (this.#linksDrawn && this.#linksView === view) return;
    if (view.strengths !== this.#linksView?.strengths) {
      this.#linked = [...pairs.keys()].filter((link) => view.strengths[link] !== "0");
    }
    const state = [view.strengths, view.stopped, view.cut, view.cut_off].join(";");
    this.#linksView = view;
    if (state === this.#linksDrawn) return;
    this.#linksDrawn = state;
    below.clear();
    // However dense the network, links cover about the same share of the picture.
    const stride = Math.ceil(this.#linked.length / LINKS_DRAWN_MAX);
    const links = this.#linked.filter((link) => link % stride === 0);
    const length = links.reduce((sum, link) => sum + distance(...this.segment(link)), 0);
    const room = (LINKS_INK * below.width * below.height) / (length || 1);
    const width = clamp(room, 1, Math.min(0.16 * below.rem, 0.14 * this.radius + 0.3));
    const ink = clamp(room / width, 0.035, 1);
    const idle = (link) => pairs[link].some((node) => this.stopped.has(node));
    for (const link of links.filter((link) => !this.broken.has(link))) {
      const alpha = ink * (0.15 + (0.5 * Number(view.strengths[link])) / 9) * (idle(link) ? 0.18 : 1);
      below.segments({ colour: colour.muted, width, alpha }, [this.segment(link)]);
    }
    const shown = new Set([...view.cut, ...view.cut_off.filter((link) => view.strengths[link] !== "0")]);
    const cut = [...shown].filter((link) => !idle(link)).slice(0, LINKS_DRAWN_MAX);
    const bold = Math.min(1, 4 / Math.sqrt(cut.length));
    const look = { colour: colour.off, width: Math.max(1.2, 0.2 * below.rem * bold), alpha: 0.15 + 0.85 * bold };
    below.segments({ ...look, dash: [0.05 * below.rem, 0.3 * below.rem] }, cut.map((link) => this.segment(link)));
  }

  #drawGroups() {
    const { surface, view, radius } = this;
    view.group_of.forEach((group, node) => {
      if (view.groups.length > 1 && group >= 0) surface.disc(this.points[node], HALO_RADII * radius + 1, groupColour(group), 0.6);
    });
  }

  #drawHighlights() {
    const { surface, hovered, view } = this;
    for (const node of new Set([this.selected, hovered.node ?? null])) {
      if (node === null) continue;
      const links = this.linksOf[node].filter((link) => view.strengths[link] !== "0" && !this.broken.has(link));
      const look = { colour: colour.ink, width: (links.length > 20 ? 0.05 : 0.12) * surface.rem, alpha: 0.4 };
      if (!this.stopped.has(node)) surface.segments(look, links.map((link) => this.segment(link)));
      surface.ring(this.points[node], this.radius + 0.25 * surface.rem, { colour: colour.ink, width: 0.16 * surface.rem });
    }
    const links = hovered.links ?? [];
    const heals = !this.knife && links.some((link) => this.broken.has(link));
    const look = { colour: heals ? colour.on : colour.off, width: (links.length > 20 ? 0.08 : 0.25) * surface.rem };
    surface.segments(look, links.map((link) => this.segment(link)));
    if (this.knife) surface.segments({ colour: colour.ink, width: 0.15 * surface.rem }, [this.knife]);
  }

  #drawFlights(nowMs) {
    const { surface, points, radius } = this;
    const inner = this.view.groups.length > 1 ? HALO_RADII : 1; // Ripples would hide a halo's colour.
    for (const flight of this.#flights) {
      const share = (nowMs - flight.startMs) / FLIGHT_MS;
      if (share < 0 || share > 1) continue;
      const from = points[flight.sender];
      if (flight.receiver === null) {
        const alpha = (flight.colour === colour.frame ? 0.55 : 0.3) * (1 - share);
        surface.ring(from, radius * (inner + (RIPPLE_RADII - inner) * share), { colour: flight.colour, width: 0.1 * radius + 0.5, alpha });
      } else {
        const place = mix(from, points[flight.receiver], flight.lost ? 0.6 * share : share);
        surface.disc(place, 0.16 * radius + 1.5, flight.colour, flight.lost ? 1 - share : 0.85);
      }
    }
  }

  #drawNodes(fade) {
    const { surface, radius, view } = this;
    this.points.forEach((point, node) => {
      const misfit = view.misfit[node];
      if (this.stopped.has(node)) {
        this.colours[node] = NO_ESTIMATE;
        surface.disc(point, radius, colour.stopped);
        const arms = [1, -1].map((slope) => [-1, 1].map((end) => {
          return [point[0] + 0.42 * radius * end, point[1] + 0.42 * radius * end * slope];
        }));
        surface.segments({ colour: colour.muted, width: 0.2 * radius }, arms);
        return;
      }
      const known = misfit === null ? NO_ESTIMATE : errorColour(misfit / this.setup.tolerance);
      this.colours[node] = mix(this.colours[node], this.saturated.has(node) ? RAMP.at(-1) : known, fade);
      surface.disc(point, radius, rgb(this.colours[node]));
      surface.ring(point, radius, { colour: colour.ink, width: 0.05 * radius + 0.5, alpha: 0.55 });
    });
  }

  #drawBadges(nodes, sign, side) {
    const { surface, points, radius } = this;
    const size = Math.max(0.45 * radius, 0.3 * surface.rem);
    surface.font(1.6 * size, 700);
    for (const node of nodes) {
      const [x, y] = [points[node][0] + 0.85 * radius * side, points[node][1] - 0.85 * radius];
      surface.disc([x, y], size, colour.ink);
      [surface.pen.fillStyle, surface.pen.textAlign] = [colour.paper, "center"];
      surface.pen.fillText(sign, x, y + 0.1 * size);
    }
  }

  #drawLabels() {
    const { surface, points, radius } = this;
    const { labels: names } = this.setup;
    surface.pen.textAlign = "center";
    surface.font(this.labelPixels, 700);
    const few = names.length <= LABELS_BESIDE_MAX;
    const beside = [];
    names.forEach((name, node) => {
      if (this.labelsFit && !this.stopped.has(node)) {
        const [red, green] = this.colours[node];
        surface.pen.fillStyle = red + 2 * green > 440 ? colour.ink : colour.paper;
        surface.pen.fillText(name, points[node][0], points[node][1] + 0.06 * this.labelPixels, 1.8 * radius);
      } else if (few || [this.selected, this.hovered.node].includes(node) || (this.stopped.has(node) && this.stopped.size < 10)) {
        beside.push(node);
      }
    });
    const pixels = (names.length > 25 && few ? 0.72 : 0.95) * surface.rem;
    surface.font(pixels, 600);
    const { pen } = surface;
    [pen.strokeStyle, pen.lineWidth, pen.fillStyle] = [colour.paper, 0.3 * pixels, colour.ink];
    pen.setLineDash([]);
    for (const node of beside) {
      const text = names[node];
      const half = pen.measureText(text).width / 2;
      const place = [clamp(points[node][0], half, surface.width - half), points[node][1] + radius + 0.8 * pixels];
      pen.strokeText(text, ...place);
      pen.fillText(text, ...place);
    }
  }

  /** For each token, the points that it has just passed, ending where it is drawn now. */
  #walks(nowMs) {
    const { view, points } = this;
    const timeS = view.since_s + (view.at_s - view.since_s) * clamp((nowMs - this.shownMs) / this.overMs, 0, 1);
    return view.walks.flatMap((walk) => {
      const hops = walk.filter(([, node], index) => node !== walk[index - 1]?.[1]);
      const passed = hops.filter(([visitS]) => visitS <= timeS).slice(-TRAIL_HOPS - 1);
      if (!passed.length || this.stopped.has(passed.at(-1)[1])) return [];
      const trail = passed.map(([, node]) => points[node]);
      const arrived = (timeS - passed.at(-1)[0]) / (0.6 * this.setup.period_s);
      const moving = view.at_s > view.since_s;
      if (moving && arrived < 1 && trail.length > 1) trail.push(mix(trail.at(-2), trail.pop(), arrived));
      return [trail];
    });
  }

  #drawTrail(trail) {
    trail.slice(1).forEach((point, index) => {
      const fresh = 1 - (trail.length - 2 - index) / TRAIL_HOPS;
      const look = { colour: colour.token, width: (0.25 * this.radius + 3) * fresh, alpha: 0.15 + 0.7 * fresh };
      this.surface.segments(look, [[trail[index], point]]);
    });
  }

  #drawToken(point) {
    const width = 0.2 * this.radius + 0.15 * this.surface.rem;
    this.surface.ring(point, this.radius + 0.9 * width, { colour: colour.paper, width: width + 4 });
    this.surface.ring(point, this.radius + 0.9 * width, { colour: colour.token, width });
  }
}
