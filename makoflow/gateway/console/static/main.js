// The frame around the pages, the routes, and keeping the shown page fresh.

import { explain } from "./acting.js";
import { Problem, get, withQuery } from "./api.js";
import { h, update } from "./dom.js";
import { language, switchLanguage, t, term } from "./language.js";
import { letters } from "./pages/letters.js";
import { place } from "./pages/location.js";
import { mabis } from "./pages/mabis.js";
import { message } from "./pages/message.js";
import { overview } from "./pages/overview.js";
import { partner, partners } from "./pages/partners.js";
import { process } from "./pages/process.js";
import { search } from "./pages/search.js";
import { signIn } from "./pages/sign-in.js";
import { identify, me, secret, setSecret } from "./session.js";
import { minute } from "./time.js";
import { aside, button, empty, heading } from "./widgets.js";

// `#/NAME/A/B?QUERY` shows `PAGES[NAME](QUERY, A, B)`.
const PAGES = new Map(
  Object.entries({
    "": overview,
    processes: search,
    process,
    message,
    letters,
    partners,
    partner,
    location: place,
    mabis,
  }),
);
const MENU = {
  "": "overview",
  processes: "processes",
  letters: "letters",
  partners: "partners",
  mabis: "mabis",
};
// A read model follows a change by a moment, so refreshing starts fast and then slows down.
const FIRST_MILLISECONDS = 300;
const USUAL_MILLISECONDS = 5000;

const [header, main, trouble] = ["header", "main", "#trouble"].map((each) => document.querySelector(each));
let [turn, timer, shown, isRefused] = [0, null, null, false];

function route() {
  const [, names, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  const [name, ...parts] = names.split("/");
  return { name, parts, query: Object.fromEntries(new URLSearchParams(query)) };
}

const failure = (text) => [heading(t("error.page")), empty(text)];

async function load({ name, parts, query }) {
  if (!secret()) return signIn(isRefused);
  identify(await get("me"));
  isRefused = false;
  return PAGES.has(name)
    ? PAGES.get(name)(query, ...parts.map(decodeURIComponent))
    : failure(t("error.route"));
}

async function refresh(pause = FIRST_MILLISECONDS) {
  clearTimeout(timer);
  const [own, here] = [++turn, route()];
  const key = `${Boolean(secret())} ${location.hash}`;
  const [content, problem] = await load(here).then(
    (found) => [found],
    (error) => [null, error],
  );
  if (own !== turn) return;
  if (problem?.status === 401) {
    isRefused = true;
    return setSecret(null);
  }
  if (problem && !(problem instanceof Problem)) reportError(problem);
  const isNew = key !== shown;
  drawHeader(here);
  // What was shown stays while the gateway is away.
  const isStale = problem && !isNew && !(problem.status >= 400 && problem.status < 429);
  update(trouble, isStale && h("p", t("error.stale"), " ", explain(problem)));
  if (!isStale) update(main, h("div", { "data-key": key }, content ?? failure(explain(problem))));
  document.title = `${main.querySelector("h1").textContent} · makoflow`;
  shown = key;
  if (isNew) arrive(here);
  if (secret() && !document.hidden) {
    const slow = !problem && PAGES.get(here.name)?.refreshMilliseconds;
    timer = setTimeout(refresh, slow || pause, Math.min(2 * pause, USUAL_MILLISECONDS));
  }
}

function arrive({ query }) {
  document.querySelector("dialog")?.close();
  scrollTo(0, 0);
  const box = header.querySelector("input");
  // Somebody who is already typing the next search is left alone.
  if (box && document.activeElement === box && box.value.trim() !== (query.q ?? "")) return;
  if (box) box.value = query.q ?? "";
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

function onsubmit(event) {
  event.preventDefault();
  location.hash = withQuery("/processes", { q: event.target.elements.q.value.trim() });
}

function drawHeader({ name }) {
  const entry = ([to, label]) => h("a", { href: `#/${to}`, "aria-current": to === name && "page" }, t(label));
  const box = { type: "search", name: "q", maxlength: 200, autocomplete: "off", "aria-keyshortcuts": "/" };
  const skip = (event) => (event.preventDefault(), main.focus());
  const other = { type: "button", lang: language === "de" ? "en" : "de", "data-key": "language" };
  document.documentElement.lang = language;
  update(
    header,
    h("a.skip", { href: "#", onclick: skip }, t("skip")),
    h("span.brand", h("img", { src: "icon.svg", alt: "" }), "makoflow"),
    me && [
      h("nav", Object.entries(MENU).map(entry)),
      h(
        "form",
        { role: "search", onsubmit },
        h("input", { ...box, placeholder: t("search.hint"), "aria-label": t("search") }),
        h("kbd", { "aria-hidden": "true" }, "/"),
      ),
      h("div.caller", `${me.caller.name} · ${term("scope", me.caller.scope)}`, aside(minute(me.now))),
    ],
    h("button.quiet", { ...other, onclick: () => (switchLanguage(), refresh()) }, t("other-language")),
    secret() && button(t("sign-out"), () => setSecret(null), "quiet"),
  );
}

for (const name of ["hashchange", "session", "changed"]) addEventListener(name, () => refresh());
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("keydown", (event) => {
  const box = header.querySelector("input");
  const isTyping = event.target.closest("input:not([type=checkbox]), textarea, select, dialog");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || isTyping || !box) return;
  event.preventDefault();
  box.focus();
  box.select();
});
refresh();
