// Times are Berlin's, and "now" is the gateway's, whatever the browser's zone and clock say.

import { locale, number } from "./language.js";
import { me } from "./session.js";

const DAY = { day: "2-digit", month: "2-digit", year: "numeric" };
const MINUTE = { ...DAY, hour: "2-digit", minute: "2-digit" };
const UNITS = { day: 86400, hour: 3600, minute: 60, second: 1 };

export const format = (time, options) =>
  new Date(time).toLocaleString(locale(), { timeZone: "Europe/Berlin", ...options });

export const day = (time) => format(time, DAY);
export const minute = (time) => format(time, { weekday: "short", ...MINUTE });
export const second = (time) => format(time, { second: "2-digit", ...MINUTE });

/** A Frist that ends at midnight belongs to the day before. */
export function deadline(time) {
  const text = minute(time);
  return text.endsWith("00:00") ? minute(Date.parse(time) - 60_000).replace("23:59", "24:00") : text;
}

export const secondsUntil = (time) => (new Date(time) - new Date(me.now)) / 1000;

/** In the largest unit of which there are two. Rounded towards zero, so that no Frist looks further off. */
function measured(seconds) {
  const unit = Object.keys(UNITS).find((each) => Math.abs(seconds) >= 2 * UNITS[each]) ?? "second";
  return [Math.trunc(seconds / UNITS[unit]), unit];
}

export const relative = (time) =>
  new Intl.RelativeTimeFormat(locale()).format(...measured(secondsUntil(time)));

export function duration(seconds) {
  const [count, unit] = measured(seconds);
  return number(count, { style: "unit", unit });
}
