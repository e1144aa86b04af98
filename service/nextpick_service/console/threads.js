// What shows a list changing: threads from each pick to the items it lifted, and rows that slide.

import { el, fill } from "./drawing/dom.js";

const THICKEST = 5;

/** @type {(within: Element, selector: string) => HTMLElement[]} */
const all = (within, selector) => Array.from(within.querySelectorAll(selector));

/**
 * Lay threads over the bench, as thick as each reason is strong. Returns how to redraw them.
 * @type {(bench: Element) => () => void}
 */
export function threads(bench) {
  const canvas = bench.appendChild(el("svg.threads", { "aria-hidden": "true" }));

  /** @type {(node: Element, side: "left" | "right") => number[]} */
  function edge(node, side) {
    const [box, frame] = [node.getBoundingClientRect(), canvas.getBoundingClientRect()];
    return [box[side] - frame.left, box.top + box.height / 2 - frame.top];
  }

  function redraw() {
    const tags = new Map(all(bench, ".tag").map((tag) => [tag.dataset.item, tag]));
    const links = all(bench, ".reason").flatMap((reason) => {
      const { item, contribution, hue } = reason.dataset;
      const [tag, row] = [tags.get(item), reason.closest("li")];
      return tag && row ? { tag, row, hue, strength: Number(contribution) } : [];
    });
    const strongest = Math.max(...links.map(({ strength }) => strength));
    const paths = links.map(({ tag, row, hue, strength }) => {
      const [from, to] = [edge(tag, "right"), edge(row, "left")];
      const bend = (from[0] + to[0]) / 2;
      const d = `M${from}C${bend},${from[1]} ${bend},${to[1]} ${to}`;
      const width = 1 + (THICKEST * strength) / strongest;
      return el("path", { d, "data-hue": hue, "stroke-width": width });
    });
    fill(canvas, paths);
  }

  new ResizeObserver(redraw).observe(bench);
  return redraw;
}

/**
 * Returns what to call after each new list: old rows slide to their places, and new ones fade in.
 * @type {(list: Element) => () => void}
 */
export function slide(list) {
  /** @type {Map<string | undefined, number>} */
  let places = new Map();
  return () => {
    const rows = all(list, "li");
    const before = places;
    places = new Map(rows.map((row) => [row.dataset.item, row.offsetTop]));
    if (matchMedia("(prefers-reduced-motion)").matches) return;
    for (const row of rows) {
      const shift = (before.get(row.dataset.item) ?? NaN) - row.offsetTop;
      const start = Number.isNaN(shift) ? { opacity: 0 } : { translate: `0 ${shift}px` };
      row.children[0].animate([{ ...start, offset: 0 }], { duration: 350, easing: "ease-out" });
    }
  };
}
