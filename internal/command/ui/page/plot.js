import { byId } from "./dom.js";
import { count, duration, sum, unsuccessful } from "./format.js";

const LONGEST_SECONDS = 600;
const SMOOTHING_SECONDS = 5;

/** @typedef {{ at: number, all: number, bad: number }} Point Rates, at a time in seconds. */

/** @type {Point[]} */
let points = [];
/** @type {{ at: number, jobs: Map<string, JobStatus> }[]} */
let recent = [];

/**
 * Adds a point: what the jobs have gained in the last few seconds.
 * @param {number} at
 * @param {JobStatus[]} jobs
 */
export function record(at, jobs) {
  if (at <= (recent.at(-1)?.at ?? 0)) return;
  while (recent.length > 1 && at - recent[1].at >= SMOOTHING_SECONDS) recent.shift();
  const [earlier] = recent;
  recent.push({ at, jobs: new Map(jobs.map((job) => [job.name, job])) });
  if (!earlier) return;
  /** @param {(job: JobStatus) => number} total It falls when a job is retried or made anew. */
  const rate = (total) =>
    sum(jobs, (job) => {
      const before = earlier.jobs.get(job.name);
      return Math.max(total(job) - (before ? total(before) : 0), 0);
    }) / (at - earlier.at);
  points = [...points.filter((point) => at - point.at <= LONGEST_SECONDS), { at, all: rate((job) => job.done), bad: rate(unsuccessful) }];
}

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
  const plot = byId("plot");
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
  const series = (name) => {
    const line = points.map((point) => `${x(point.at)},${y(point[name])}`).join(" ");
    const area = `${x(points[0].at)},${bottom} ${line} ${right},${bottom}`;
    return shape("g", { class: name }, shape("polygon", { points: area }), shape("polyline", { points: line }));
  };
  plot.replaceChildren(
    ...[0, ceiling / 2, ceiling].flatMap((rate) => [
      shape("line", { x1: left, x2: right, y1: y(rate), y2: y(rate) }),
      shape("text", { x: left - 8, y: y(rate) + 4, "text-anchor": "end" }, count(rate)),
    ]),
    shape("text", { x: left, y: height - 4 }, `${duration(span)} ago`),
    shape("text", { x: x(now - span / 2), y: height - 4, "text-anchor": "middle" }, `${duration(span / 2)} ago`),
    shape("text", { x: right, y: height - 4, "text-anchor": "end" }, "now"),
    ...(points.some((point) => point.bad > 0) ? [series("bad")] : []),
    ...(points.length > 0 ? [series("all")] : []),
  );
}
