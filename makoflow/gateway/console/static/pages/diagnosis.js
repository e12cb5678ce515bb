// The one sentence on what a process is waiting for, and why it is stuck.

import { either, t, term } from "../language.js";
import { deadline } from "../time.js";

/** `queue` is the one to its partner, if that is held up. */
export function diagnose(process, queue, letters) {
  const sent = process.timeline.flatMap((each) => each.sent).length;
  const delivered = process.timeline.filter((each) => each.event === "delivered").length;
  const heldBy = sent > delivered && queue?.state !== "sending" ? queue : null;
  const obstacle = whyStuck(process, heldBy, letters);
  const start = waitsFor(process, obstacle);
  const hasFailed = process.overdue_since || process.status === "failed";
  return {
    sentence: obstacle ? t("but", start, obstacle) : `${start}.`,
    tone: obstacle || hasFailed ? "bad" : process.waiting ? "busy" : "good",
    heldBy,
    isUndelivered: process.undelivered || Boolean(heldBy),
  };
}

const last = (process, ...events) => process.timeline.findLast((each) => events.includes(each.event));

function waitsFor(process, obstacle) {
  const { waiting, partner, due, overdue_since: missed } = process;
  if (!waiting) {
    if (process.status === "closed_by_hand") {
      const { author, data } = last(process, "closed");
      return t("ended.closed", author, data.reason);
    }
    const reason = process.status === "failed" && last(process, "failed", "refused")?.data.reason;
    if (reason) return t("ended.failed", reason);
    return t(obstacle ? "ended.ours" : "ended", term("status", process.status));
  }
  const choices = either(waiting.expects.map((each) => (waiting.on === "erp" ? term("call", each) : each)));
  const what = t(`waiting.${waiting.on}`, partner) + (choices && ` (${choices})`);
  if (missed) return t(waiting.reminder ? "waiting.reminded" : "waiting.missed", what, deadline(missed));
  return due && !waiting.reminder ? t("waiting.until", what, deadline(due)) : what;
}

function whyStuck(process, queue, letters) {
  // The letter of a refused bundle names only its first process, so the timeline is asked.
  const report = last(process, "undeliverable", "delivery_at_risk");
  if (queue?.state === "paused") return t("stuck.paused");
  if (queue?.state === "no-endpoint") return t("stuck.no-endpoint");
  if (queue) return t("stuck.failing", queue.cause);
  if (process.undelivered && report?.event === "undeliverable") {
    return t("stuck.refused", report.data.message, report.data.reason);
  }
  if (letters.length) return t("stuck.letter", letters[0].code);
  if (process.undelivered) return t("stuck.undelivered");
  const silence = process.unacknowledged && last(process, "unacknowledged");
  return silence ? t("stuck.unacknowledged", silence.data.awaited, silence.data.message) : null;
}
