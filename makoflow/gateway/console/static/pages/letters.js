// Dead letters: seeing them, running them again, and giving them up.

import { action, ask } from "../acting.js";
import { bytes, download, get, path, post, withQuery } from "../api.js";
import { h } from "../dom.js";
import { number, t, term } from "../language.js";
import { may } from "../session.js";
import {
  actions,
  aside,
  button,
  heading,
  link,
  pager,
  partnerLink,
  processLink,
  table,
  when,
  wire,
} from "../widgets.js";

const SHOWN_BYTES = 2 ** 18;

export async function letters(query) {
  const { code, partner, after } = query;
  const page = await get("dead-letters", { code, partner, after });
  const filter = (event) => {
    event.preventDefault();
    location.hash = withQuery("/letters", Object.fromEntries(new FormData(event.target)));
  };
  const codes = new Set(page.items.map((each) => each.code));
  return [
    heading(t("letters"), aside(t("letters.count", number(page.total)))),
    h(
      "form.filter",
      { onsubmit: filter },
      h("label", "Code", h("input", { name: "code", value: code, list: "codes", autocomplete: "off" })),
      h(
        "datalist",
        { id: "codes" },
        [...codes].map((value) => h("option", { value }, term("letter", value))),
      ),
      h("label", t("partner"), h("input", { name: "partner", value: partner, pattern: "[0-9]{13}" })),
      h("button", t("filter")),
      (code || partner) && link("letters", t("show-all")),
    ),
    h("section.card", letterList(page.items)),
    pager("letters", query, page.next),
  ];
}

export function letterList(items, { isBrief = false } = {}) {
  const canPick = may("write") && !isBrief && items.length > 0;
  const boxes = () => [...document.querySelectorAll("tbody [type=checkbox]")];
  const box = (label, attributes) => h("input", { type: "checkbox", "aria-label": label, ...attributes });
  const pickAll = ({ target }) => boxes().forEach((each) => (each.checked = target.checked));
  const forPicked = (name) => async () => {
    const ids = boxes()
      .filter((each) => each.checked)
      .map((each) => each.value);
    if (!ids.length) throw new Error(t("letters.pick-first"));
    confirm(name, ids);
  };
  const columns = [
    canPick && [
      box(t("letters.pick-all"), { onchange: pickAll }),
      (each) => box(t("letters.pick", each.subject), { value: each.id }),
    ],
    !isBrief && [t("time"), (each) => when(each.at)],
    [t("cause"), (each) => [h("strong", term("letter", each.code)), h("small.wraps", each.reason)]],
    !isBrief && [
      t("letters.subject"),
      (each) => [
        partnerLink(each.partner),
        aside(each.process ? processLink(each.process, t("process")) : each.subject),
      ],
    ],
    [
      h("span.unseen", t("actions")),
      (each) =>
        actions(
          action("Bytes", () => show(each)),
          may("write") && ["rerun", "discard"].map((name) => button(t(name), () => confirm(name, [each.id]))),
        ),
    ],
  ];
  return [
    canPick &&
      h("header", actions(["rerun", "discard"].map((name) => action(t(`${name}.picked`), forPicked(name))))),
    table(items, columns.filter(Boolean), { none: t("letters.none") }),
  ];
}

function confirm(name, ids) {
  ask({
    title: ids.length === 1 ? t(`${name}.one`) : t(`${name}.many`, ids.length),
    content: h("p", t(`${name}.effect`)),
    submit: t(name),
    kind: name === "discard" ? "danger" : "primary",
    async run() {
      const { ordered } = await post(`dead-letters/${name}`, { ids });
      for (const box of document.querySelectorAll("main [type=checkbox]")) box.checked = false;
      return t(`${name}.done`, ordered);
    },
  });
}

async function show(letter) {
  const place = path`dead-letters/${letter.id}/raw`;
  const data = await bytes(place);
  const text = new TextDecoder("latin1").decode(await data.slice(0, SHOWN_BYTES).arrayBuffer());
  ask({
    title: term("letter", letter.code),
    content: [
      h("p", letter.reason),
      wire(text.replace(/(?![\t\r\n])\p{Cc}/gu, "·")),
      aside(`${letter.code} · ${letter.id} · `, t("letters.bytes", number(text.length), number(data.size))),
    ],
    submit: t("download"),
    run: () => download(place),
  });
}
