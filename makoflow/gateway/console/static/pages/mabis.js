// A MaBiS month: its Summenzeitreihen, and one of them as a chart with its gaps and versions.

import { get, path } from "../api.js";
import { h } from "../dom.js";
import { number, rule, t, term } from "../language.js";
import { me } from "../session.js";
import { format, minute, second } from "../time.js";
import {
  aside,
  badge,
  card,
  empty,
  heading,
  link,
  locationLink,
  pager,
  statusBadge,
  table,
  tabs,
} from "../widgets.js";
import { chart } from "./chart.js";

const CHARTED_GAPS = 1000;
const LISTED = 50;

const monthName = (month) => format(`${month}-15`, { month: "long", year: "numeric" });
const kwh = (value) => number(value, { minimumFractionDigits: 3 });
const hasGaps = (series) => series.malos !== null && series.kwh === null;

export async function mabis(given) {
  const months = await get("mabis");
  const fits = (each) =>
    [undefined, each.month].includes(given.month) && [undefined, each.party].includes(given.party);
  const { month, party } = months.items.find(fits) ?? given;
  if (!month) return [heading("MaBiS", progress(months)), h("section.card", empty(t("mabis.none")))];
  const query = { ...given, month, party };
  const sums = await get(path`mabis/${month}`, { party, after: query.after });
  // A BIKO has a Zählpunkt once for each partner, and its name means the one with the versions.
  const series = [...Map.groupBy(sums.series, (each) => each.name).values()].map((same) =>
    same.reduce((best, each) => (each.versions.length > best.versions.length ? each : best)),
  );
  const chosen = series.find((each) => each.name === query.series) ?? series[0];
  const tab = (each, text) => ({
    text,
    place: "mabis",
    query: each,
    isCurrent: each.month === month && each.party === party,
  });
  // The other parties with this month, and this party's other months.
  const parties = months.items
    .filter((each) => each.month === month)
    .map((each) => tab(each, `${me.parties[each.party].join(", ")} ${each.party}`));
  const others = months.items
    .filter((each) => each.party === party)
    .map((each) => tab(each, monthName(each.month)));
  const columns = [
    [
      t("mabis.series"),
      (each) => choice(each.name, each === chosen, { ...query, series: each.name, version: null }),
    ],
    [t("mabis.kind"), (each) => each.art],
    [t("partner"), (each) => each.partner],
    ["MaLos", (each) => each.malos !== null && number(each.malos)],
    ["kWh", (each) => (hasGaps(each) ? badge(t("mabis.gaps"), "bad") : each.kwh && kwh(each.kwh))],
    [
      t("mabis.versions"),
      ({ versions }) => [versions.length, " ", versions[0] && statusBadge(versions.at(-1).status)],
    ],
  ];
  const causes = [
    [t("location"), (each) => locationLink(each.location)],
    [t("cause"), (each) => h("span.wraps", each.cause)],
  ];
  return [
    heading(`MaBiS ${monthName(month)}`, progress(sums)),
    h("div.heading", tabs(t("party"), parties), tabs(t("mabis.months"), others)),
    chosen && (await seriesCards(chosen, query)),
    card(t("mabis.all"), table(series, columns, { key: (each) => each.name })),
    pager("mabis", { month, party, after: query.after }, sums.next),
    sums.left_out_total > 0 &&
      card(t("mabis.left-out"), table(sums.left_out.slice(0, LISTED), causes), counted(sums.left_out_total)),
  ];
}

// Summing a month is dear.
mabis.refreshMilliseconds = 30_000;

const progress = ({ progress: { state } }) =>
  badge(term("progress", state), state === "current" ? "good" : "warn");
const choice = (text, isChosen, query) => (isChosen ? h("strong", text) : link("mabis", text, query));
const counted = (total, isMore) =>
  total > LISTED && aside(t("mabis.first", LISTED, number(total) + (isMore ? "+" : "")));

async function seriesCards(series, query) {
  const ask = (what, more) =>
    get(path`mabis/${query.month}/${what}`, { party: query.party, series: series.name, ...more });
  const version = Number(query.version ?? series.versions.length);
  const [now, filed, gaps] = await Promise.all([
    series.malos !== null && ask("values"),
    version > 0 && ask("values", { version }),
    hasGaps(series) ? ask("gaps", { limit: CHARTED_GAPS }) : { items: [] },
  ]);
  if (!now && !filed) return card(series.name, empty(t("mabis.no-values")));
  const lines = [
    { kwh: filed.kwh, kind: "filed", name: t("mabis.version", version) },
    { kwh: now.kwh, kind: "now", name: t("mabis.now") },
  ].filter((each) => each.kwh?.some(Boolean));
  const bands = gaps.items.map((each) => ({ ...each, title: `${each.malo}: ${rule(each.cause)}` }));
  const { beginn, ende } = now || filed;
  const legend = [...lines, bands.length > 0 && { kind: "gap", name: t("mabis.gaps") }].filter(Boolean);
  const numbered = series.versions.map((each, index) => ({ ...each, id: index + 1 }));
  const versionColumns = [
    [
      "Version",
      ({ id, version: stamp }) => [
        choice(t("mabis.version", id), id === version, { ...query, series: series.name, version: id }),
        aside(Date.parse(stamp) ? second(stamp) : stamp),
      ],
    ],
    [t("status"), (each) => [statusBadge(each.status), aside(each.check && term("status", each.check))]],
    ["kWh", (each) => kwh(each.kwh)],
  ];
  const gapColumns = [
    ["MaLo", (each) => [locationLink(each.malo), h("small.wraps", rule(each.cause))]],
    [t("location.from"), (each) => minute(each.beginn)],
    [t("location.until"), (each) => minute(each.ende)],
  ];
  return [
    card(
      [series.art, series.name].filter(Boolean).join(" "),
      [
        chart({ label: t("mabis.chart", series.name), beginn, ende, lines, gaps: bands }),
        hasGaps(series) && empty(t("mabis.no-sum")),
      ],
      h(
        "ul.legend",
        legend.map((each) => h(`li.${each.kind}`, each.name)),
      ),
    ),
    h(
      "div.columns.even",
      h("div", card(t("mabis.versions"), table(numbered, versionColumns))),
      h(
        "div",
        now &&
          card(t("mabis.gaps"), table(bands.slice(0, LISTED), gapColumns), counted(bands.length, gaps.next)),
      ),
    ),
  ];
}
