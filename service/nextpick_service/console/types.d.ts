// The shapes of the API's requests and answers, for the type check. Only used fields are listed.

import type { Child, Evaluation, Reading } from "./drawing/types.js";
import type { Params } from "./route.js";

export interface Call {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** The path's segments, not yet encoded. */
  parts: string[];
  query?: Params;
  body?: object;
  admin?: boolean;
}

/** A JSON schema, as schema.js leaves it. */
export interface Schema {
  type: string;
  description?: string;
  default?: any;
  nullable?: boolean;
  enum?: string[];
  minimum?: number;
  maximum?: number;
  items?: Schema;
  properties?: Record<string, Schema>;
}
export type Values = Record<string, any>;
export interface Route {
  name: string;
  method: Call["method"];
  path: string;
  description: string;
  /** Only a list has these. */
  kind?: string;
  subject?: string;
  /** Those of its path, its query and its body. */
  fields: Record<string, Schema>;
}
export interface Kind {
  name: string;
  description: string;
  subject?: string;
  routes: Route[];
}

export interface Item {
  item: string;
  title?: string | null;
  categories?: string[];
  available?: boolean;
  /** An item file's price may be text. */
  price?: number | string;
  image?: string;
}
export interface Reason {
  kind: "history" | "follows" | "rising";
  item: string | null;
  title: string | null;
  contribution: number;
}
export interface Pick {
  item: string;
  score: number;
  reasons?: Reason[];
  placed?: "pin" | "trial" | "fallback";
}
export interface Listing {
  items: Pick[];
  source: string;
  degraded: boolean;
}
export interface PastEvent {
  item: string;
  time: string | null;
  /** As it was sent. A model keeps only the weight. */
  type: string | null;
  weight: number;
  live: boolean;
}

// As in shop/placements/reports.py.

export interface Placement extends Values {
  name: string;
  experiment: string | null;
}
export type Earned = Record<"lists" | "clicks" | "orders" | "revenue", number>;
export interface PlacementReport extends Earned {
  placement: string;
  unpriced: number;
  items: { item: string; title: string | null; revenue: number }[];
  days: (Earned & { day: string })[];
}
export interface Results {
  placements: PlacementReport[];
  note: string;
  simulated: boolean;
}
export type Lift = Record<"mean" | "low" | "high", number | null>;
export interface Arm extends Omit<Earned, "lists"> {
  name: string;
  share: number;
  changes: Values;
  users: number;
  mean: number;
  lift: Lift;
}
export interface Experiment {
  name: string;
  placement: string;
  metric: string;
  status: "running" | "stopped" | "adopted";
  started: string;
  ended: string | null;
  adopted: string | null;
  arms: Arm[];
  winner: string | null;
  skewed: boolean;
  cap: number | null;
  conclusion: string;
  simulated: boolean;
}

// As in shop/training.py.

export interface FirstDay {
  items: number;
  events: number;
  events_wanted: number;
  missing: string[];
  advice: string;
}
export interface Round {
  cause: string;
  started: string;
  ended: string;
  outcome: string;
  reason: string | null;
  version: string | null;
}
export interface TrainingStatus {
  state: "off" | "waiting" | "requested" | "running";
  why_off: string | null;
  every_seconds: number | null;
  next: string | null;
  running: { cause: string; started: string; stage: string; progress: string } | null;
  rounds: Round[];
  problems: Record<string, string>;
  first_day: FirstDay | null;
}
export interface Version extends Record<"events" | "users" | "items" | "seconds", number | null> {
  version: string;
  current: boolean;
  served: boolean;
  problem: string | null;
  created: string | null;
  model: string | null;
  warm_rounds: number | null;
  ndcg: Record<string, Record<string, number>>;
}

export interface Epoch {
  stage: string;
  loss: number;
  validation: number | null;
}
export interface ModelCard {
  model: string;
  version: string;
  created: string;
  users: number;
  synthetic: boolean;
  reading: Reading | Record<never, never>;
  evaluation: Evaluation | null;
  curve: Epoch[];
  seconds: Record<string, number>;
}

/** A view returns its nodes. */
export type View = (visit: { params: URLSearchParams; model: ModelCard }) => Child | Promise<Child>;

export type OnPick = (item: string) => void;
