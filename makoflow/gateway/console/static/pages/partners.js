// Partners, with their queues, routes and certificates.

import { action, ask } from "../acting.js";
import { find, get, path, post } from "../api.js";
import { h } from "../dom.js";
import { number, t, term } from "../language.js";
import { may } from "../session.js";
import { day, relative, secondsUntil } from "../time.js";
import {
  actions,
  aside,
  badge,
  button,
  card,
  empty,
  fields,
  heading,
  link,
  pager,
  partnerLink,
  processTable,
  statusBadge,
  table,
  when,
} from "../widgets.js";

const EXPIRY_WARNING_SECONDS = 30 * 86400;

const name = ({ announced }) => announced[0]?.partin.unternehmen?.name;
const kind = ({ directory }) => [...(directory?.roles ?? []), directory?.sparte].filter(Boolean).join(", ");

export async function partners(query) {
  const [page, queues] = await Promise.all([get("partners", { after: query.after }), get("queues")]);
  const transports = (each) => [
    ...new Set(each.directory?.routes.map((route) => route.transport.toUpperCase())),
  ];
  const columns = [
    [t("partner"), (each) => [partnerLink(each.mp_id), aside(name(each))]],
    [t("roles"), kind],
    [t("transport"), (each) => transports(each).join(", ")],
    [t("address"), (each) => h("span.wraps", each.directory?.routes[0].url ?? "–")],
    [t("certificates.end"), (each) => expiry(firstEnd(each.directory?.certificates ?? []))],
  ];
  return [
    heading(t("partners")),
    card(t("queues"), queueTable(queues.items)),
    card(t("directory"), table(page.items, columns, { key: (each) => each.mp_id })),
    pager("partners", query, page.next),
  ];
}

/** When the first use runs out of certificates. An old one that has a successor does not count. */
function firstEnd(certificates) {
  const uses = [...Map.groupBy(certificates, (each) => each.use).values()];
  const ends = uses.map((same) => Math.max(...same.map((each) => Date.parse(each.valid_until))));
  return ends.length ? Math.min(...ends) : null;
}

function expiry(end) {
  if (!end) return "–";
  const left = secondsUntil(end);
  const tone = left < 0 ? "bad" : left < EXPIRY_WARNING_SECONDS ? "warn" : "plain";
  return [day(end), " ", badge(left < 0 ? t("certificates.expired") : relative(end), tone)];
}

export async function partner(_, id) {
  // A partner without an entry can still have a queue and processes.
  const [found, queues, recent] = await Promise.all([
    find(path`partners/${id}`),
    get("queues", { partner: id }),
    get("processes", { partner: id, order: "recent", limit: 10 }),
  ]);
  const { routes = [], certificates = [] } = found?.directory ?? {};
  const isPaused = routes.some((each) => each.paused) || queues.items.some((each) => each.state === "paused");
  const pause = () =>
    ask({
      title: t("pause.title", id),
      content: h("p", t("pause.effect")),
      submit: t("pause"),
      kind: "danger",
      run: () => order("pause", id),
    });
  return [
    heading(
      `${t("partner")} ${id}`,
      found && aside([name(found), kind(found)].filter(Boolean).join(" · ")),
      actions(
        may("write") && orderButton("retry", id),
        may("admin") && (isPaused ? orderButton("resume", id) : button(`${t("pause")} …`, pause)),
      ),
    ),
    card(t("queues"), queueTable(queues.items), link("letters", t("letters"), { partner: id })),
    card(t("routes"), routes.length ? routeTable(routes) : empty(t("routes.none"))),
    card(t("certificates"), certificateTable(certificates)),
    found?.announced.length > 0 && card("PARTIN", found.announced.map(announcement)),
    card(
      t("list.recent"),
      processTable(recent.items),
      recent.next && link("processes", t("show-all"), { q: id }),
    ),
  ];
}

const announcement = (each) =>
  h("details.padded", h("summary", t("partner.announced", each.party)), fields(each.partin));

const routeTable = (routes) =>
  table(routes, [
    [t("party"), (each) => each.party],
    [t("transport"), (each) => each.transport.toUpperCase()],
    [t("address"), (each) => h("span.wraps", each.url ?? "–")],
    [t("source"), (each) => each.source && term("source", each.source)],
  ]);

const certificateTable = (certificates) =>
  table(certificates, [
    [t("certificates.use"), (each) => term("use", each.use)],
    [t("certificates.holder"), (each) => [h("span.wraps", each.subject), aside(each.serial)]],
    [t("certificates.from"), (each) => day(each.valid_from)],
    [t("certificates.until"), (each) => expiry(each.valid_until)],
  ]);

async function order(verb, id) {
  await post(path`partners/${id}/${verb}`);
  return t(`${verb}.done`, id);
}

const orderButton = (verb, id) => action(t(verb), () => order(verb, id));

function remedy({ state, partner: id }) {
  if (state === "paused") return may("admin") && orderButton("resume", id);
  return state === "failing" && may("write") && orderButton("retry", id);
}

export const queueTable = (queues) =>
  table(
    queues,
    [
      [t("partner"), (each) => [partnerLink(each.partner), aside(t("queue.from", each.party))]],
      [t("status"), (each) => [statusBadge(each.state, "queue"), h("small.wraps", each.cause)]],
      [t("queue.waiting"), (each) => number(each.waiting)],
      [t("queue.oldest"), (each) => when(each.since)],
      [
        t("queue.failures"),
        (each) => [each.failures, each.retry_at && aside(t("queue.next", relative(each.retry_at)))],
      ],
      [h("span.unseen", t("actions")), (each) => actions(remedy(each))],
    ],
    { key: (each) => `${each.party}.${each.partner}`, none: t("queues.none") },
  );
