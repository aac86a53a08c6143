import { listen } from "./actions.js";
import { Problem, session, signIn, start } from "./api.js";
import { byId, element, patch } from "./dom.js";
import { plain } from "./format.js";
import { draw, interrupt } from "./plot.js";
import { currentRoute } from "./route.js";
import { sitesView, siteView, workersView } from "./view-fleet.js";
import { newJobView, signInView, tryView } from "./view-forms.js";
import { jobView } from "./view-job.js";
import { jobsView } from "./view-jobs.js";
import { resultsView, resultView } from "./view-results.js";

/** @import { Route } from "./route.js" */

/**
 * Each address, with * for a name, has a view and the milliseconds after which that is read again, or zero for never.
 * @type {Record<string, [(route: Route) => Promise<Node[]>, number]>}
 */
const VIEWS = {
  "": [jobsView, 1000],
  "jobs/*": [jobView, 1000],
  "jobs/*/results": [resultsView, 3000],
  "jobs/*/results/*": [resultView, 0],
  sites: [sitesView, 1000],
  "sites/*": [siteView, 1000],
  workers: [workersView, 1000],
  try: [tryView, 0],
  new: [newJobView, 0],
};

/** @param {string} text */
const message = (text) => [element("section", {}, element("p", {}, plain(text)), element("a", { href: "#/" }, "All jobs"))];

let started = false;
let timer = 0;
/** Counts the refreshes, so that a late answer cannot replace a newer one. */
let round = 0;
/** The path of the view on the page. */
let shown = "";

/** @type {(key: string, nodes: Node[]) => void} */
function show(key, nodes) {
  const view = byId("view");
  if (key === shown) patch(view, nodes);
  else {
    view.replaceChildren(...nodes);
    if (shown) view.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  shown = key;
  draw();
}

/** @param {string} trouble What keeps the page from being up to date, or "". */
function report(trouble) {
  const text = trouble && `Not up to date: ${plain(trouble)}. Trying again.`;
  document.body.classList.toggle("stale", Boolean(trouble));
  byId("trouble").hidden = !trouble;
  if (byId("trouble").textContent !== text) byId("trouble").textContent = text; // each change is read aloud
  if (trouble) interrupt();
  else byId("pulse").textContent = `Read at ${new Date().toLocaleTimeString()}`;
}

async function begin() {
  const token = /^#token=(.+)/.exec(location.hash)?.[1];
  if (token) {
    signIn(token);
    history.replaceState(null, "", "#/");
  }
  if (started && !token) return;
  await start();
  started = true;
  for (const link of document.querySelectorAll("[data-writes]")) link.toggleAttribute("hidden", !session.writes);
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++round;
  let again = 1000;
  /** @type {string | undefined} */
  let key;
  try {
    await begin();
    const route = currentRoute();
    key = `/${route.path.join("/")}`;
    const [view, interval] = VIEWS[route.path.map((part, i) => (i % 2 ? "*" : part)).join("/")] ?? [async () => message("There is no such page."), 0];
    const nodes = await view(route);
    if (mine !== round) return;
    show(key, nodes);
    report("");
    again = interval;
  } catch (error) {
    if (mine !== round) return;
    again = showProblem(error instanceof Problem ? error : new Problem(0, String(error)), key);
  }
  for (const link of document.querySelectorAll("header nav a")) link.ariaCurrent = link.getAttribute("href") === `#${shown}` ? "page" : null;
  if (again) timer = setTimeout(refresh, again);
}

/** @type {(problem: Problem, key: string | undefined) => number} */
function showProblem({ status, message: cause }, key) {
  if (status === 401) show("sign-in", signInView());
  else if (status >= 400 && status < 500 && status !== 429) show("refused", message(cause));
  else {
    if (key && key !== shown) show("waiting", []); // the last view is not this one
    report(cause);
    return 1000;
  }
  report("");
  return status === 404 ? 3000 : 0;
}

listen(refresh);
addEventListener("hashchange", refresh);
addEventListener("resize", draw);
void refresh();
