// Draws a scene at any moment. Links of one look share one SVG path, so a frame changes few elements.

const QUALITIES = [[0.01, "clean", "under 1% loss"], [0.1, "fair", "under 10%"], [0.3, "poor", "under 30%"], [2, "bad", "30% or more"]];
const LOADS = [[0, "1", "route"], [1e5, "2", "0.1"], [1e6, "3", "1"], [1e7, "4", "10 Mbit/s or more"]];
const [WIDTH, MOST_NAMED, MOST_LISTED, EVENT_SECONDS] = [1000, 40, 10, 4];

function svg(name, attributes = {}, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

export function html(name, className, ...children) {
  const made = Object.assign(document.createElement(name), { className });
  made.append(...children);
  return made;
}

/** The place of the last row that starts at or before the time, or -1. */
function placeAt(rows, time) {
  let [low, high] = [0, rows.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (rows[middle][0] <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

const valueAt = (rows, time) => rows[placeAt(rows, time)]?.[1];
const keyOf = (one, other) => Math.min(one, other) * 65536 + Math.max(one, other);
const endsOf = (key) => [Math.floor(key / 65536), key % 65536];
const rate = (bps) => (bps >= 1e6 ? `${+(bps / 1e6).toPrecision(3)} Mbit/s` : `${+(bps / 1e3).toPrecision(3)} kbit/s`);
const loadOf = (bps) => LOADS.findLast(([least]) => bps >= least)[1];

function positionAt(track, time) {
  const place = Math.max(placeAt(track, time), 0);
  const [[start, x, y], next] = [track[place], track[place + 1]];
  const share = next && time > start ? (time - start) / (next[0] - start) : 0;
  return next ? [x + (next[1] - x) * share, y + (next[2] - y) * share] : [x, y];
}

function shortest(links, [source, to]) {
  const [neighbours, closer] = [new Map(), new Map([[to, to]])];
  for (const [one, other] of [...links].map(endsOf)) {
    for (const [at, next] of [[one, other], [other, one]]) (neighbours.get(at) ?? neighbours.set(at, []).get(at)).push(next);
  }
  for (const at of closer.keys()) for (const next of neighbours.get(at) ?? []) if (!closer.has(next)) closer.set(next, at);
  const route = [source];
  while (closer.has(source) && route.at(-1) !== to) route.push(closer.get(route.at(-1)));
  return route;
}

export class NetworkMap {
  constructor(container) {
    this.picture = svg("svg", { role: "img" });
    [this.list, this.legend, this.event] = [html("ul", "paths"), html("p", "key"), html("p", "event")];
    container.append(html("div", "stage", this.picture, this.event), this.list, this.legend);
  }

  load(scene) {
    const every = scene.tracks.flat();
    const [[left, right], [top, bottom]] = [1, 2].map((axis) =>
      every.reduce(([least, most], point) => [Math.min(least, point[axis]), Math.max(most, point[axis])], [Infinity, -Infinity]));
    const count = scene.roles.length;
    const isNamed = count <= MOST_NAMED;
    const radius = count <= 12 ? 22 : isNamed ? 15 : count <= 120 ? 7 : 4.5;
    // A few nodes need not fill the whole width.
    const widest = Math.min(WIDTH - 4 * radius, 170 * count);
    const scale = Math.min(widest / (right - left || 1e-9), 560 / (bottom - top || 1e-9), 1e6);
    const margins = [(WIDTH - (right - left) * scale) / 2, 2 * radius + 24];
    this.toScreen = ([x, y]) => [(x - left) * scale + margins[0], (y - top) * scale + margins[1]].map((v) => v.toFixed(1));
    this.layers = new Map();
    const layer = (look) => this.layers.set(look, svg("path", { class: look })).get(look);
    this.nodes = scene.roles.map((role) => svg("g", { class: "node" }, svg("title", {}, role), svg("circle", { r: radius }),
      ...(isNamed ? [svg("text", { "font-size": radius * Math.min(0.8, 3 / role.length) }, role)] : [])));
    this.picture.setAttribute("viewBox", `0 0 ${WIDTH} ${(bottom - top) * scale + 2 * margins[1]}`);
    this.picture.setAttribute("aria-label", `A map of ${count} nodes`);
    this.picture.setAttribute("class", `${scene.proof} ${isNamed ? "" : "dense"}`);
    this.picture.replaceChildren(
      ...LOADS.map(([, look]) => layer(`route load-${look}`)), layer("route broken"),
      ...QUALITIES.map(([, look]) => layer(`edge ${look}`)), ...["edge one-way", "edge cut", "edge dead_link", "edge leak"].map(layer),
      ...this.nodes);
    this.isMoving = scene.tracks.some((track) => track.length > 1);
    [this.scene, this.applied, this.up, this.drawn] = [scene, 0, new Set(scene.links.map((ends) => keyOf(...ends))), {}];
    this.cut = new Set();
    this.places = null;
    this.lossCount = null;
  }

  /** Changes only turn links over, so the same steps lead forwards and backwards. */
  followChanges(time) {
    const wanted = placeAt(this.scene.changes, time) + 1;
    const moved = wanted !== this.applied;
    while (this.applied !== wanted) {
      const [, one, other] = this.scene.changes[this.applied < wanted ? this.applied++ : --this.applied];
      const key = keyOf(one, other);
      if (this.up.delete(key)) this.cut.add(key);
      else this.up.add(key) && this.cut.delete(key);
    }
    const lossCount = placeAt(this.scene.losses, time) + 1;
    if (lossCount === this.lossCount) return moved;
    this.lossCount = lossCount;
    this.losses = new Map(this.scene.losses.slice(0, lossCount).map(([, from, to, loss]) => [from * 65536 + to, loss]));
    return true;
  }

  /** `live` has what the nodes report now. Without it, the scene's own samples are shown. */
  show(time, live) {
    const { scene } = this;
    const hasChanged = this.followChanges(time);
    const hasMoved = !this.places || this.isMoving;
    if (hasMoved) {
      this.places = scene.tracks.map((track) => this.toScreen(positionAt(track, time)));
      this.nodes.forEach((node, place) => node.setAttribute("transform", `translate(${this.places[place]})`));
    }
    const line = ([one, other]) => `M${this.places[one]}L${this.places[other]}`;
    const lines = new Map();
    const add = (look, text) => lines.set(look, (lines.get(look) ?? "") + text);
    if (hasMoved || hasChanged) {
      for (const ends of [...this.up].map(endsOf)) {
        const [one, other] = ends;
        const loss = Math.max(...[one * 65536 + other, other * 65536 + one].map((way) => this.losses.get(way) ?? scene.loss));
        add(`edge ${QUALITIES.find(([below]) => loss < below)[1]}`, line(ends));
      }
      if (!this.isMoving) for (const key of this.cut) add("edge cut", line(endsOf(key)));
      for (const ends of scene.one_way) add("edge one-way", line(ends));
      for (const [one, other, kind] of scene.faults) add(`edge ${kind}`, kind === "leak" ? this.arc(one, other) : line([one, other]));
      for (const [look, layer] of this.layers) if (look.startsWith("edge")) layer.setAttribute("d", lines.get(look) ?? "");
    }
    const paths = this.pathsAt(time, live, hasChanged);
    const loads = new Map();
    for (const { route, arrives, bps } of paths) {
      route.slice(1).forEach((next, place) => {
        const [ends, key] = [[route[place], next], keyOf(route[place], next)];
        if (!arrives) add("route broken", line(ends));
        else loads.set(key, live ? this.liveLoad(ends, live) : (loads.get(key) ?? 0) + (bps ?? 0));
      });
    }
    for (const [key, bps] of loads) add(`route load-${loadOf(bps)}`, line(endsOf(key)));
    for (const [look, layer] of this.layers) if (look.startsWith("route")) layer.setAttribute("d", lines.get(look) ?? "");
    const ends = new Set(paths.flatMap(({ path }) => path.ends));
    this.nodes.forEach((node, place) => {
      const look = `node ${ends.has(place) ? "end" : ""} ${live ? `sends-${loadOf(live.rates[place][0])}` : ""}`;
      if (node.getAttribute("class") !== look) node.setAttribute("class", look);
    });
    this.describe(time, paths, Boolean(live));
  }

  /** A leak bends, so as to pass the nodes in between. */
  arc(one, other) {
    const [[x1, y1], [x2, y2]] = [one, other].map((place) => this.places[place].map(Number));
    return `M${x1},${y1}Q${(x1 + x2) / 2 + (y2 - y1) / 4},${(y1 + y2) / 2 - Math.min(Math.abs(x2 - x1) / 3, 100)} ${x2},${y2}`;
  }

  /** Nodes count their bytes in all, so this is the most that the link can have carried. */
  liveLoad(ends, { rates }) {
    const [[sentOne, gotOne], [sentOther, gotOther]] = ends.map((end) => rates[end]);
    return Math.max(Math.min(sentOne, gotOther), Math.min(sentOther, gotOne));
  }

  pathsAt(time, live, hasChanged) {
    const isOn = (path) => (live ? !live.group || live.group.includes(path.measurement) : path.start <= time && time <= path.end);
    return this.scene.paths.flatMap((path, place) => {
      if (hasChanged) delete path.found;
      if (!isOn(path)) return [];
      const route = live?.routes[place] ?? (path.routes ? valueAt(path.routes, time) ?? [] : (path.found ??= shortest(this.up, path.ends)));
      const arrives = route.at(-1) === path.ends[1] && route.slice(1).every((next, hop) => this.up.has(keyOf(route[hop], next)));
      return [{ path, route, arrives, bps: valueAt(path.goodput, time), rtt: valueAt(path.rtt_ms, time) }];
    });
  }

  describe(time, paths, isLive) {
    const recent = this.scene.events.slice(0, placeAt(this.scene.events, time) + 1).slice(-3);
    this.event.textContent = recent.filter(([at]) => time - at < EVENT_SECONDS).map(([, words]) => words).join(" · ");
    const rows = paths.slice(0, MOST_LISTED).map(({ path, route, arrives, bps, rtt }) => [path.label, [
      arrives ? `${route.length - 1} hop${route.length > 2 ? "s" : ""}` : "no route",
      bps != null && rate(bps),
      rtt === null ? "probe lost" : rtt !== undefined && `${+rtt.toPrecision(3)} ms`,
    ].filter(Boolean).join(", ")]);
    this.fill(this.list, rows, ([label, words]) => html("li", "", html("strong", "", label), ` ${words}`));
    const has = (look) => this.layers.get(look).getAttribute("d");
    const hasLoss = this.scene.loss || this.scene.losses.length;
    const hasLoad = isLive || this.scene.paths.some((path) => path.goodput.length);
    const plain = { planned: "planned link", proven: "proven link", broken: "link" }[this.scene.proof];
    this.fill(this.legend, [
      ...(hasLoss ? QUALITIES.map(([, look, words]) => [look, words]) : [["clean", plain]]),
      ...[["cut", "cut"], ["one-way", "one way"], ["dead_link", "dead link"], ["leak", "leak"]].filter(([look]) => has(`edge ${look}`)),
      ...(this.scene.paths.length ? LOADS.slice(0, hasLoad ? 4 : 1).map(([, look, words]) => [`load-${look}`, words]) : []),
      ...(this.scene.paths.length && (this.isMoving || this.scene.changes.length) ? [["broken", "route that breaks off"]] : []),
    ], ([look, words]) => html("span", look, words));
  }

  /** Only if its rows have changed. */
  fill(list, rows, make) {
    const text = JSON.stringify(rows);
    if (this.drawn[list.className] !== text) list.replaceChildren(...rows.map(make));
    this.drawn[list.className] = text;
  }
}
