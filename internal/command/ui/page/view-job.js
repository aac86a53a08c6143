import { get, query, session } from "./api.js";
import { element, table } from "./dom.js";
import { count, perSecond, plain, unsuccessful } from "./format.js";
import {
  PAGE, action, badge, code, facts, fetchTable, filters, heading, link, notices, offsetOf, pager, progress, searchField, section, siteTable, timeLeft,
} from "./parts.js";
import { address } from "./route.js";

/** @param {import("./route.js").Route} route */
export async function jobView(route) {
  const path = `jobs/${encodeURIComponent(route.path[1])}`;
  /** @param {string} list */
  const page = (list) => `${path}/${list}${query({ search: route.parameters.search, offset: offsetOf(route, list), limit: PAGE })}`;
  const [status, failures, sites] = /** @type {[Overview, FailureList, SiteList]} */ (await Promise.all([get(path), get(page("failures")), get(page("sites"))]));
  const [job] = status.jobs;
  const counted = failures.read < failures.total ? `These are the first ${count(failures.read)} of ${count(failures.total)} failures. Counting goes on.` : "";
  return [
    notices(status),
    element("section", { "data-key": "job" }, heading(job.name, " ", badge(job.phase)), progress(job), summary(job), controls(job), heldSites(job)),
    filters(searchField(route, "search", "Part of a site's name")),
    section("Failures by site", element("p.soft", {}, counted), failureTable(job, failures), pager(route, failures.more, "failures")),
    section("Sites", siteTable(sites, (site) => siteControls(job, site.site)), pager(route, sites.more, "sites")),
    section("Fetching now", fetchTable(status)),
  ];
}

/** @param {JobStatus} job */
function summary(job) {
  const outcomes = Object.entries(job.outcomes).filter(([, results]) => results > 0);
  return facts({
    Done: `${count(job.done)} of ${count(job.total)}`,
    Rate: perSecond(job.rate),
    "Time left": timeLeft(job),
    ...Object.fromEntries(outcomes.map(([outcome, results]) => [outcome, resultsLink(job, count(results), { outcome })])),
    ...(job.expired > 0 && { "No longer kept, of any outcome": count(job.expired) }),
  });
}

/** @type {(job: JobStatus, text: string, filter: Record<string, string | number>) => Node | string} */
const resultsLink = (job, text, filter) => (session.results ? link(address(["jobs", job.name, "results"], filter), text) : text);

/** @param {JobStatus} job */
function controls(job) {
  const path = `jobs/${job.name}`;
  const live = job.left > 0 || job.open;
  return element(
    "div.controls",
    {},
    session.results ? link(address(["jobs", job.name, "results"]), "Results") : "",
    job.phase === "paused" ? action("Resume", `${path}/resume`) : live ? action("Pause", `${path}/pause`) : "",
    job.open || job.phase === "incomplete" ? action("Close", `${path}/close`) : "",
    job.outcomes.failed > 0 ? action("Retry failed", `${path}/retry`, { question: `Fetch the failed tasks of ${job.name} again, and delete their results?` }) : "",
    live ? action("Cancel job", `${path}/cancel`, { question: `End the ${count(job.left)} tasks left in ${job.name} as cancelled?` }) : "",
    action("Remove", path, { method: "DELETE", then: "#/", question: `Remove ${job.name}, with all of its tasks and results? This cannot be undone.` }),
  );
}

/** @type {(job: JobStatus, site: string) => (Node | string)[]} */
export function siteControls(job, site) {
  /** @param {string} verb */
  const path = (verb) => `jobs/${job.name}/${verb}${query({ site })}`;
  if (job.cancelled_sites?.includes(site) || /^@| /.test(site)) return []; // a budget or a proxy's set of tokens is no site
  return [
    job.paused_sites?.includes(site) ? action("Resume", path("resume"), { about: site }) : action("Pause", path("pause"), { about: site }),
    action("Cancel", path("cancel"), { about: site, question: `End the tasks of ${job.name} on ${plain(site)} as cancelled?` }),
  ];
}

/** @param {JobStatus} job */
function heldSites(job) {
  /** @type {(state: string) => (site: string) => HTMLElement} */
  const line = (state) => (site) =>
    element("p.controls", { "data-key": site }, `${state} on ${plain(site)}`, action("Resume", `jobs/${job.name}/resume${query({ site })}`, { about: site }));
  return element("div.held", {}, ...(job.paused_sites ?? []).map(line("Paused")), ...(job.cancelled_sites ?? []).map(line("Cancelled")));
}

/**
 * @param {JobStatus} job
 * @param {FailureList} list
 */
function failureTable(job, { failures }) {
  const none = unsuccessful(job) > 0 ? "None on such a site." : job.expired > 0 ? "None among the results that are kept." : "No failures.";
  /** @param {SiteFailures} row */
  const filter = (row) => ({ site: row.site === "_invalid" ? "" : row.site, kind: row.kind, status: row.status });
  return table(failures, none, (row) => `${row.site} ${row.kind} ${row.status}`, [
    ["Site", "name", (row) => plain(row.site)],
    ["Cause", "", (row) => plain(row.status ? `${row.kind} ${row.status}` : row.kind)],
    ["Count", "number", (row) => resultsLink(job, count(row.count), filter(row))],
    ["For example", "prose", (row) => [element("div", {}, code(row.url)), element("div.soft", {}, plain(row.message))]],
    ["", "buttons", (row) =>
      row.outcome === "invalid" ? "" : action("Retry", `jobs/${job.name}/retry${query(filter(row))}`, {
        about: row.site,
        question: `Fetch these ${count(row.count)} tasks on ${plain(row.site)} again, and delete their results?`,
      })],
  ]);
}
