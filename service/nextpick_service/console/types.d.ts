// The shapes of the API's requests and answers, for the type check. Only used fields are listed.

import type { Child, Evaluation, Reading } from "./drawing/types.js";
import type { Params } from "./route.js";

export interface Call {
  method: "GET" | "POST" | "PATCH";
  /** The path's segments, not yet encoded. */
  parts: string[];
  query?: Params;
  body?: object;
  admin?: boolean;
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
}
export interface Listing {
  items: Pick[];
  source: "personal" | "similar" | "bought-together" | "trending";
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
export type View = (visit: {
  params: URLSearchParams;
  model: ModelCard;
}) => Child | Promise<Child>;

export type OnPick = (item: string) => void;
