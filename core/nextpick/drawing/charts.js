// Bars and lines. Labels are HTML and only the lines are SVG, so a chart fits any width.

import { el, rounded } from "./dom.js";

export const HUES = 6; // How many values of data-hue have a colour in theme.css.

/** A bar from zero, on a scale that ends at `top`, with its interval if it has one. */
export function bar({ mean, low, high }, top, format, strong) {
  const share = (value) => Math.max(0, value) / (top || 1);
  const interval =
    high !== undefined && el("span.interval", { "--low": share(low), "--high": share(high) });
  const track = el("span.track", {}, el("span.length", { "--mean": share(mean) }), interval);
  const value = el("span.value", { "--digits": format(top).length }, format(mean));
  return el(strong ? "div.bar.strong" : "div.bar", {}, track, value);
}

/**
 * Lines through `series`, each {name, points: [[x, y]]}. A y of null leaves a gap.
 * `across` is the two ends of the x axis, each [x, label]. `mark` is a point to single out.
 */
export function lines({ title, series, across, fromZero = false, mark, format = rounded }) {
  const values = series.flatMap(({ points }) => points.map(([, y]) => y)).filter(Number.isFinite);
  const levels = ticks(fromZero ? [0, ...values] : values);
  const [[left], [right]] = across;
  const place = ([x, y]) => [
    right === left ? 50 : (100 * (x - left)) / (right - left),
    (100 * (levels.at(-1) - y)) / (levels.at(-1) - levels[0]),
  ];
  const at = (point) => ({ "--x": place(point)[0], "--y": place(point)[1] });
  const paths = series.map(({ points }, n) => trace(points, place, n % HUES));
  const range = [Math.min(...values), Math.max(...values)].map(format).join(" to ");
  const plot = el(
    "div.plot",
    { role: "img", "aria-label": `${title}: ${values.length ? range : "no data"}` },
    levels.map((y) => el("span.level", at([left, y]), el("span", {}, format(y)))),
    el("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, paths),
    mark && el("span.mark", at(mark)),
  );
  const key = ({ name }, n) => name && el("span.key", { "data-hue": n % HUES }, name);
  const axis = el(
    "div.axis",
    {},
    across.map(([, label]) => el("span", {}, label)),
  );
  return el("figure", {}, el("figcaption", {}, title, series.map(key)), plot, axis);
}

/** A line, and a dot at each point, which is a step of no length with round ends. */
function trace(points, place, hue) {
  const has = (n) => Number.isFinite(points[n]?.[1]);
  const steps = (step) => points.map((point, n) => (has(n) ? step(place(point), n) : "")).join("");
  return [
    el("path", { "data-hue": hue, d: steps((at, n) => (has(n - 1) ? `L${at}` : `M${at}`)) }),
    el("path.dots", { "data-hue": hue, d: steps((at) => `M${at}h0`) }),
  ];
}

/** A few round levels that span the values. */
function ticks(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const rough = (high - low || Math.abs(high) || 1) / 3;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 5].find((times) => times * unit >= rough) ?? 10);
  const first = Math.floor(low / step);
  const length = Math.max(2, Math.ceil(high / step) - first + 1);
  return Array.from({ length }, (_, n) => (first + n) * step);
}
