// Everything that the console asks of /v1.

import { t } from "./language.js";
import { secret } from "./session.js";

const ROOT = new URL("../v1/", import.meta.url);
const OUTCOME_TRIES = 20;
const READ_MILLISECONDS = 30_000;

/** An RFC 9457 problem. Status 0 means that the gateway has said nothing. */
export class Problem extends Error {
  constructor({ detail, status = 0, code = null, field = null }) {
    super(detail);
    Object.assign(this, { status, code, field });
  }
}

/** A template tag that keeps each value within its one segment. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export function withQuery(place, query = {}) {
  const given = new URLSearchParams(
    Object.entries(query).filter(([, value]) => value != null && value !== ""),
  );
  return given.size ? `${place}?${given}` : place;
}

async function request(place, { headers, ...options } = {}) {
  const response = await fetch(ROOT + place, {
    ...options,
    headers: { Authorization: `Bearer ${secret()}`, ...headers },
    cache: "no-store",
  }).catch(() => {
    throw new Problem({ detail: t("error.unreachable") });
  });
  if (response.ok) return response;
  // A proxy's error is no problem document.
  const problem = await response.json().catch(() => null);
  throw new Problem({ detail: `HTTP ${response.status}`, ...problem, status: response.status });
}

export async function get(place, query, headers) {
  const signal = AbortSignal.timeout(READ_MILLISECONDS);
  return (await request(withQuery(place, query), { headers, signal })).json();
}

/** Null if there is no such thing. */
export const find = (place) =>
  get(place).catch((problem) => (problem.status === 404 ? null : Promise.reject(problem)));

export const bytes = async (place) => (await request(place)).blob();

/** A link could not send the bearer header. */
export async function download(place) {
  const response = await request(place);
  const link = document.createElement("a");
  link.download = response.headers.get("Content-Disposition").match(/filename="(.*)"/)[1];
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// Of the calls whose outcome is unknown. Trying one again repeats its key, so it cannot run twice.
const unresolved = new Map();

/** Follows a 202 up to its outcome. */
export async function post(place, fields) {
  const body = JSON.stringify(fields);
  const call = `${place} ${body}`;
  // `randomUUID` is missing where the page has come by plain HTTP.
  const key = unresolved.get(call) ?? `console-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;
  unresolved.set(call, key);
  try {
    const headers = { "Content-Type": "application/json", "Idempotency-Key": key };
    const response = await outcome(await request(place, { method: "POST", headers, body }));
    const result = response.status === 204 ? null : await response.json();
    unresolved.delete(call);
    return result;
  } catch (problem) {
    // Neither a lapsed token nor the rate limit says what has become of the call.
    if (Math.trunc(problem.status / 100) === 4 && ![401, 429].includes(problem.status))
      unresolved.delete(call);
    throw problem;
  }
}

async function outcome(response) {
  for (let tries = 0; response.status === 202 && response.headers.has("Location"); tries++) {
    if (tries === OUTCOME_TRIES) throw new Problem({ detail: t("error.pending") });
    await new Promise((resume) => setTimeout(resume, 1000));
    response = await request(response.headers.get("Location").replace("/v1/", ""));
  }
  return response;
}
