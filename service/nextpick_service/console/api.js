// Calls to the public API. A request is plain data, so that it can be both sent and shown as curl.

/** @import { Call } from "./types.js" */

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
  }
}

/** @type {(parts: string[], query?: Call["query"]) => Call} */
export const get = (parts, query) => ({ method: "GET", parts, query });
/** @type {(parts: string[], body: object) => Call} */
export const post = (parts, body) => ({ method: "POST", parts, body });
/** @type {(parts: string[], body: object) => Call} */
export const patch = (parts, body) => ({ method: "PATCH", parts, body });
/** @type {(request: Call) => Call} */
export const asAdmin = (request) => ({ ...request, admin: true });

/**
 * Relative to the page, which may be behind a path prefix. Empty, 0 and false are left out.
 * @type {(request: Call) => string}
 */
function address({ parts, query = {} }) {
  const url = new URL(parts.map(encodeURIComponent).join("/"), location.href);
  for (const [name, value] of Object.entries(query)) {
    if (value) url.searchParams.set(name, String(value));
  }
  return url.href;
}

/**
 * The answer's JSON, or its text. Anything but success throws a Refusal.
 * @type {(request: Call) => Promise<any>}
 */
export async function send(request) {
  if (request.parts.some((part) => part === "." || part === "..")) {
    throw new Refusal(422, "A browser cannot put the ids . and .. in a path.");
  }
  const answer = await fetch(address(request), {
    method: request.method,
    headers: headers(request),
    body: JSON.stringify(request.body),
    cache: "no-store",
    signal: AbortSignal.timeout(15_000),
  }).catch(() => {
    throw new Refusal(0, "Check that nextpick is still running.");
  });
  const isJson = answer.headers.get("content-type")?.includes("json");
  const body = await (isJson ? answer.json() : answer.text());
  if (answer.ok) return body;
  const { detail = `The answer had status ${answer.status}.` } = body;
  /** @type {(list: {loc: string[], msg: string}[]) => string} */
  const faults = (list) => list.map(({ loc, msg }) => `${loc.at(-1)}: ${msg}.`).join(" ");
  throw new Refusal(answer.status, Array.isArray(detail) ? faults(detail) : detail);
}

/** @type {(request: Call) => Record<string, string>} */
function headers({ body }) {
  const bytes = String.fromCharCode(...new TextEncoder().encode(key.get() ?? ""));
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
    method === "PATCH" && "-X PATCH",
    quoted(address(request)),
    key.get() && `-H "Authorization: Bearer $NEXTPICK_${admin ? "ADMIN" : "API"}_KEY"`,
    body && `-H 'Content-Type: application/json' -d ${quoted(JSON.stringify(body))}`,
  ];
  return words.filter(Boolean).join(" ");
}
