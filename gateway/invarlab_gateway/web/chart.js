// Curves with error bars, as SVG.

import { h, svg } from "./dom.js";
import { short } from "./format.js";

// Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes differ too.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const DASHES = [null, "7 3", "2 3"];
const GREY = "#b4bcc3";
const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [320, 60, 20, 12, 48];

const styleAt = (place) => ({ color: COLOURS[place] ?? GREY, "stroke-dasharray": COLOURS[place] && DASHES[place % 3] });
const text = (x, y, anchor, words, more) => svg("text", { x, y, "text-anchor": anchor, ...more }, words);

/** Round values that span 0 and every error bar. */
function responseTicks(curves) {
  const ends = curves.flatMap(({ mean, sem }) => mean.flatMap((value, at) => [value - sem[at], value + sem[at]]));
  const [low, high] = [Math.min, Math.max].map((extreme) => ends.reduce((a, b) => extreme(a, b), 0));
  const rough = (high - low || 1) / 5;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((each) => each * unit >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) + 1 }, (_, at) => (first + at) * step);
}

function legend(curves) {
  const names = curves.slice(0, COLOURS.length + 1).map((curve) => curve.name);
  if (curves.length > names.length) names[COLOURS.length] = `${curves.length - COLOURS.length} others`;
  const sample = (place) =>
    svg("svg", { width: 30, height: 10, "aria-hidden": "true" },
      svg("line", { x2: 24, y1: 5, y2: 5, stroke: "currentColor", "stroke-width": 2.5, ...styleAt(place) }));
  return h("figcaption.legend", names.map((name, place) => h("span", sample(place), name)));
}

/** Each curve has a `name`, and a `mean` and `sem` for each position. The first ones get colours. */
export function curveChart({ positions, ticks, curves, isJoined, xLabel, yLabel }) {
  const width = Math.min(Math.max(innerWidth - 70, 280), 736);
  const [room, floor, yTicks] = [width - LEFT - RIGHT, HEIGHT - BOTTOM, responseTicks(curves)];
  const share = (value, all) => (all.length > 1 ? (value - all[0]) / (all.at(-1) - all[0]) : 0.5);
  const x = (at) => LEFT + room * (0.06 + 0.88 * share(positions[at], positions));
  const y = (value) => floor - (floor - TOP) * share(value, yTicks);

  function draw({ name, mean, sem }, place) {
    const shift = isJoined ? 0 : (place - (curves.length - 1) / 2) * Math.min(10, 40 / curves.length);
    const points = mean.map((value, at) => `${x(at)},${y(value)}`).join(" ");
    const marks = mean.map((value, at) => [
      svg("line", { class: "error", x1: x(at), x2: x(at), y1: y(value - sem[at]), y2: y(value + sem[at]) }),
      svg("circle", { cx: x(at), cy: y(value), r: isJoined ? 2.5 : 4 },
        svg("title", {}, `${name} at ${ticks[at]}: ${short(value)}`)),
    ]);
    const line = isJoined && svg("polyline", { class: "curve", points, ...styleAt(place) });
    return svg("g", { color: styleAt(place).color, transform: `translate(${shift})` }, line, marks);
  }

  const grid = yTicks.map((value) => [
    svg("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(value), y2: y(value) }),
    text(LEFT - 6, y(value) + 4, "end", short(value)),
  ]);
  const every = Math.ceil((ticks.length * (8 * Math.max(...ticks.map((each) => each.length)) + 16)) / room);
  const middle = Math.floor(ticks.length / 2);
  const frame = { class: "chart", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img" };
  return h("figure",
    svg("svg", { ...frame, "aria-label": `${yLabel} by ${xLabel}` },
      grid,
      ticks.map((words, at) => (at - middle) % every === 0 && text(x(at), floor + 18, "middle", words)),
      text(LEFT + room / 2, HEIGHT - 6, "middle", xLabel),
      text(-floor / 2, 12, "middle", yLabel, { transform: "rotate(-90)" }),
      curves.map(draw).reverse()),
    legend(curves));
}
