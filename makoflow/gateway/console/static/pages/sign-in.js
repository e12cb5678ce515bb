import { explain } from "../acting.js";
import { get } from "../api.js";
import { h, update } from "../dom.js";
import { t } from "../language.js";
import { setSecret } from "../session.js";
import { aside } from "../widgets.js";

async function onsubmit(event) {
  event.preventDefault();
  const input = event.target.querySelector("input");
  const given = input.value.trim();
  try {
    await get("me", {}, { Authorization: `Bearer ${given}` });
    setSecret(given);
  } catch (problem) {
    input.ariaInvalid = "true";
    input.select();
    const text = problem.status === 401 ? t("sign-in.refused") : explain(problem);
    update(event.target.querySelector(".trouble"), h("p", text));
  }
}

export function signIn(hasLapsed) {
  // Without a name, no submission of the form can put the secret in a URL.
  const input = { type: "password", required: true, autofocus: true, pattern: "\\s*[!-~]+\\s*" };
  return h(
    "form.card.sign-in",
    { onsubmit },
    h("h1", t("sign-in")),
    h("label", t("sign-in.secret"), h("input", { ...input, autocomplete: "current-password" })),
    h("div.trouble", { role: "alert" }, hasLapsed && h("p", t("sign-in.lapsed"))),
    h("button.primary", t("sign-in")),
    aside(t("sign-in.kept")),
  );
}
