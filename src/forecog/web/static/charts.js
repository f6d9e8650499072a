// Small SVG charts. A point is [x, y], and a series is { points, kind }, whose kind is its class in the style sheet.

import { svg } from "./dom.js";
import { short } from "./words.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [330, 200, 38, 10, 10, 36];
const FIGURE = "M0-9a3 3 0 1 0 0 6a3 3 0 1 0 0-6zM-5.5 7v-4a5 5 0 0 1 5-5h1a5 5 0 0 1 5 5v4z";

/** The horizon and these columns, from each row that has them all. */
export const points = (rows, ...columns) =>
  rows.map((row) => [row.horizon, ...columns.map((name) => row[name])]).filter((point) => point.every(Number.isFinite));

/**
 * Series against years from the latest visit. The points of `bands` and `whiskers` are [x, low, high].
 * The vertical axis keeps between `floor` and `ceiling`, and is at least `least` long.
 */
export function timeChart({ label, lines, bands, whiskers = [], dots, least, format = short, ...limits }) {
  const { floor = -Infinity, ceiling = Infinity } = limits;
  const drawn = [...lines, ...bands, ...whiskers, ...dots].flatMap((series) => series.points);
  const xs = drawn.map(([x]) => x);
  const ys = drawn.flatMap(([, ...heights]) => heights);
  const [first, last] = [Math.min(0, ...xs), Math.max(...xs)];
  const [bottom, top] = padded(Math.min(...ys), Math.max(...ys), least, floor, ceiling);
  const x = (value) => (LEFT + ((value - first) / (last - first || 1)) * (WIDTH - LEFT - RIGHT)).toFixed(1);
  const y = (value) => (TOP + ((top - value) / (top - bottom)) * (HEIGHT - TOP - BOTTOM)).toFixed(1);
  const path = (line) => line.map((point) => `${x(point[0])},${y(point[1])}`).join(" ");
  const outline = (band) => [...band, ...band.map(([at, , high]) => [at, high]).reverse()];
  const each = (group, draw) => group.map(({ kind, points }) => points.map((point) => draw(kind, ...point)));
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    ticks(bottom, top, 4).map((tick) => [
      svg("line", { class: "grid", x1: LEFT, x2: WIDTH - RIGHT, y1: y(tick), y2: y(tick) }),
      svg("text", { x: LEFT - 7, y: y(tick), dy: 4, "text-anchor": "end" }, format(tick)),
    ]),
    ticks(first, last, 7).map((tick) =>
      svg("text", { x: x(tick), y: HEIGHT - BOTTOM + 16, "text-anchor": "middle" }, short(tick).replace("-", "−")),
    ),
    svg("text", { x: (LEFT + WIDTH - RIGHT) / 2, y: HEIGHT - 4, "text-anchor": "middle" }, "Years from the latest visit"),
    svg("line", { class: "now", x1: x(0), x2: x(0), y1: TOP, y2: HEIGHT - BOTTOM }),
    bands.map(({ kind, points }) => points.length && svg("polygon", { class: kind, points: path(outline(points)) })),
    lines.map(({ kind, points }) => svg("polyline", { class: kind, points: path(points) })),
    each(whiskers, (kind, at, low, high) => svg("path", { class: kind, d: `M${x(at)},${y(low)}V${y(high)}` })),
    each(dots, (kind, at, value) => svg("circle", { class: kind, cx: x(at), cy: y(value), r: 3.6 })),
  );
}

/** A hundred figures, filled in reading order from [kind, how many] pairs. */
export function iconArray(label, counts) {
  const kinds = counts.flatMap(([kind, people]) => Array(people).fill(kind));
  const figure = (_, place) => {
    const [x, y] = [10 + 20 * (place % 10), 11 + 20 * Math.floor(place / 10)];
    return svg("path", { class: kinds[place] ?? "free", d: FIGURE, transform: `translate(${x} ${y})` });
  };
  return svg("svg", { class: "people", viewBox: "0 0 200 200", role: "img", "aria-label": label }, Array.from({ length: 100 }, figure));
}

/** A bar from `from` to `to`, as shares of the width. */
export const bar = (from, to, kind) =>
  svg(
    "svg",
    { class: "bar", viewBox: "0 0 100 10", preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("rect", { class: kind, x: 100 * Math.min(from, to), width: 100 * Math.abs(to - from), height: 10 }),
  );

/** A range at least `least` wide, so that a small change looks small. */
function padded(low, high, least, floor, ceiling) {
  const width = Math.min(Math.max(1.15 * (high - low), least) || 1, ceiling - floor);
  const bottom = Math.max(floor, Math.min((low + high - width) / 2, ceiling - width));
  return [bottom, bottom + width];
}

function ticks(low, high, most) {
  const rough = (high - low || 1) / most;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((each) => each * power).find((each) => each >= 0.8 * rough);
  const [first, last] = [Math.ceil(low / step - 1e-9), Math.floor(high / step + 1e-9)];
  return Array.from({ length: last - first + 1 }, (_, each) => (first + each) * step + 0);
}
