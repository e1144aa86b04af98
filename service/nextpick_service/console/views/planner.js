// Planning an experiment: each arm starts as the placement, and is edited beside its preview.

/** @import { Child } from "../drawing/types.js" */
/** @import { Placement, Schema, Values, View } from "../types.js" */

import { asAdmin, put } from "../api.js";
import { button, command, inBrief, intro, refill } from "../controls.js";
import { el, fill, note } from "../drawing/dom.js";
import { form, onPause } from "../form.js";
import { writer } from "../region.js";
import { go, link, remember } from "../route.js";
import { fieldsOf, split } from "../schema.js";
import { preview } from "./preview.js";

const ADVICE =
  "Users are split between the arms, and the first is the control. To measure nextpick against " +
  "your own list, or none, give an arm the kind external. Once started, it cannot be changed.";

/** @type {(visit: Parameters<View>[0], placement: Placement) => Promise<Child>} */
export async function planner(visit, placement) {
  const { name, metric, arms: armsSchema } = await fieldsOf("PUT /experiments/{name}");
  const [naming, layoutSchemas] = split(armsSchema.items?.properties ?? {}, ["name", "share"]);
  /** @type {(arm: Values) => Values} */
  const layoutOf = (arm) => split(arm, Object.keys(layoutSchemas))[0];
  /** @type {(name: string) => Values} */
  const newArm = (name) => ({ ...structuredClone(layoutOf(placement)), name, share: 0.5 });
  /** @type {Values & {arms: Values[]}} */
  const draft = JSON.parse(visit.params.get("draft") ?? "null") ?? {
    arms: [newArm("control"), newArm("variant")],
  };
  let open = draft.arms[1];
  const { node: shown, show } = await preview(visit, layoutOf(open));
  const [arms, footer, state] = ["div", "div", "span.note"].map((tag) => el(tag, {}));
  const { trouble, write } = writer((done) => done && go("results"));

  /** @type {(arm: Values) => Values} */
  const changesOf = (arm) => differences(layoutSchemas, placement, arm);

  function request() {
    const plan = draft.arms.map((arm) => ({ name: arm.name, share: arm.share, ...changesOf(arm) }));
    const body = { placement: placement.name, metric: draft.metric, arms: plan };
    return asAdmin(put(["experiments", draft.name ?? "NAME"], body));
  }

  function describe() {
    arms.querySelectorAll(".arm > summary").forEach((summary, n) => {
      const about = inBrief(changesOf(draft.arms[n])) || "as the placement";
      fill(summary, draft.arms[n].name, " ", el("span.note", {}, about));
    });
    fill(footer, command(request()));
  }

  function changed() {
    remember({ draft: JSON.stringify(draft) });
    describe();
    show(layoutOf(open));
  }

  /** @type {(next: Values[]) => void} */
  function setArms(next) {
    next.forEach((arm) => (arm.share = Number((1 / next.length).toFixed(4))));
    [draft.arms, open] = [next, next[next.length - 1]];
    refill(arms, next.map(armForm));
    changed();
  }

  /** @type {(arm: Values) => Child} */
  function armForm(arm) {
    /** @type {(event: ToggleEvent) => unknown} */
    const ontoggle = ({ newState }) => newState === "open" && show(layoutOf((open = arm)));
    const drop = () => setArms(draft.arms.filter((other) => other !== arm));
    return el(
      "details.arm",
      { name: "arm", open: arm === open, ontoggle },
      el("summary", {}),
      form({ ...naming, ...layoutSchemas }, arm),
      draft.arms.length > 2 && button("Remove this arm", drop),
    );
  }

  /** @type {(event: Event) => unknown} */
  function start(event) {
    event.preventDefault();
    return draft.name ? write(request()) : fill(state, "Give it a name.");
  }

  const add = () => setArms([...draft.arms, newArm(`variant ${draft.arms.length}`)]);
  const node = el(
    "form.card",
    { "aria-label": "Experiment", onsubmit: start },
    form({ name, metric }, draft),
    note(ADVICE),
    fill(arms, draft.arms.map(armForm)),
    el(
      "div.actions",
      {},
      el("button.button.primary", {}, "Start"),
      button("Add an arm", add),
      state,
    ),
    trouble,
    footer,
  );
  onPause(node, changed);
  describe();
  const back = el(
    "a",
    { href: link("placements", { name: placement.name }) },
    `‹ ${placement.name}`,
  );
  return [intro("New experiment", back), el("div.pair.editor", {}, node, shown)];
}

/**
 * The fields in which an arm differs. One that was cleared goes back to its default by name.
 * @type {(schemas: Record<string, Schema>, base: Values, arm: Values) => Values}
 */
function differences(schemas, base, arm) {
  const entries = Object.entries(schemas).flatMap(([name, { properties, default: usual }]) => {
    const [was, is] = [base, arm].map((of) =>
      of[name] === undefined ? (usual ?? null) : of[name],
    );
    if (!properties) return JSON.stringify(was) === JSON.stringify(is) ? [] : [[name, is]];
    const inner = differences(properties, was, is);
    return Object.keys(inner).length ? [[name, inner]] : [];
  });
  return Object.fromEntries(entries);
}
