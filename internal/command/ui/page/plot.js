import { element } from "./dom.js";
import { count, duration } from "./format.js";

const LONGEST_SECONDS = 600;
const SMOOTHING_SECONDS = 5;
/** After a longer silence, nothing is known of when the results came. */
const GAP_SECONDS = 6;

/** @typedef {{ at: number, all: number, bad: number, line: number }} Point Rates, at a time in seconds. Only the points of one line are joined. */

/** @type {Point[]} */
let points = [];
/** @type {{ at: number, totals: Totals }[]} */
let recent = [];
let line = 0;

/** Ends the line, as the page has lost touch. */
export function interrupt() {
  recent = [];
  line++;
}

/**
 * Adds a point: what the jobs have gained in the last few seconds.
 * @param {number} at
 * @param {Totals} totals
 */
export function record(at, totals) {
  const last = recent.at(-1);
  if (last && at <= last.at) return;
  if (last && (at - last.at > GAP_SECONDS || totals.done < last.totals.done)) interrupt(); // it falls when a job is retried or removed
  while (recent.length > 1 && at - recent[1].at >= SMOOTHING_SECONDS) recent.shift();
  const [earlier] = recent;
  recent.push({ at, totals });
  if (!earlier) return;
  /** @param {"done" | "ever_unsuccessful"} name */
  const rate = (name) => Math.max(totals[name] - earlier.totals[name], 0) / (at - earlier.at);
  points = [...points.filter((point) => at - point.at <= LONGEST_SECONDS), { at, line, all: rate("done"), bad: rate("ever_unsuccessful") }];
}

export const figure = () =>
  element("figure", {},
    element("figcaption", {}, element("h2", {}, "Results a second"), element("span.key", {}, "all"), element("span.key.bad", {}, "unsuccessful")),
    shape("svg", { id: "plot", role: "img", "aria-label": "Results a second while this view has been open", "data-drawn": "" }),
  );

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** @param {number} value */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

export function draw() {
  const plot = document.getElementById("plot");
  if (!plot) return;
  const { width, height } = plot.getBoundingClientRect();
  const [left, right, top, bottom] = [48, width - 2, 8, height - 20];
  const now = points.at(-1)?.at ?? 0;
  const span = [60, 120, 300].find((seconds) => seconds >= now - (points[0]?.at ?? 0)) ?? LONGEST_SECONDS;
  const ceiling = roundUp(Math.max(2, ...points.map((point) => point.all)));
  /** @param {number} at */
  const x = (at) => right - ((now - at) / span) * (right - left);
  /** @param {number} rate */
  const y = (rate) => bottom - (Math.min(rate, ceiling) / ceiling) * (bottom - top);
  /** @param {"all" | "bad"} name */
  const series = (name) =>
    [...Map.groupBy(points, (point) => point.line).values()].map((joined) => {
      const path = joined.map((point) => `${x(point.at)},${y(point[name])}`).join(" ");
      const area = `${x(joined[0].at)},${bottom} ${path} ${x(joined[joined.length - 1].at)},${bottom}`;
      return shape("g", { class: name }, shape("polygon", { points: area }), shape("polyline", { points: path }));
    });
  plot.replaceChildren(
    ...[0, ceiling / 2, ceiling].flatMap((rate) => [
      shape("line", { x1: left, x2: right, y1: y(rate), y2: y(rate) }),
      shape("text", { x: left - 8, y: y(rate) + 4, "text-anchor": "end" }, count(rate)),
    ]),
    shape("text", { x: left, y: height - 4 }, `${duration(span)} ago`),
    shape("text", { x: x(now - span / 2), y: height - 4, "text-anchor": "middle" }, `${duration(span / 2)} ago`),
    shape("text", { x: right, y: height - 4, "text-anchor": "end" }, "now"),
    ...(points.some((point) => point.bad > 0) ? series("bad") : []),
    ...series("all"),
  );
}
