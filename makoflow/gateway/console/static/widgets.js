// What several pages show alike.

import { path, withQuery } from "./api.js";
import { h } from "./dom.js";
import { t, term, workflowName } from "./language.js";
import { deadline, minute, relative, secondsUntil } from "./time.js";

const SOON_SECONDS = 4 * 3600;
const TONES = new Map(
  Object.entries({
    good: "accepted confirmed executed resolved agreed settled active",
    bad: "overdue failed execution_failed failing no-endpoint",
    warn: "rejected refused disputed expired paused",
    busy: "requested received owed sending ordered offered asked",
  }).flatMap(([tone, names]) => names.split(" ").map((name) => [name, tone])),
);

export const link = (place, text, query) => h("a", { href: withQuery(`#/${place}`, query) }, text);
export const processLink = (id, text) => link(path`process/${id}`, text);
export const partnerLink = (id) => id && link(path`partner/${id}`, id);
export const locationLink = (id) => id && link(path`location/${id}`, id);

export const button = (label, onclick, kind = "") =>
  h("button", { type: "button", class: kind, "data-key": label, onclick }, label);

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const statusBadge = (name, kind = "status") => badge(term(kind, name), TONES.get(name));
export const aside = (...text) => h("small", text);
export const empty = (text) => h("p.empty", text);
export const actions = (...buttons) => h("div.actions", buttons);
export const heading = (title, ...rest) => h("div.heading", h("h1", title), rest);

export const card = (title, content, ...extras) =>
  h("section.card", { "data-key": title, "aria-label": title }, h("header", h("h2", title), extras), content);

/** Pairs of label and value. Those without a value are left out. */
export const facts = (...pairs) =>
  h(
    "dl.facts",
    pairs
      .filter(([, value]) => value || value === 0)
      .map(([label, value]) => [h("dt", label), h("dd", value)]),
  );

/** `columns` are pairs of a heading and what makes an item's cell. */
export function table(items, columns, { key = (item) => item.id, none = t("none") } = {}) {
  if (!items.length) return empty(none);
  const row = (item) =>
    h(
      "tr",
      { "data-key": key(item) },
      columns.map(([, cell]) => h("td", cell(item))),
    );
  const head = h(
    "tr",
    columns.map(([title]) => h("th", { scope: "col" }, title)),
  );
  return h("div.scrolls", h("table", h("thead", head), h("tbody", items.map(row))));
}

/** The links of a list that goes by cursor. */
export const pager = (place, query, next) =>
  (next || query.after) &&
  h(
    "nav.pager",
    { "aria-label": t("page.all") },
    query.after && link(place, t("page.first"), { ...query, after: null }),
    next && link(place, t("page.next"), { ...query, after: next }),
  );

export const when = (time, tone = "", exact = minute) => [
  h("time", { datetime: time, class: tone }, relative(time)),
  aside(exact(time)),
];

export function frist({ due, overdue_since: missed }) {
  if (missed) return when(missed, "bad", deadline);
  return due && when(due, secondsUntil(due) < SOON_SECONDS ? "warn" : "", deadline);
}

export const tabs = (label, items) =>
  h(
    "nav.tabs",
    { "aria-label": label },
    items.map(({ text, place, query, isCurrent }) =>
      h("a", { href: withQuery(`#/${place}`, query), "aria-current": isCurrent && "page" }, text),
    ),
  );

export const state = (process) =>
  h(
    "span.badges",
    statusBadge(process.status),
    process.undelivered && badge(t("undelivered"), "bad"),
    process.unacknowledged && badge(t("unacknowledged"), "warn"),
  );

export const processTable = (items, none) =>
  h(
    "div.processes",
    table(
      items,
      [
        [t("process"), (each) => [processLink(each.id, workflowName(each.workflow)), aside(each.reference)]],
        [t("location"), (each) => each.location],
        [t("partner"), (each) => each.partner],
        [t("status"), state],
        [t("waits-for"), (each) => each.waiting && term("party", each.waiting.on)],
        [t("frist"), frist],
      ],
      { none },
    ),
  );

/** Any JSON value, as nested lists. */
export function fields(value) {
  if (value === null || typeof value !== "object") {
    return typeof value === "boolean" ? t(value ? "yes" : "no") : String(value ?? "");
  }
  const pairs = Object.entries(value).map(([name, each]) => [
    Array.isArray(value) ? `${Number(name) + 1}.` : name,
    fields(each),
  ]);
  return pairs.length ? facts(...pairs) : "";
}

/** An interchange with a line for each segment. Other text stays as it is. */
export function wire(text) {
  const lines = /^UN[AB]/.test(text)
    ? text.replace(/\?.|'(?![\r\n])/gs, (end) => (end === "'" ? "'\n" : end))
    : text;
  return h("pre", { tabindex: 0 }, lines);
}
