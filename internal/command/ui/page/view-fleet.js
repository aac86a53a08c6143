import { get, query, session } from "./api.js";
import { element, table } from "./dom.js";
import { count, duration, plain } from "./format.js";
import { PAGE, action, badge, fetchTable, filters, heading, link, notices, offsetOf, pager, searchField, section, siteTable } from "./parts.js";
import { address } from "./route.js";

/** @import { Route } from "./route.js" */

/** @type {(status: Overview, site: string) => (Node | string)[]} */
function fleetControls(status, site) {
  const verb = status.paused_sites.includes(site) ? "resume" : "pause";
  const label = verb === "pause" ? "Pause for all jobs" : "Resume for all jobs";
  return session.runsFleet && !/^@| /.test(site) ? [action(label, `sites/${encodeURIComponent(site)}/${verb}`, { about: site })] : [];
}

/** @type {(parameters: Record<string, string | number>) => Promise<[Overview, SiteList]>} */
const readSites = (parameters) => Promise.all([get("status?limit=1"), get(`sites${query(parameters)}`)]);

/** @param {Route} route */
export async function sitesView(route) {
  const [status, sites] = await readSites({ search: route.parameters.search, offset: offsetOf(route), limit: PAGE });
  return [
    notices(status),
    element("section", {},
      heading("Sites"),
      element("p.soft", {}, "Those in trouble come first, and then those that will take longest. A site beyond the worst 500 is found by its whole name."),
      filters(searchField(route, "search", "Part of a site's name")),
      siteTable(sites, (site) => fleetControls(status, site.site)),
      pager(route, sites.more),
    ),
  ];
}

/** @param {Route} route */
export async function siteView(route) {
  const name = route.path[1];
  const [status, list] = await readSites({ search: name, limit: 1000 });
  const sites = list.sites.filter((site) => site.site === name);
  const settings = session.runsFleet ? await get(`settings/${encodeURIComponent(name)}`).catch(() => undefined) : undefined;
  return [
    notices(status),
    element("section", {}, element("div.controls", {}, heading(plain(name)), ...fleetControls(status, name)), siteTable({ ...list, sites }, () => [])),
    section("Jobs", table(Object.entries(sites[0]?.jobs ?? {}), "None has tasks here.", ([job]) => job, [
      ["Job", "name", ([job]) => link(address(["jobs", job], { search: name }), job)],
      ["Left", "number", ([, tasks]) => count(tasks)],
    ])),
    section("Fetching now", fetchTable(status, (fetch) => fetch.site === name)),
    ...(settings ? [section("Settings", element("pre", { tabindex: "0" }, /** @type {{ yaml: string }} */ (settings).yaml))] : []),
  ];
}

/** @param {WorkerStatus} worker */
function workerState(worker) {
  if (worker.draining) return badge("draining");
  if (worker.fenced) return badge("wrong Redis", "bad");
  if (!worker.token_store) return badge("no Redis", "bad");
  return badge(worker.leader ? "leader" : "ready", "ready");
}

export async function workersView() {
  /** @type {Overview} */
  const status = await get("status?limit=1");
  return [
    notices(status),
    element("section", {}, heading("Workers"), table(status.workers, "No workers.", (worker) => worker.id, [
      ["Worker", "name", (worker) => [plain(worker.id), " ", workerState(worker)]],
      ["Host", "", (worker) => plain(worker.host)],
      ["Up", "number", (worker) => duration((Date.parse(status.at) - Date.parse(worker.started)) / 1000)],
      ["Fetching", "number", (worker) => [count(worker.fetches), element("span.soft", {}, ` of ${count(worker.slots)}`)]],
      ["Tokens", "number", (worker) => count(worker.tokens)],
      ["Results", "number", (worker) => count(worker.results)],
      ["Runs", "prose", (worker) => plain(worker.fenced || `${worker.version}, with ${worker.downloaders.join(", ")}`)],
    ])),
    section("Fetching now, the longest first", fetchTable(status)),
  ];
}
