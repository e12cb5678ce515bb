// The results of the search box, and the work lists in full.

import { find, get, path } from "../api.js";
import { h } from "../dom.js";
import { t, term } from "../language.js";
import { heading, link, pager, processTable, tabs } from "../widgets.js";

export const LISTS = {
  recent: { order: "recent" },
  overdue: { overdue: true, order: "due" },
  next: { overdue: false, order: "due" },
  ours: { waiting: "erp" },
  undelivered: { undelivered: true },
  unacknowledged: { unacknowledged: true },
};
const PAGE = 50;

export async function search(query) {
  const { list = "recent", q, status, after } = query;
  const id = q?.replaceAll(" ", "").toUpperCase() ?? "";
  const [page, place, partner] = await Promise.all([
    get("processes", { ...LISTS[list], q, status, after, limit: PAGE }),
    /^(\w{11}|\w{33})$/.test(id) && find(path`locations/${id}`),
    /^\d{13}$/.test(id) && find(path`partners/${id}`),
  ]);
  const tab = (name) => ({
    text: t(`list.${name}`),
    place: "processes",
    query: { q, status, list: name },
    isCurrent: name === list,
  });
  return [
    heading(q ? t("search.for", q) : [t("processes"), status && `: ${term("status", status)}`]),
    (place || partner) &&
      h(
        "p.matches",
        place && link(path`location/${id}`, `${t("location")} ${id}`),
        partner && link(path`partner/${id}`, `${t("partner")} ${id}`),
      ),
    tabs(t("list.all"), Object.keys(LISTS).map(tab)),
    h("section.card", processTable(page.items, q ? t("search.none") : t("none"))),
    pager("processes", query, page.next),
  ];
}
