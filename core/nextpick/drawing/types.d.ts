// The shapes of what is drawn, for the type check. Only the fields that are used are listed.

/** What an element may hold. Lists are flattened, and absent values are passed over. */
export type Child = Node | string | number | false | null | undefined | Child[];
export type Format = (value: number) => string;

export type Point = [x: number, y: number | null];
export interface Series {
  name?: string;
  points: Point[];
}
export interface LineChart {
  title: string;
  series: Series[];
  /** Evenly spaced places on the x axis, from one end to the other. */
  across: [x: number, label: Child][];
  fromZero?: boolean;
  /** A point to single out. */
  mark?: Point;
  format?: Format;
}

// As in nextpick_training/evaluation/report.py.

export interface Estimate {
  mean: number;
  low: number;
  high: number;
}
export type Metric = "ndcg" | "recall" | "hit_rate";
export interface Group {
  name: string;
  users: number;
  ndcg: Estimate;
  recall: Estimate;
}
/** Each metric is keyed by list length. */
export interface Result extends Record<Metric, Record<string, Estimate>> {
  model: string;
  baseline: boolean;
  groups: Group[];
  coverage: number;
  popularity_bias: number;
  settings: Record<string, number | string>;
  note: string | null;
}
export interface Task {
  name: string;
  title: string;
  lists: number;
  popularity_bias: number;
  results: Result[];
}
export interface Period {
  first_hour: number;
  last_hour: number;
  ndcg: Record<string, Estimate>;
}
export interface Replayed extends Task {
  unknown_users: number;
  unseen_items: number;
  periods: Period[];
}
export interface Believability {
  model: string;
  fees: number;
  commonest: number;
  stale: number | null;
  stale_days: number | null;
  unproven: number;
  untitled: number | null;
}

export interface Evaluation {
  split: { description: string; past_events: number; future_events: number };
  /** The cards of older bundles have none. */
  replay?: Replayed | null;
  tasks: Task[];
  believability?: Believability[];
  notes: string[];
}

// As in nextpick_training/ingest/report.py.

export interface FileReading {
  name: string;
  rows: number;
  columns: Record<string, { column: string; why: string }>;
  unused_columns: string[];
  rejected: Record<string, number[]>;
}
export interface NotProduct {
  item: string;
  title: string | null;
}
export interface Reading {
  events: number;
  guest_events: number;
  users: number;
  items: number;
  titled_items: number;
  items_without_events: number;
  orders: number;
  first: string | null;
  last: string | null;
  skipped: Record<string, number>;
  /** The cards of older bundles have none. */
  not_products?: NotProduct[];
  files: FileReading[];
  item_file: FileReading | null;
}
