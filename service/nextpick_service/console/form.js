// Forms made from the service's own schemas, so that a new option needs no change here.

/** @import { Child } from "./drawing/types.js" */
/** @import { Schema, Values } from "./types.js" */

import { button, inBrief, withCode } from "./controls.js";
import { capitalised, el, fill } from "./drawing/dom.js";
import { suggesting } from "./suggestions.js";

/** @typedef {{name: string, label: string, schema: Schema, set: (value: any) => void}} Field */

const PAUSE = 200; // Milliseconds without typing after which a preview follows.
/** @type {Record<string, string>} */
const LABELS = { n: "Length" };
const POSITION = { type: "number", min: 1, required: true };

/**
 * Controls that edit `values` in place. A blank one takes its name out, so the default applies.
 * Spaces around a text are dropped. Changes are told by the `input` event, which bubbles.
 * @type {(schemas: Record<string, Schema>, values: Values) => HTMLElement}
 */
export function form(schemas, values) {
  const entries = Object.entries(schemas).map(([name, schema]) => {
    const label = LABELS[name] ?? capitalised(name);
    /** @type {Field["set"]} */
    const set = (value) => (value === undefined ? delete values[name] : (values[name] = value));
    if (schema.properties) return group(label, schema.properties, (values[name] ??= {}));
    const control = controlFor(schema)({ name, label, schema, set }, values[name]);
    const help = el("span.note", {}, withCode(schema.description ?? ""));
    return el(`div.field.${schema.type}`, {}, el("span.label", {}, label), control, help);
  });
  return el("div.form", {}, entries);
}

/**
 * Fields that are folded away, under a line that says what they hold.
 * @type {(label: string, schemas: Record<string, Schema>, values: Values) => HTMLElement}
 */
function group(label, schemas, values) {
  const gist = el("span.note", {}, inBrief(values));
  const summary = el("summary", {}, el("span", {}, label), " ", gist);
  const oninput = () => fill(gist, inBrief(values));
  return el("details", { oninput }, summary, form(schemas, values));
}

/**
 * Call `follow` whenever typing in a node pauses.
 * @type {(node: HTMLElement, follow: () => void) => void}
 */
export function onPause(node, follow) {
  let timer = 0;
  node.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => node.isConnected && follow(), PAUSE);
  });
}

/** @type {(schema: Schema) => (field: Field, value: any) => Child} */
const controlFor = ({ type, enum: choices }) =>
  choices ? select : ({ boolean: checkbox, array: several, object: positions }[type] ?? single);

/** @type {(field: Field, value?: string | null) => Child} */
function select({ label, schema, set }, value) {
  const chosen = value ?? schema.default ?? "";
  const options = [...(schema.nullable ? [""] : []), ...(schema.enum ?? [])].map((name) =>
    el("option", { value: name, selected: name === chosen }, name || "none"),
  );
  /** @type {(event: {target: HTMLSelectElement}) => void} */
  const oninput = ({ target }) => set(target.value || undefined);
  return el("select", { "aria-label": label, oninput }, options);
}

/** @type {(field: Field, checked?: boolean) => Child} */
function checkbox({ label, set }, checked) {
  /** @type {(event: {target: HTMLInputElement}) => void} */
  const oninput = ({ target }) => set(target.checked || undefined);
  return el("input", { type: "checkbox", "aria-label": label, checked, oninput });
}

/**
 * Where null is allowed and is not the default, blank means null, so the default is written out.
 * @type {(field: Field, value?: string | number | null) => HTMLElement}
 */
function single({ name, label, schema, set }, value) {
  const blank = schema.nullable && schema.default !== undefined ? null : undefined;
  const isText = schema.type === "string";
  /** @type {() => string | number} */
  const read = () => (isText ? input.value.trim() : input.valueAsNumber);
  const input = el("input", {
    "aria-label": label,
    autocomplete: "off",
    value: blank === null && value === undefined ? schema.default : value,
    placeholder: blank === null ? "none" : schema.default,
    ...(!isText && { type: "number", min: schema.minimum, max: schema.maximum }),
    step: schema.type === "number" && "any",
    oninput: () => set(input.value.trim() ? read() : blank),
  });
  return el("div", {}, input, isText && suggesting(name, input));
}

/**
 * A box for each value, and always an empty one at the end.
 * @type {(field: Field, values?: string[]) => Child}
 */
function several({ name, label, set }, values = []) {
  const [node, texts] = [el("div.several", {}), [...values]];
  /** @type {(place: number) => void} */
  function addBox(place) {
    /** @type {Field["set"]} */
    const setOne = (text) => {
      texts[place] = text;
      set(texts.some(Boolean) ? texts.filter(Boolean) : undefined);
      if (place === node.children.length - 1) addBox(place + 1);
    };
    const field = { name, label: `${label} ${place + 1}`, schema: { type: "string" }, set: setOne };
    node.append(single(field, texts[place]));
  }
  for (let place = 0; place <= values.length; place++) addBox(place);
  return node;
}

/**
 * Ids by their position in a list.
 * @type {(field: Field, ids?: Record<string, string>) => Child}
 */
function positions({ name, label, set }, ids = {}) {
  /** @type {{at: HTMLInputElement, id: HTMLInputElement}[]} */
  const pairs = [];
  const node = el("div.several", { oninput: read });

  function read() {
    /** @type {Record<string, string>} */
    const found = {};
    for (const { at, id } of pairs) {
      const item = id.value.trim();
      at.setCustomValidity(item && at.value in found ? "This position is taken." : "");
      if (item) found[at.value] ??= item;
    }
    set(found);
  }

  /** @type {(pair: [position: string | number, id: string]) => HTMLElement} */
  function add([position, value]) {
    const named = `${label} ${pairs.length + 1}`;
    const at = el("input", { "aria-label": `${named}: position`, value: position, ...POSITION });
    const id = el("input", { "aria-label": `${named}: item`, value, placeholder: "Search" });
    pairs.push({ at, id });
    node.append(el("div.pin", {}, at, id, suggesting(name, id)));
    return id;
  }

  Object.entries(ids).forEach(add);
  const next = () => 1 + Math.max(0, ...pairs.map(({ at }) => Number(at.value)));
  return [node, button("Add one", () => add([next(), ""]).focus())];
}
