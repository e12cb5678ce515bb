// One process: where it stands, how it got there, and what a clerk can do about it.

import { action, ask } from "../acting.js";
import { download, get, path, post } from "../api.js";
import { h } from "../dom.js";
import { rule, t, term, workflowName } from "../language.js";
import { may, me } from "../session.js";
import { second } from "../time.js";
import {
  actions,
  aside,
  badge,
  button,
  card,
  facts,
  fields,
  frist,
  heading,
  link,
  locationLink,
  partnerLink,
  processLink,
  state,
  statusBadge,
} from "../widgets.js";
import { answerButtons } from "./answer.js";
import { diagnose } from "./diagnosis.js";
import { letterList } from "./letters.js";
import { queueTable } from "./partners.js";

const TROUBLE = /^(undeliverable|unacknowledged|delivery_.*|refused|failed|.*_(missed|refused))$/;

export async function process(_, id) {
  const found = await get(path`processes/${id}`);
  const [queues, letters] = await Promise.all([get("queues"), get("dead-letters", { process: found.id })]);
  const queue = queues.items.find((each) => each.party === found.party && each.partner === found.partner);
  const { sentence, tone, heldBy, isUndelivered } = diagnose(found, queue, letters.items);
  const isOpen = found.waiting || found.overdue_since || found.unacknowledged || found.undelivered;
  return [
    heading([workflowName(found.workflow), " ", found.location ?? found.reference], state(found)),
    h(
      `section.diagnosis.${tone}`,
      h("p", { "aria-live": "polite" }, sentence),
      actions(
        may("write") && [
          isUndelivered && action(t("resend.now"), () => resend(found.id), "primary"),
          answerButtons(found),
          isOpen && button(t("close"), () => close(found.id)),
        ],
        action(t("evidence"), () => download(path`processes/${found.id}/evidence`)),
      ),
    ),
    h(
      "div.columns",
      h(
        "div",
        heldBy && card(t("queue"), queueTable([heldBy])),
        letters.total > 0 && card(t("letters"), letterList(letters.items, { isBrief: true })),
        card(
          t("timeline"),
          h(
            "ol.timeline",
            found.timeline.map((each) => entry(found, each)),
          ),
        ),
      ),
      h("div", fristCard(found), card(t("process"), about(found))),
    ),
  ];
}

function fristCard(found) {
  const { waiting, due, overdue_since: missed } = found;
  if (!waiting?.rule && !due && !missed) return null;
  return card(
    t("frist"),
    facts(
      [t(missed ? "frist.missed" : "frist.due"), frist(found) || t("frist.not-started")],
      [t("frist.rule"), waiting?.reminder ? t("frist.reminder") : waiting?.rule && rule(waiting.rule)],
      [t("source"), waiting?.source],
    ),
  );
}

const about = (found) =>
  facts(
    [t("location"), locationLink(found.location)],
    [t("partner"), partnerLink(found.partner)],
    [t("party"), [found.party, aside(me.parties[found.party]?.join(", "))]],
    [t("reference"), found.reference],
    [t("workflow"), found.workflow],
  );

function entry(found, each) {
  const { sequence, event, data } = each;
  const message = found.messages.find((carried) => carried.sequence === sequence);
  const [, other] = each.cause.match(/^process (.+)/) ?? [];
  const isNewStatus = each.status !== found.timeline[found.timeline.indexOf(each) - 1]?.status;
  const subject = typeof data.message === "string" ? data.message : (each.received ?? each.sent.join(", "));
  const remark = [data.reason, data.text, data.message?.text].find((text) => typeof text === "string");
  const notes = [
    each.author && t("by", each.author),
    typeof data.message?.code === "string" && `Code ${data.message.code}`,
    event === "acknowledged" && data.by,
    each.sent.length > 0 && subject !== each.sent.join(", ") && t("timeline.sends", each.sent.join(", ")),
  ].filter(Boolean);
  return h(
    `li.${TROUBLE.test(event) ? "bad" : message || each.sent.length || each.author ? "busy" : "plain"}`,
    { "data-key": sequence },
    h("time", { datetime: each.at }, second(each.at)),
    h(
      "div",
      h(
        "p.line",
        h("strong", term("event", event), subject && `: ${subject}`),
        isNewStatus && statusBadge(each.status),
        data.late === true && badge(t("timeline.late"), "bad"),
        notes.length > 0 && aside(notes.join(" · ")),
        message && link(path`message/${found.id}/${sequence}`, t("message.show", message.name ?? "")),
      ),
      remark && h("p.remark", remark),
      h(
        "details",
        h("summary", t("details")),
        facts([t("cause"), other ? processLink(other, other) : each.cause]),
        fields(data),
      ),
    ),
  );
}

/** Without a `sequence`, whatever is undelivered is tried now. */
export async function resend(id, sequence) {
  await post(path`processes/${id}/resend`, { sequence });
  return t("resend.done");
}

function close(id) {
  const reason = h("textarea", { name: "reason", required: true, maxlength: 2000, rows: 3 });
  ask({
    title: t("close.title"),
    content: [h("p", t("close.effect")), h("label", t("reason"), reason)],
    submit: t("close.title"),
    kind: "danger",
    async run() {
      await post(path`processes/${id}/close`, { reason: reason.value });
      return t("close.done");
    },
  });
}
