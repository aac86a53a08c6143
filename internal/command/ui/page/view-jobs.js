import { get, query, session } from "./api.js";
import { byId, element, table } from "./dom.js";
import { count, perSecond, plain, unsuccessful } from "./format.js";
import { PAGE, badge, facts, filters, link, notices, offsetOf, pager, progress, searchField, section, siteTable, timeLeft } from "./parts.js";
import { figure, record } from "./plot.js";
import { address } from "./route.js";

/** @param {import("./route.js").Route} route */
export async function jobsView(route) {
  const { search } = route.parameters;
  /** @type {Overview} */
  const status = await get(`status${query({ search, offset: offsetOf(route), limit: PAGE })}`);
  const { totals } = status;
  byId("fleet").textContent = status.fleet === "fetchpoint" ? "" : plain(status.fleet);
  if (!search) record(Date.parse(status.at) / 1000, totals);
  const figures = {
    "Results a second": count(totals.rate),
    "Tasks left": count(totals.left),
    Done: count(totals.done),
    [totals.expired > 0 ? "Unsuccessful, kept" : "Unsuccessful"]: count(totals.unsuccessful),
  };
  const none = search ? "No job has such a name." : `No jobs. ${session.writes ? "Start one under New job." : "Queue one with: seeder add --job NAME urls.txt"}`;
  return [
    notices(status),
    search ? element("div", { hidden: "" }) : element("section.overview", { "aria-label": "Throughput" }, facts(figures, "totals"), figure()),
    section("Jobs", filters(searchField(route, "search", "Part of a job's name")), jobTable(status.jobs, none), pager(route, status.more)),
    section("Worst sites", siteTable({ sites: status.sites.slice(0, 5), known: status.sites_known, more: false }, () => []), element("nav.pager", {}, link("#/sites", "All sites"))),
  ];
}

/**
 * @param {JobStatus[]} jobs
 * @param {string} whenEmpty
 */
function jobTable(jobs, whenEmpty) {
  return table(jobs, whenEmpty, (job) => job.name, [
    ["Job", "name", (job) => [link(address(["jobs", job.name]), job.name), " ", badge(job.phase)]],
    ["Progress", "fill", progress],
    ["Done", "number", (job) => [count(job.done), element("span.soft", {}, ` of ${count(job.total)}`)]],
    ["Unsuccessful", "number", (job) => [
      element(unsuccessful(job) > 0 ? "span.bad" : "span.soft", {}, count(unsuccessful(job))),
      job.expired > 0 ? element("span.soft", {}, ` (${count(job.expired)} not kept)`) : "",
    ]],
    ["Rate", "number", (job) => perSecond(job.rate)],
    ["Time left", "number", timeLeft],
  ]);
}
