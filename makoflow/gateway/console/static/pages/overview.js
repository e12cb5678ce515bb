// What is overdue, what is stuck, and what falls due next.

import { get, withQuery } from "../api.js";
import { h } from "../dom.js";
import { number, t, term } from "../language.js";
import { duration } from "../time.js";
import { aside, card, empty, heading, link, processTable, table } from "../widgets.js";
import { queueTable } from "./partners.js";
import { LISTS } from "./search.js";

const COUNTED = 100;
const SHOWN = 6;

const sum = (items, value) => items.reduce((total, each) => total + value(each), 0);
const size = (page) => (page.next ? `${COUNTED}+` : page.items.length);

const tile = (label, count, tone, place) =>
  h(`a.tile.${count ? tone : "plain"}`, { href: `#/${place}` }, h("strong", count), h("span", label));

export async function overview() {
  const list = (name) => get("processes", { ...LISTS[name], limit: COUNTED });
  const [overdue, undelivered, unacknowledged, ours, next, letters, queues, kpis] = await Promise.all([
    ...["overdue", "undelivered", "unacknowledged", "ours", "next"].map(list),
    get("dead-letters", { limit: 1 }),
    get("queues"),
    // The work lists matter more, and do without the figures.
    get("kpis").catch(() => null),
  ]);
  const listTile = (name, page, tone) =>
    tile(t(`list.${name}`), size(page), tone, withQuery("processes", { list: name }));
  const listCard = (name, { items }, none) =>
    (none || items.length > 0) &&
    card(
      t(`list.${name}`),
      processTable(items.slice(0, SHOWN), none),
      items.length > SHOWN && link("processes", t("show-all"), { list: name }),
    );
  const held = queues.items.filter((each) => each.state !== "sending");
  return [
    heading(t("overview")),
    h(
      "div.tiles",
      listTile("overdue", overdue, "bad"),
      listTile("undelivered", undelivered, "bad"),
      listTile("unacknowledged", unacknowledged, "warn"),
      tile(t("letters"), letters.total, "warn", "letters"),
      listTile("ours", ours, "busy"),
    ),
    h(
      "div.columns",
      h(
        "div",
        listCard("overdue", overdue, t("overview.none-overdue")),
        listCard("undelivered", undelivered),
        listCard("unacknowledged", unacknowledged),
        held.length > 0 &&
          card(t("queues.held"), queueTable(held.slice(0, SHOWN)), link("partners", t("show-all"))),
        listCard("next", next, t("overview.none-due")),
      ),
      h("div", figures(kpis)),
    ),
  ];
}

function figures(kpis) {
  if (!kpis?.as_of) return card(t("kpis"), empty(t("kpis.none")));
  const [own, theirs] = ["own", "partner"].map((by) => kpis.answers.filter((each) => each.by === by));
  const count = (answers) => sum(answers, (each) => each.count);
  const seconds = (answers) => sum(answers, (each) => each.count * each.mean_seconds);
  const rows = [
    [t("kpis.answers"), (answers) => number(count(answers))],
    [t("kpis.mean"), (answers) => (count(answers) ? duration(seconds(answers) / count(answers)) : "–")],
    [t("kpis.missed"), (answers) => number(sum(answers, (each) => each.missed))],
  ];
  const columns = [
    ["", ([label]) => label],
    [t("kpis.own"), ([, figure]) => figure(own)],
    [t("partners"), ([, figure]) => figure(theirs)],
  ];
  const statuses = [...Map.groupBy(kpis.processes, (each) => each.status)]
    .map(([status, counts]) => [status, sum(counts, (each) => each.count)])
    .filter(([, total]) => total)
    .sort((one, other) => other[1] - one[1]);
  const bar = ([status, total]) =>
    h(
      "li",
      { "data-key": status },
      link("processes", term("status", status), { status }),
      h("progress", { value: total, max: statuses[0][1], "aria-hidden": "true" }),
      h("span", number(total)),
    );
  return [
    card(t("kpis"), h("div.figures", table(rows, columns)), aside(t("kpis.as-of", duration(kpis.age_seconds)))),
    card(t("kpis.statuses"), statuses.length ? h("ul.bars", statuses.map(bar)) : empty(t("none"))),
  ];
}
