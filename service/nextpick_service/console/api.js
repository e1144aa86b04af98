// Calls to the public API. A request is plain data, so that it can be both sent and shown as curl.

/** @import { Call } from "./types.js" */

import { assign } from "./route.js";

const KEY = "nextpick-key";

/** The key is kept for this tab only. */
export const key = {
  get: () => sessionStorage.getItem(KEY),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem(KEY, value),
  forget: () => sessionStorage.removeItem(KEY),
};

/** A call that failed. Its status is 0 if there was no answer. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
    /** Whether the same call may work later. */
    this.isOutage = status === 0 || status >= 500;
  }
}

/** @type {(error: unknown) => Refusal} */
export const asRefusal = (error) =>
  error instanceof Refusal ? error : new Refusal(400, String(error));

/** @type {(parts: string[], query?: Call["query"]) => Call} */
export const get = (parts, query) => ({ method: "GET", parts, query });
/** @type {(parts: string[], body: object) => Call} */
export const post = (parts, body) => ({ method: "POST", parts, body });
/** @type {(parts: string[], body: object) => Call} */
export const patch = (parts, body) => ({ method: "PATCH", parts, body });
/** @type {(parts: string[], body: object) => Call} */
export const put = (parts, body) => ({ method: "PUT", parts, body });
/** @type {(parts: string[]) => Call} */
export const remove = (parts) => ({ method: "DELETE", parts });
/** @type {(request: Call) => Call} */
export const asAdmin = (request) => ({ ...request, admin: true });

/**
 * Relative to the page, which may be behind a path prefix.
 * @type {(request: Call) => string}
 */
function address({ parts, query = {} }) {
  const url = new URL(parts.map(encodeURIComponent).join("/"), location.href);
  assign(url.searchParams, query);
  return url.href;
}

/**
 * The answer's JSON, or its text. Anything but success throws a Refusal.
 * @type {(request: Call, secret?: string | null) => Promise<any>}
 */
export async function send(request, secret = key.get()) {
  if (request.parts.some((part) => part === "." || part === "..")) {
    throw new Refusal(422, "A browser cannot put the ids . and .. in a path.");
  }
  const answer = await fetch(address(request), {
    method: request.method,
    headers: headers(request, secret),
    body: JSON.stringify(request.body),
    cache: "no-store",
    signal: AbortSignal.timeout(15_000),
  }).catch(noAnswer);
  const isJson = answer.headers.get("content-type")?.includes("json");
  const body = await (isJson ? answer.json() : answer.text()).catch(noAnswer);
  if (answer.ok) return body;
  const { detail = `The answer had status ${answer.status}.` } = body;
  throw new Refusal(answer.status, Array.isArray(detail) ? detail.map(fault).join(" ") : detail);
}

/** @type {(entry: {loc: (string | number)[], msg: string}) => string} */
function fault({ loc, msg }) {
  const field = loc.slice(1).findLast((part) => typeof part === "string");
  return `${field ? `${field}: ` : ""}${msg.replace(/^Value error, |\.$/g, "")}.`;
}

/** @returns {never} */
function noAnswer() {
  throw new Refusal(0, "Check that nextpick is still running.");
}

/**
 * An id without the spaces that a paste brings, unless it is known with them.
 * @type {(typed: string, isKnown: (id: string) => Promise<unknown>) => Promise<string>}
 */
export async function meantId(typed, isKnown) {
  const bare = typed.replace(/^[\s\p{Cf}]+|[\s\p{Cf}]+$/gu, "") || typed;
  return bare === typed || (await isKnown(typed).catch(() => false)) ? typed : bare;
}

/** @type {(request: Call, secret: string | null) => Record<string, string>} */
function headers({ body }, secret) {
  const bytes = String.fromCharCode(...new TextEncoder().encode(secret ?? ""));
  return {
    ...(body && { "Content-Type": "application/json" }),
    ...(bytes && { Authorization: `Bearer ${bytes}` }),
  };
}

/**
 * The request as a POSIX shell command. It names the key's variable, never the key.
 * @type {(request: Call) => string}
 */
export function curl(request) {
  const { method, body, admin } = request;
  /** @type {(text: string) => string} */
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const words = [
    "curl",
    method !== (body ? "POST" : "GET") && `-X ${method}`,
    quoted(address(request)),
    key.get() && `-H "Authorization: Bearer $NEXTPICK_${admin ? "ADMIN" : "API"}_KEY"`,
    body && `-H 'Content-Type: application/json' -d ${quoted(JSON.stringify(body))}`,
  ];
  return words.filter(Boolean).join(" ");
}
