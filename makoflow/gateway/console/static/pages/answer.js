// A call to a process, in a form that is made from the catalogue.

import { action, ask } from "../acting.js";
import { Problem, get, path, post, withQuery } from "../api.js";
import { h, update } from "../dom.js";
import { capital, t, term } from "../language.js";
import { aside, wire } from "../widgets.js";

/** One for each call that the process expects, and one for its other calls, such as a Stornierung. */
export function answerButtons(process) {
  const expected = process.waiting?.on === "erp" ? process.waiting.expects : [];
  const open = (call) => async () => {
    const { messages } = await get(path`workflows/${process.workflow}`);
    const calls = call ? [call] : Object.keys(messages).filter((each) => each !== "start");
    const steps = calls.flatMap((each) => messages[each].map((message) => ({ call: each, ...message })));
    if (!steps.length) throw new Error(t("answer.none"));
    answer(process, call ? title(call) : t("answer.other"), steps);
  };
  return [
    expected.map((call, index) => action(`${title(call)} …`, open(call), index ? "" : "primary")),
    action(`${t("answer.other")} …`, open(null)),
  ];
}

const title = (call) => capital(term("call", call));

/** A step is a call with one of the messages that it can send. */
function answer(process, heading, steps) {
  const [inputs, preview] = [h("div.inputs"), h("div", { "aria-live": "polite" })];
  const options = steps.map((each) => h("option", title(each.call), each.pid && ` (${each.pid})`));
  const choice = h("select", { onchange: draw, disabled: steps.length === 1 }, options);
  const tryOut = h("button", t("answer.preview"));
  let controls;

  function draw() {
    controls = controlsOf(steps[choice.selectedIndex]);
    inputs.replaceChildren(...controls.map((each) => each.element));
    update(preview);
  }

  async function run(_, pressed) {
    const place = path`workflows/${process.workflow}/${process.id}/${steps[choice.selectedIndex].call}`;
    update(preview);
    const body = Object.assign({}, ...controls.map((each) => each.read()));
    const { status, messages } = await post(withQuery(place, { dry_run: pressed === tryOut || null }), body);
    if (pressed !== tryOut) return t("answer.done", term("status", status));
    update(preview, h("p", t("answer.previewed", term("status", status))), messages?.map(wire));
    preview.scrollIntoView({ block: "nearest" });
  }

  draw();
  // A preview of what has since been changed would mislead.
  inputs.oninput = () => update(preview);
  // The preview is the form's first button, so Enter in a field sends nothing.
  const content = [h("label", t("message"), choice), inputs, preview];
  ask({ title: heading, content, extra: tryOut, submit: t("answer.send"), run });
}

/** Each has an `element`, and `read` for its part of the body. */
function controlsOf(step) {
  const { pid, ...example } = step.example;
  const declared = new Map(step.fields.map((each) => [each.name, each]));
  const hasCodes = declared.has("code") && Object.keys(step.codes).length > 0;
  const isListed = hasCodes && Object.values(step.codes).every((codes) => codes.length);
  const names = new Set([...Object.keys(example), ...["code", "text"].filter((name) => declared.has(name))]);
  const own = [...names].filter((name) => !(isListed && ["code", "tree"].includes(name)));
  const others = [...declared.keys()].filter((name) => !names.has(name) && !(isListed && name === "tree"));
  return [
    pid && { element: "", read: () => ({ pid }) },
    isListed && codeControl(step, declared),
    ...own.map((name) => control(name, example[name], declared.get(name)?.codes ?? [])),
    others.length > 0 && furtherControl(others),
  ].filter(Boolean);
}

function codeControl({ codes, meanings }, declared) {
  const option = (tree, code) =>
    h(
      "option",
      { value: code },
      code,
      meanings[tree]?.[code] && ` – ${term("meaning", meanings[tree][code])}`,
    );
  const groups = Object.entries(codes).map(([tree, list]) =>
    h(
      "optgroup",
      { label: tree },
      list.map((code) => option(tree, code)),
    ),
  );
  const select = h(
    "select",
    { name: "code tree", required: declared.get("code").required },
    h("option"),
    groups,
  );
  const isAmbiguous = () => Object.values(codes).filter((list) => list.includes(select.value)).length > 1;
  const tree = () =>
    declared.has("tree") && isAmbiguous() ? select.selectedOptions[0].parentNode.label : undefined;
  return {
    element: h("label", "Code", select),
    read: () => ({ code: select.value || undefined, tree: tree() }),
  };
}

/** An example's values are made up, so none is sent as it is. */
function control(name, example, codes) {
  const isNested = example !== null && typeof example === "object";
  const choices = typeof example === "boolean" ? ["true", "false"] : codes;
  const untouched = isNested ? JSON.stringify(example, null, 2) : "";
  let input = h("input", { name, placeholder: example == null ? null : t("answer.such-as", example) });
  if (isNested) input = json(name, untouched);
  else if (choices.length)
    input = h(
      "select",
      { name },
      ["", ...choices].map((each) => h("option", each)),
    );
  else if (/^\d{4}-\d\d-\d\d$/.test(example)) input = h("input", { name, type: "date" });

  function read() {
    if (input.value === untouched || !input.value.trim()) return {};
    const isText = typeof (example ?? "") === "string";
    return { [name]: isText ? input.value.trim() : parse(input) };
  }

  return { element: h("label", capital(name), input, isNested && aside(t("answer.example"))), read };
}

function furtherControl(names) {
  const input = json(names.join(" "), "{}");
  const label = h("label", aside(names.join(", ")), input);
  return {
    element: h("details", h("summary", t("answer.further")), label),
    read: () => (input.value.trim() ? parse(input) : {}),
  };
}

function json(name, text) {
  const rows = Math.min(Math.max(text.split("\n").length, 3), 12);
  return h("textarea.json", { name, rows, spellcheck: "false" }, text);
}

function parse(input) {
  try {
    return JSON.parse(input.value);
  } catch (error) {
    throw new Problem({ detail: t("answer.no-json", error.message), field: input.name.split(" ")[0] });
  }
}
