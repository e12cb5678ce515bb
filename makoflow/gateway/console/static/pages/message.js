// One message of a process, readable and raw.

import { action, ask } from "../acting.js";
import { download, get, path } from "../api.js";
import { h } from "../dom.js";
import { capital, number, t } from "../language.js";
import { may } from "../session.js";
import { minute, second } from "../time.js";
import { actions, aside, button, card, empty, facts, heading, processLink, wire } from "../widgets.js";
import { resend } from "./process.js";

export async function message(_, id, sequence) {
  const place = path`processes/${id}/messages/${sequence}`;
  const found = await get(place);
  const isOurs = found.direction === "out";
  const again = () =>
    ask({
      title: t("resend.again"),
      content: h("p", t("resend.effect")),
      submit: t("resend.again"),
      run: () => resend(id, found.sequence),
    });
  return [
    h("p.back", processLink(id, t("message.back"))),
    heading(
      t(isOurs ? "message.out" : "message.in", found.name ?? ""),
      actions(
        action(t("download"), () => download(`${place}/raw`)),
        found.message_id && action(t("message.receipt"), () => download(`${place}/receipt`)),
        isOurs && may("write") && button(`${t("resend.again")} …`, again),
      ),
    ),
    h(
      "div.columns.even",
      h(
        "div",
        found.trees.map((tree) => card(tree.name || t("message.readable"), nodes(tree.segments))),
      ),
      h(
        "div",
        card(
          t("message.transfer"),
          facts(
            [t(isOurs ? "message.receipted" : "message.received"), second(found.at)],
            [t("transport"), found.transport],
            [t("reference"), found.reference],
            ["AS4 MessageId", found.message_id],
            ["Bytes", number(found.size)],
            ["SHA-256", h("code", found.sha256)],
          ),
        ),
        card(t("message.raw"), found.text === null ? empty(t("message.too-large")) : wire(found.text)),
      ),
    ),
  ];
}

// A message never changes, and reading it from Kafka is dear.
message.refreshMilliseconds = 600_000;

const nodes = (segments) => h("ul.tree", segments.map(node));

function node(each) {
  // A group's first segment has the group's name, so that needs no line of its own.
  const [first, ...rest] = each.segments ?? [each];
  const title = h("p", h("code", first.tag), first.name || each.name);
  return h("li", title, facts(...values(first)), rest.length > 0 && nodes(rest));
}

function values(segment) {
  const pairs = Object.entries(segment.values);
  const time =
    segment.name && segment.tag === "DTM" && berlinTime(pairs.find(([key]) => key.endsWith("_2380"))?.[1]);
  return time ? [[t("message.berlin"), time]] : pairs.map(([key, value]) => [label(key), value]);
}

/** The wire has UTC, so a Lieferbeginn on the 1st looks like one on the 31st. */
function berlinTime(value = "") {
  const format303 = /^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)\+00$/;
  const time = format303.test(value) && Date.parse(value.replace(format303, "$1-$2-$3T$4:$5Z"));
  return time && [minute(time), aside(value)];
}

/** `art_der_produkt_leistungsnummer_code_7143` reads "Art der Produkt Leistungsnummer Code". */
const label = (key) =>
  key
    .replace(/(?<!^element)_\d{4}(_\d+)?$/, "")
    .split("_")
    .map((word) =>
      /^(de[mnrs]|die|das|eine[rs]?|oder|und|fuer|von|zu[mr]?)$/.test(word) ? word : capital(word),
    )
    .join(" ");
