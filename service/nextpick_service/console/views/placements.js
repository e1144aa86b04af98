// Placements: all of them, and one being edited beside its live preview.

/** @import { Child } from "../drawing/types.js" */
/** @import { Call, Placement, Values, View } from "../types.js" */

import { asAdmin, get, put, remove, send } from "../api.js";
import { button, command, inBrief, intro } from "../controls.js";
import { el, empty, fill, note } from "../drawing/dom.js";
import { form, onPause } from "../form.js";
import { writer } from "../region.js";
import { go, link, remember } from "../route.js";
import { fieldsOf, split } from "../schema.js";
import { planner } from "./planner.js";
import { preview } from "./preview.js";

const ALL = asAdmin(get(["placements"]));
const ABOUT = "A placement is a spot in your shop. Changing its list needs no deployment.";

/** @type {View} */
export async function placementsView(visit) {
  const { params } = visit;
  /** @type {{placements: Placement[]}} */
  const { placements } = await send(ALL);
  const placement = placements.find(({ name }) => name === params.get("name"));
  if (!placement) return params.has("new") ? editor(visit, placements) : overview(placements);
  return params.has("experiment")
    ? planner(visit, placement)
    : editor(visit, placements, placement);
}

/** @type {(placements: Placement[]) => Child} */
function overview(placements) {
  const rows = placements.map(({ name, experiment, kind, options }) => {
    const detail = [kind, inBrief({ options })].filter(Boolean).join(" · ");
    const words = el("span.words", {}, el("span.title", {}, name), el("span.detail", {}, detail));
    const badge = experiment && el("span.badge", { title: experiment }, "Experiment running");
    return el("li", {}, el("a.row", { href: link("placements", { name }) }, words, badge));
  });
  const none = empty(
    "No placements yet",
    "Make one for your home page, a product page or the cart.",
  );
  const add = button("New placement", () => go("placements", { new: true }), "primary");
  return [
    el("div.top", {}, intro("Placements", ABOUT), add),
    el("div.card.finder", {}, rows.length ? el("ol.rows", {}, rows) : none),
    command(ALL),
  ];
}

/**
 * An unsaved draft is in the address.
 * @type {(visit: Parameters<View>[0], all: Placement[], saved?: Placement) => Promise<Child>}
 */
async function editor(visit, all, saved) {
  const schemas = await fieldsOf("PUT /placements/{name}");
  const [naming, layoutSchemas] = split(schemas, ["name"]);
  /** @type {Values} */
  const draft = JSON.parse(visit.params.get("draft") ?? JSON.stringify(saved ?? {}));
  if (saved) draft.name = saved.name;
  const layout = () => split(draft, Object.keys(layoutSchemas))[0];
  const request = () => asAdmin(put(["placements", draft.name ?? "NAME"], layout()));
  const { node: shown, show } = await preview(visit, layout());
  const [state, footer] = [el("span.note", { role: "status" }), el("div", {})];
  const { trouble, write } = writer(
    (done) => done && go("placements", done.method === "PUT" ? { name: draft.name } : {}),
  );

  /** The draft that was last submitted. Its refusal stays in view until it changes. */
  let submitted = "";

  /** @type {(event: Event) => unknown} */
  function save(event) {
    event.preventDefault();
    submitted = JSON.stringify(draft);
    if (!draft.name) return fill(state, "Give it a name.");
    const isTaken = !saved && all.some(({ name }) => name === draft.name);
    return isTaken ? fill(state, "Another placement has that name.") : write(request());
  }

  /** @type {(changed: boolean) => void} */
  function describe(changed) {
    if (JSON.stringify(draft) !== submitted) {
      fill(state, changed || !saved ? "Not saved yet" : "Saved, and live");
    }
    fill(footer, command(request()));
  }

  const node = el(
    "form.card",
    { "aria-label": "Placement", onsubmit: save },
    !saved && form(naming, draft),
    form(layoutSchemas, draft),
    el("div.actions", {}, el("button.button.primary", {}, "Save"), state),
    trouble,
    footer,
  );
  onPause(node, () => {
    remember({ draft: JSON.stringify(draft) });
    describe(true);
    show(layout());
  });
  describe(visit.params.has("draft"));
  const back = el("a", { href: link("placements") }, "‹ All placements");
  return [
    el("div.top", {}, intro(saved?.name ?? "New placement", back), saved && actions(saved, write)),
    saved?.experiment && el("p.caution", {}, locked(saved.experiment)),
    el("div.pair.editor", {}, node, shown),
    saved && usage(saved.name),
  ];
}

/** @type {(saved: Placement, write: (request: Call) => void) => Child} */
function actions({ name, experiment }, write) {
  const plan = () => go("placements", { name, experiment: true });
  const drop = () =>
    confirm(`Delete “${name}” and its results? Your shop will get 404 for it.`) &&
    write(asAdmin(remove(["placements", name])));
  return (
    !experiment &&
    el("div.actions", {}, button("Start an experiment", plan), button("Delete", drop))
  );
}

/** @type {(experiment: string) => Child} */
const locked = (experiment) => [
  `The experiment “${experiment}” is running here, so changes can be previewed but not saved. `,
  el("a", { href: link("results") }, "See its results"),
];

/** @type {(name: string) => Child} */
const usage = (name) => [
  note("Your shop asks for the list like this, and sends its list_id with each click."),
  command(get(["placements", name, "items"], { user: "USER", item: "ITEM" })),
];
