import { get, query } from "./api.js";
import { element, table } from "./dom.js";
import { brief, count, plain } from "./format.js";
import { PAGE, badge, code, facts, filters, heading, link, searchField, section } from "./parts.js";
import { address } from "./route.js";

/** @import { Route } from "./route.js" */

const OUTCOMES = ["ok", "not_modified", "http_error", "blocked", "failed", "invalid"];
/** A longer body is only offered for download, and a longer text is cut. */
const SHOWN_BYTES = 2_000_000;
const SHOWN_CHARACTERS = 100_000;

/** @param {string} job */
const jobLink = (job) => link(address(["jobs", job]), job);

/** @param {Route} route */
export async function resultsView(route) {
  const job = route.path[1];
  const { outcome, site, kind, status, contains, cursor } = route.parameters;
  /** @type {Matches} */
  const found = await get(`jobs/${encodeURIComponent(job)}/search${query({ outcome, site, kind, status, contains, cursor, limit: PAGE })}`);
  const choices = ["", ...OUTCOMES].map((value) => element("option", { value, selected: value === outcome ? "" : undefined }, value || "any outcome"));
  const none = found.more ? `None up to result ${count(found.cursor)}. Next goes on from there.` : cursor ? "No further results match." : "No results match.";
  return [
    element("section", {},
      heading("Results of ", jobLink(job)),
      filters(
        searchField(route, "contains", "Part of a URL"), searchField(route, "site", "Site"), searchField(route, "kind", "Kind of error"),
        searchField(route, "status", "Status"), element("select", { name: "outcome", "aria-label": "Outcome" }, ...choices),
      ),
      table(found.results, none, (result) => String(result.cursor), [
        ["URL", "name", (result) => link(address(["jobs", job, "results", result.cursor]), result.url || "(no URL)")],
        ["Outcome", "", (result) => badge(result.outcome)],
        ["Status", "number", (result) => String(result.status || "–")],
        ["Fetched", "number", (result) => new Date(result.fetched_at).toLocaleString()],
        ["Error", "prose", (result) => plain(result.error?.message ?? "")],
      ]),
      element("nav.pager", { "aria-label": "Pages" },
        cursor ? link(address(route.path, { ...route.parameters, cursor: "" }), "First") : "",
        found.more ? link(address(route.path, { ...route.parameters, cursor: found.cursor }), "Next") : "",
      ),
    ),
  ];
}

/** @param {Route} route */
export async function resultView(route) {
  const [, job, , cursor] = route.path;
  const path = `jobs/${encodeURIComponent(job)}/results/${encodeURIComponent(cursor)}`;
  /** @type {Result} */
  let result = await get(`${path}?no_body=true`);
  if (result.charset && result.size <= SHOWN_BYTES) result = await get(path);
  const download = result.size > 0 ? element("button", { "data-download": `${path}/body` }, "Download the body") : "";
  return [element("div.controls", {}, heading(`Result ${cursor} of `, jobLink(job)), download), ...resultSections(result)];
}

/** @param {string} text */
const block = (text) =>
  element("pre", { tabindex: "0" }, text.slice(0, SHOWN_CHARACTERS).replace(/[^\t\n\r]+/g, plain), text.length > SHOWN_CHARACTERS ? "\n… and more" : "");

/** @param {Record<string, string[]> | undefined} headers */
const headerBlock = (headers = {}) => block(Object.entries(headers).flatMap(([name, values]) => values.map((value) => `${name}: ${value}`)).join("\n") || "None");

/** @param {Result} result */
export function resultSections(result) {
  const phases = Object.entries(result.timing ?? {}).map(([name, ms]) => [name.replace(/_ms$/, "").replace("_", " "), brief(ms / 1000)]);
  const noText = result.size > 0 ? `${count(result.size)} bytes of ${plain(result.content_type)}, not shown here.` : "There is no body.";
  const about = {
    Outcome: badge(result.outcome), Status: String(result.status || "–"), Attempts: count(result.attempts), Bytes: count(result.size),
    Type: plain(result.content_type || "–"), Fetched: new Date(result.fetched_at).toLocaleString(),
  };
  return [
    section("Outcome", element("p", {}, code(result.url)), result.error ? element("p.notice", {}, plain(`${result.error.kind}: ${result.error.message}`)) : "", facts(about)),
    section("Redirects", table(result.redirects, "None.", (hop) => hop.url, [
      ["From", "name", (hop) => code(hop.url)],
      ["Status", "number", (hop) => String(hop.status)],
      ["To", "prose", (hop) => code(hop.location)],
    ])),
    section("Timing", phases.length > 0 ? facts(Object.fromEntries(phases)) : element("p.empty", {}, "No request was answered.")),
    section("Headers", element("h3", {}, "Response"), headerBlock(result.headers), element("h3", {}, "Request"), headerBlock(result.request_headers)),
    ...(result.extracted ? [section("Extracted", block(JSON.stringify(result.extracted, null, 2)))] : []),
    section("Text", typeof result.text === "string" ? block(result.text) : element("p.empty", {}, noText)),
  ];
}
