// A MaLo or MeLo, as each own party knows it.

import { find, get, path } from "../api.js";
import { h } from "../dom.js";
import { t } from "../language.js";
import { me } from "../session.js";
import { day } from "../time.js";
import {
  card,
  facts,
  frist,
  heading,
  link,
  locationLink,
  partnerLink,
  processLink,
  processTable,
  table,
} from "../widgets.js";

export async function place(_, id) {
  const [found, page] = await Promise.all([
    find(path`locations/${id}`),
    get("processes", { q: id, order: "recent", limit: 20 }),
  ]);
  return [
    heading(`${t("location")} ${id}`),
    found?.parties.map(known),
    card(t("processes"), processTable(page.items), page.next && link("processes", t("show-all"), { q: id })),
  ];
}

function known({ party, stream, assignments, linked, anmeldungen }) {
  const periods = [
    [t("location.role"), (each) => each.role],
    [t("partner"), (each) => partnerLink(each.mp_id)],
    [t("location.from"), (each) => each.beginn && day(each.beginn)],
    [t("location.until"), (each) => (each.ende ? day(each.ende) : t("location.open"))],
    ["Bilanzkreis", (each) => each.bilanzkreis],
  ];
  const requests = [
    [t("location.anmeldung"), (each) => processLink(each.process, each.mp_id)],
    [t("location.from"), (each) => each.beginn && day(each.beginn)],
    [t("frist"), frist],
  ];
  return card(
    t("location.known", party, me.parties[party]?.join(", ")),
    [
      table(assignments, periods, { none: t("location.unassigned") }),
      anmeldungen.length > 0 && table(anmeldungen, requests, { key: (each) => each.process }),
      linked.length > 0 && facts([t("location.linked"), linked.map((each) => h("div", locationLink(each)))]),
    ],
    processLink(stream, t("timeline")),
  );
}
