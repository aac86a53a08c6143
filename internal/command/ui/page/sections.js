import { element, show, table } from "./dom.js";
import { count, duration, plain, sum, unsuccessful } from "./format.js";

const SHOWN_SITES = 10;

/**
 * @param {FleetStatus} status
 * @param {number} now In seconds, by the seeder's clock.
 */
export function showStatus(status, now) {
  const paused = status.paused_sites.length > 0 ? [`Paused sites: ${status.paused_sites.join(", ")}`] : [];
  show("notices", ...[...status.notices, ...paused].map((notice) => element("p", "notice", plain(notice))));
  show("totals", ...totals(status));
  show("jobs", jobs(status.jobs));
  show("failures", failures(status.jobs));
  show("sites", sites(status.sites));
  show("workers", workers(status.workers, now));
}

/** @param {FleetStatus} status */
function totals({ jobs }) {
  return Object.entries({
    "Results a second": sum(jobs, (job) => job.rate),
    "Tasks left": sum(jobs, (job) => job.left),
    Done: sum(jobs, (job) => job.done),
    Unsuccessful: sum(jobs, unsuccessful),
  }).map(([label, value]) => element("div", "", element("dt", "", label), element("dd", "", count(value))));
}

/** @param {JobStatus} job */
function progress(job) {
  /** @type {(className: string, results: number) => HTMLElement} */
  const part = (className, results) => {
    const made = element("span", className);
    made.style.width = `${(100 * results) / Math.max(job.total, 1)}%`;
    return made;
  };
  const bar = element("div", "bar", part("", job.done - unsuccessful(job)), part("bad", unsuccessful(job)));
  bar.role = "img";
  bar.ariaLabel = `${Math.floor((100 * job.done) / Math.max(job.total, 1))}% done`;
  bar.title = Object.entries(job.outcomes)
    .filter(([, results]) => results > 0)
    .map(([outcome, results]) => `${count(results)} ${outcome}`)
    .join(", ");
  return bar;
}

/** @param {JobStatus[]} all */
function jobs(all) {
  return table(all.toSorted((a, b) => Number(b.left > 0) - Number(a.left > 0)), "No jobs. Queue one with: seeder add --job NAME urls.txt", [
    ["Job", "name", (job) => job.name],
    ["State", "", (job) => element("span", `badge ${job.phase}`, job.phase)],
    ["Progress", "fill", progress],
    ["Done", "number", (job) => [count(job.done), element("span", "soft", ` of ${count(job.total)}`)]],
    ["Unsuccessful", "number", (job) => element("span", unsuccessful(job) > 0 ? "bad" : "soft", count(unsuccessful(job)))],
    ["Rate", "number", (job) => (job.rate > 0 ? `${count(job.rate)}/s` : "–")],
    ["Time left", "number", (job) => (job.seconds_left === null ? "–" : duration(job.seconds_left))],
  ]);
}

/** @param {Failures & { job: string }} row */
function samples(row) {
  const [first, ...rest] = (row.samples ?? []).map((sample) =>
    element("div", "sample", element("code", "", plain(sample.url)), element("span", "soft", plain(sample.message))),
  );
  if (rest.length === 0) return first ?? "";
  const summary = element("summary", "", `${rest.length} more`);
  summary.id = `samples ${row.job} ${row.outcome} ${row.kind}`;
  const more = element("details", "", summary, ...rest);
  more.toggleAttribute("open", document.getElementById(summary.id)?.parentElement?.hasAttribute("open") ?? false);
  return [first, more];
}

/** @param {JobStatus[]} all */
function failures(all) {
  const rows = all.flatMap((job) => job.failures.map((ofKind) => ({ ...ofKind, job: job.name })));
  return table(rows.sort((a, b) => b.count - a.count), "No failures.", [
    ["Kind and job", "", (row) => [element("div", "name", plain(row.kind)), element("div", "soft sample", row.job)]],
    ["Count", "number", (row) => count(row.count)],
    ["For example", "prose", samples],
  ]);
}

/** @param {SiteStatus[]} all */
function sites(all) {
  return table(all.toSorted((a, b) => b.min_seconds - a.min_seconds).slice(0, SHOWN_SITES), "No site has a backlog.", [
    ["Site", "name prose", (site) => plain(site.site)],
    ["Backlog", "number", (site) => count(site.tasks)],
    ["At least", "number", (site) => duration(site.min_seconds)],
    ["Why it waits", "soft prose", (site) => plain(site.waiting)],
  ]);
}

/** @param {WorkerStatus} worker */
function workerState(worker) {
  if (worker.draining) return element("span", "badge draining", "draining");
  if (!worker.token_store) return element("span", "badge cut-off", "no Redis");
  return element("span", "badge ready", worker.leader ? "leader" : "ready");
}

/**
 * @param {WorkerStatus[]} all
 * @param {number} now
 */
function workers(all, now) {
  return table(all, "No workers.", [
    ["Worker", "name", (worker) => plain(worker.id)],
    ["State", "", workerState],
    ["Host", "", (worker) => plain(worker.host)],
    ["Version", "soft", (worker) => plain(worker.version)],
    ["Downloaders", "soft", (worker) => plain(worker.downloaders.join(", "))],
    ["Up", "number", (worker) => duration(now - Date.parse(worker.started) / 1000)],
    ["Fetching", "number", (worker) => [count(worker.fetches), element("span", "soft", ` of ${count(worker.slots)}`)]],
    ["Tokens", "number", (worker) => count(worker.tokens)],
    ["Results", "number", (worker) => count(worker.results)],
  ]);
}
