// Pieces that several views share.

import { session } from "./api.js";
import { element, table } from "./dom.js";
import { brief, count, duration, perSecond, plain } from "./format.js";
import { address } from "./route.js";

/** @import { Content } from "./dom.js" */
/** @import { Route } from "./route.js" */

export const PAGE = 25;

/** @type {(href: string, text: string) => HTMLElement} */
export const link = (href, text) => element("a", { href }, plain(text));

/** @type {(text: string, className?: string) => HTMLElement} */
export const badge = (text, className = text) => element(`span.badge.${className}`, {}, plain(text));

/** @type {(text: string) => HTMLElement} */
export const code = (text) => element("code", {}, plain(text));

/** @type {(title: string, ...content: Content[]) => HTMLElement} */
export const section = (title, ...content) => element("section", { "data-key": title }, element("h2", {}, title), ...content);

/** @type {(...content: Content[]) => HTMLElement} */
export const heading = (...content) => element("h1", {}, ...content);

/** @param {Record<string, Content>} figures */
export const facts = (figures, className = "facts") =>
  element(`dl.${className}`, {}, ...Object.entries(figures).map(([label, value]) => element("div", {}, element("dt", {}, plain(label)), element("dd", {}, value))));

/** @param {Overview} status */
export function notices(status) {
  const paused = status.paused_sites.length > 0 ? [`Paused for all jobs: ${status.paused_sites.join(", ")}`] : [];
  return element("div.notices", { role: "status", "data-key": "notices" }, ...[...status.notices, ...paused].map((text) => element("p.notice", {}, plain(text))));
}

/**
 * A button that actions.js carries out. With a question, it asks first.
 * @param {string} label
 * @param {string} path
 * @param {{ method?: string, question?: string, then?: string, about?: string }} [options]
 */
export function action(label, path, { method = "POST", question, then, about } = {}) {
  if (!session.writes) return "";
  const name = about && `${label} ${about}`;
  return element(question ? "button.danger" : "button", { "data-path": path, "data-method": method, "data-question": question, "data-then": then, "aria-label": name }, label);
}

/**
 * A form whose fields become parameters of the address.
 * @param {...Content} fields
 */
export const filters = (...fields) => element("form.controls", { "data-form": "filter", role: "search" }, ...fields, element("button", {}, "Search"));

/** @type {(route: Route, name: string, label: string) => HTMLElement} */
export const searchField = (route, name, label) =>
  element("input", { type: "search", name, placeholder: label, "aria-label": label, value: route.parameters[name] ?? "" });

/** @type {(route: Route, name?: string) => number} */
export const offsetOf = (route, name = "page") => PAGE * (Math.max(Math.floor(Number(route.parameters[name])) || 1, 1) - 1);

/** @type {(route: Route, more: boolean, name?: string) => HTMLElement} */
export function pager(route, more, name = "page") {
  const page = offsetOf(route, name) / PAGE + 1;
  /** @type {(to: number, text: string) => HTMLElement} */
  const step = (to, text) => element("a", { href: address(route.path, { ...route.parameters, [name]: to > 1 ? to : "" }), "data-key": text }, text);
  return element("nav.pager", { "aria-label": "Pages" }, page > 1 ? step(page - 1, "Previous") : "", more ? step(page + 1, "Next") : "");
}

/**
 * @param {SiteList} list
 * @param {(site: SiteStatus) => Content[]} controls
 */
export function siteTable({ sites, known }, controls) {
  const whenEmpty = known ? "No site here has tasks in the schedule." : "Not known: no worker can read the schedule.";
  const withDone = sites.some((site) => site.done !== undefined);
  /** @type {Parameters<typeof table<SiteStatus>>[3]} */
  const columns = [
    ["Site", "name", (site) => [link(address(["sites", site.site]), site.site), " ", site.troubled ? badge("in trouble", "bad") : ""]],
    ["Done", "number", (site) => count(site.done ?? 0)],
    ["Left", "number", (site) => count(site.tasks)],
    ["Rate", "number", (site) => perSecond(site.rate)],
    ["Response", "number", (site) => (site.response_seconds > 0 ? brief(site.response_seconds) : "–")],
    ["At least", "number", (site) => duration(site.min_seconds)],
    ["Why it waits", "prose", (site) => plain(site.waiting)],
    ["", "buttons", controls],
  ];
  return table(sites, whenEmpty, (site) => site.site, columns.filter(([name]) => name !== "Done" || withDone));
}

/**
 * @param {Overview} status
 * @param {(fetch: Fetch) => boolean} [wanted]
 */
export function fetchTable(status, wanted = () => true) {
  const rows = status.workers.flatMap((worker) => (worker.fetching ?? []).filter(wanted).map((fetch) => ({ ...fetch, worker: worker.id })));
  return table(rows.sort((a, b) => b.seconds - a.seconds).slice(0, 2 * PAGE), "No request is in progress.", (row) => `${row.worker} ${row.url}`, [
    ["URL", "name", (row) => code(row.url)],
    ["For", "number", (row) => brief(row.seconds)],
    ["Job", "", (row) => link(address(["jobs", row.job]), row.job)],
    ["Worker", "", (row) => plain(row.worker)],
  ]);
}

/** @param {JobStatus} job */
export function progress(job) {
  /** @type {(className: string, results: number) => HTMLElement} */
  const part = (className, results) => {
    const made = element(`span.${className}`, {});
    made.style.width = `${(100 * results) / Math.max(job.total, 1)}%`;
    return made;
  };
  const good = (job.outcomes.ok ?? 0) + (job.outcomes.not_modified ?? 0);
  const label = `${Math.floor((100 * job.done) / Math.max(job.total, 1))}% done`;
  return element("div.bar", { role: "img", "aria-label": label }, part("expired", job.expired), part("good", good), part("bad", job.done - job.expired - good));
}

/** @param {JobStatus} job */
export const timeLeft = (job) => (job.left === 0 ? "–" : job.seconds_left === null ? "not known" : duration(job.seconds_left));
