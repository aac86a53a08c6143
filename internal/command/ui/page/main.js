import { byId } from "./dom.js";
import { plain } from "./format.js";
import { draw, record } from "./plot.js";
import { showStatus } from "./sections.js";

const REFRESH_MS = 1000;

/** @returns {Promise<Partial<Snapshot>>} */
async function read() {
  try {
    return await (await fetch("status.json", { signal: AbortSignal.timeout(15000) })).json();
  } catch {
    return { error: "seeder ui does not answer" };
  }
}

async function refresh() {
  const { fleet = "", at = "", status, error = "" } = await read();
  setTimeout(refresh, REFRESH_MS);
  document.body.classList.toggle("stale", !status);
  byId("trouble").hidden = Boolean(status);
  if (!status) {
    const trouble = `Not up to date: ${plain(error)}. Trying again.`;
    if (byId("trouble").textContent !== trouble) byId("trouble").textContent = trouble; // each change is read aloud
    return;
  }
  const time = new Date(at);
  byId("fleet").textContent = fleet === "fetchpoint" ? "" : fleet;
  byId("pulse").textContent = `Updated ${time.toLocaleTimeString()}`;
  showStatus(status, time.getTime() / 1000);
  record(time.getTime() / 1000, status.jobs);
  draw();
}

addEventListener("resize", draw);
void refresh();
