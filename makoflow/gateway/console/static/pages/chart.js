// A month by quarter hour, as SVG.

import { svg } from "../dom.js";
import { number } from "../language.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [1200, 300, 64, 22, 274];
const QUARTERS_A_DAY = 96;

/** A round number of which at most four steps reach `span`. */
function stepFor(span) {
  const power = 10 ** Math.floor(Math.log10(span / 4));
  return [1, 2, 2.5, 5, 10].find((factor) => factor * power >= span / 4) * power;
}

/** Each of `lines` has `kwh` and a `kind`, which is its class. Each of `gaps` has a `title`. */
export function chart({ label, beginn, ende, lines, gaps }) {
  const [first, end] = [beginn, ende].map(Date.parse);
  const quarters = (end - first) / 900_000;
  const values = [0, ...lines.flatMap((each) => each.kwh.map(Number))];
  const step = stepFor(Math.max(...values) - Math.min(...values) || 1);
  const low = Math.floor(Math.min(...values) / step);
  const high = Math.max(Math.ceil(Math.max(...values) / step), low + 1);
  const x = (quarter) => LEFT + ((WIDTH - LEFT) * quarter) / quarters;
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * (value / step - low)) / (high - low);
  const at = (time) => x((Date.parse(time) - first) / 900_000);

  const level = (value) => [
    svg("line", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
    lines.length > 0 && svg("text", { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, number(value)),
  ];
  // At noon, where the hour of a clock change makes no difference.
  const dayLabel = (_, index) =>
    svg("text", { x: x((index + 0.5) * QUARTERS_A_DAY), y: HEIGHT - 6, "text-anchor": "middle" }, index + 1);
  const band = (gap) => {
    const box = {
      x: at(gap.beginn),
      width: Math.max(at(gap.ende) - at(gap.beginn), 2),
      y: TOP,
      height: BOTTOM - TOP,
    };
    return svg("rect", box, svg("title", {}, gap.title));
  };
  const curve = ({ kwh, kind }) => {
    const step = (value, index) => {
      if (value === null) return "";
      // The line breaks off at a gap.
      const from = (kwh[index - 1] ?? null) === null ? `M${x(index).toFixed(1)} ` : "V";
      return `${from}${y(value).toFixed(1)}H${x(index + 1).toFixed(1)}`;
    };
    return svg("path", { class: kind, d: kwh.map(step).join("") });
  };

  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    svg("g", { class: "gaps" }, gaps.map(band)),
    lines.length > 0 && svg("text", { x: LEFT - 8, y: 10, "text-anchor": "end" }, "kWh"),
    Array.from({ length: high - low + 1 }, (_, index) => level((low + index) * step)),
    Array.from({ length: Math.round(quarters / QUARTERS_A_DAY) }, dayLabel),
    lines.map(curve),
  );
}
