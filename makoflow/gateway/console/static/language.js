// Each text is a pair: German, then English.

import texts from "./texts.json" with { type: "json" };
import vocabulary from "./vocabulary.json" with { type: "json" };

const LANGUAGES = ["de", "en"];
const ABBREVIATION = /^(nb|lf[an]?|[gw]?msb[an]?|uenb|bkv?|biko|esa|eg|btr|lpb|zp|bg|tr|sr|eeg|partin)$/;

export let language =
  [localStorage.getItem("language"), ...navigator.languages.map((each) => each.slice(0, 2))].find((each) =>
    LANGUAGES.includes(each),
  ) ?? "en";

export function switchLanguage() {
  language = language === "de" ? "en" : "de";
  localStorage.setItem("language", language);
}

export const locale = () => (language === "de" ? "de-DE" : "en-GB");

const say = (pair, values) =>
  pair[LANGUAGES.indexOf(language)].replace(/\{(\d)\}/g, (_, index) => values[index]);

export const t = (key, ...values) => say(texts[key], values);

/** A name from the API, such as a status. Workflows bring their own, so an unknown one stays as it is. */
export const term = (kind, name) =>
  Object.hasOwn(vocabulary[kind], name) ? say(vocabulary[kind][name], []) : name;

/** The API words a Frist's rule in English, so the English half of a pair is its pattern. */
export function rule(text) {
  for (const pair of vocabulary.rules) {
    const match = text.match(`^${pair[1].replace(/\{\d\}/g, "(.+)")}$`);
    if (match) return say(pair, match.slice(1).map(rule));
  }
  return text;
}

export const capital = (text) => text.replace(/./, (head) => head.toUpperCase());

export const workflowName = (name) =>
  name
    .split("-")
    .map((word) => (ABBREVIATION.test(word) ? word.toUpperCase() : capital(word)))
    .join(" ");

export const either = (words) => new Intl.ListFormat(locale(), { type: "disjunction" }).format(words);

export const number = (value, options) => new Intl.NumberFormat(locale(), options).format(value);
