// Doing something, asking first, and saying how it went.

import { h } from "./dom.js";
import { t } from "./language.js";
import { actions, button } from "./widgets.js";

const SHOWN_MILLISECONDS = 8000;

export const explain = (problem) => [problem.message, problem.code && [" ", h("code", problem.code)]];

function announce(content, tone) {
  const note = h(`p.${tone}`, content);
  document.querySelector("#news").replaceChildren(note);
  if (tone !== "bad") setTimeout(() => note.remove(), SHOWN_MILLISECONDS);
}

function done(text) {
  if (!text) return;
  announce(text, "good");
  dispatchEvent(new Event("changed"));
}

/** A button that acts at once. If `run` returns a text, something has changed, and that says what. */
export function action(label, run, kind) {
  return button(label, () => run().then(done, (problem) => announce(explain(problem), "bad")), kind);
}

/**
 * A form in a modal dialog. `run` gets the form and the button that was pressed. The dialog closes once
 * `run` returns a text, and shows what it throws.
 */
export function ask({ title, content, submit, kind = "primary", extra, run }) {
  const trouble = h("div.trouble", { role: "alert", id: "dialog-trouble" });
  const cancel = button(t("cancel"), () => dialog.close());
  const form = h(
    "form",
    { onsubmit },
    h("h2", { id: "dialog-title" }, title),
    h("div.content", content),
    trouble,
    actions(extra, h("button", { class: kind }, submit), cancel),
  );
  const dialog = h("dialog", { "aria-labelledby": "dialog-title", onclose: () => dialog.remove() }, form);

  async function onsubmit(event) {
    event.preventDefault();
    // Disabling the button instead would drop the focus.
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    mark(form, null);
    trouble.replaceChildren();
    try {
      const text = await run(form, event.submitter);
      if (text) dialog.close();
      done(text);
    } catch (problem) {
      if (!dialog.open) announce(explain(problem), "bad");
      trouble.append(h("p", explain(problem)));
      mark(form, problem.field);
    } finally {
      form.ariaBusy = null;
    }
  }

  document.body.append(dialog);
  dialog.showModal();
  // A second Enter must not confirm what cannot be undone.
  if (kind === "danger" && !form.querySelector("[name]")) cancel.focus();
}

/** `field` is a path such as `messlokationen[0].melo`. A control's name lists the heads that it holds. */
function mark(form, field) {
  for (const control of form.querySelectorAll("[name]")) {
    const isWrong = control.name.split(" ").includes(field?.split(/[.[]/)[0]);
    control.ariaInvalid = isWrong ? "true" : null;
    control.ariaDescribedByElements = isWrong ? [form.querySelector(".trouble")] : null;
    if (isWrong) {
      control.closest("details")?.setAttribute("open", "");
      control.focus();
    }
  }
}
