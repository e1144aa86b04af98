// What shows a list changing: threads from each pick to the items it lifted, and rows that slide.

import { el, fill } from "./drawing/dom.js";

const THICKEST = 5;

/** Lay threads over the bench, as thick as each reason is strong. Returns how to redraw them. */
export function threads(bench, signal) {
  const canvas = bench.appendChild(el("svg.threads", { "aria-hidden": "true" }));

  function edge(node, side) {
    const [box, frame] = [node.getBoundingClientRect(), canvas.getBoundingClientRect()];
    return [box[side] - frame.left, box.top + box.height / 2 - frame.top];
  }

  function redraw() {
    const tags = new Map([...bench.querySelectorAll(".tag")].map((tag) => [tag.dataset.item, tag]));
    const reasons = [...bench.querySelectorAll(".reason")].filter((r) => tags.has(r.dataset.item));
    const strongest = Math.max(...reasons.map(({ dataset }) => dataset.lift));
    const thread = (reason) => {
      const { item, lift, hue } = reason.dataset;
      const [from, to] = [edge(tags.get(item), "right"), edge(reason.closest("li"), "left")];
      const bend = (from[0] + to[0]) / 2;
      const d = `M${from}C${bend},${from[1]} ${bend},${to[1]} ${to}`;
      return el("path", { d, "data-hue": hue, "stroke-width": 1 + (THICKEST * lift) / strongest });
    };
    fill(canvas, reasons.map(thread));
  }

  const resizes = new ResizeObserver(redraw);
  resizes.observe(bench);
  signal.addEventListener("abort", () => resizes.disconnect());
  return redraw;
}

/** Returns what to call after each new list: old rows slide to their places, and new ones fade in. */
export function slide(list) {
  let places = new Map();
  return () => {
    const rows = [...list.querySelectorAll("li")];
    const before = places;
    places = new Map(rows.map((row) => [row.dataset.item, row.offsetTop]));
    if (matchMedia("(prefers-reduced-motion)").matches) return;
    for (const row of rows) {
      const shift = before.get(row.dataset.item) - row.offsetTop;
      const start = Number.isNaN(shift) ? { opacity: 0 } : { translate: `0 ${shift}px` };
      row.firstChild.animate([{ ...start, offset: 0 }], { duration: 350, easing: "ease-out" });
    }
  };
}
