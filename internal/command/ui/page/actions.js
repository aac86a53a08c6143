// Buttons and forms are handled here, for the whole page, so that redrawing a view loses none.

import { call } from "./api.js";
import { byId } from "./dom.js";
import { count, plain } from "./format.js";
import { address, currentRoute } from "./route.js";
import { submit } from "./view-forms.js";

let fading = 0;

/** @param {string} text */
function say(text) {
  byId("said").textContent = plain(text);
  clearTimeout(fading);
  fading = setTimeout(() => byId("said").replaceChildren(), 8000);
}

/** @param {unknown} error */
const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @type {(question: string, verb: string) => Promise<boolean>} */
function confirmed(question, verb) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
  byId("question").textContent = question;
  byId("yes").textContent = verb;
  byId("yes").onclick = () => dialog.close("yes");
  byId("no").onclick = () => dialog.close("no");
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

/** @param {HTMLElement} button */
async function act(button) {
  const { path = "", method, question, then } = button.dataset;
  const verb = button.textContent ?? "";
  if (question && !(await confirmed(question, verb))) return;
  const response = await call(path, { method });
  /** @type {{ tasks: number, maybe_sent: number } | undefined} */
  const retried = response.status === 200 ? await response.json() : undefined;
  const leftOut = retried?.maybe_sent ? ` Left out ${count(retried.maybe_sent)} that may have reached their server.` : "";
  say(retried ? `Queued ${count(retried.tasks)} again.${leftOut}` : `${verb}: done.`);
  if (then) location.hash = then;
}

/** @param {string} path */
async function download(path) {
  const body = await (await call(path, { method: "GET" })).arrayBuffer();
  const anchor = Object.assign(document.createElement("a"), { href: URL.createObjectURL(new Blob([body], { type: "application/octet-stream" })), download: "body" });
  anchor.click();
  URL.revokeObjectURL(anchor.href);
}

/** @param {HTMLFormElement} form */
async function send(form) {
  const fields = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()]));
  if (form.dataset.form === "filter") {
    location.hash = address(currentRoute().path, fields);
    return;
  }
  if (form.ariaBusy) return;
  const alert = form.querySelector("[role=alert]");
  form.ariaBusy = "true";
  alert?.replaceChildren();
  try {
    say((await submit[form.dataset.form ?? ""](fields)) ?? "");
  } catch (error) {
    alert?.replaceChildren(plain(messageOf(error)));
  }
  form.ariaBusy = null;
}

/** @param {() => void} changed Hears that the fleet has been told something. */
export function listen(changed) {
  addEventListener("click", (event) => {
    const button = event.target instanceof Element && event.target.closest("button");
    if (!button) return;
    const done = button.dataset.path ? act(button).then(changed) : button.dataset.download ? download(button.dataset.download) : undefined;
    done?.catch((error) => say(`That did not work: ${messageOf(error)}`));
  });
  addEventListener("submit", (event) => {
    event.preventDefault();
    if (event.target instanceof HTMLFormElement) void send(event.target);
  });
}
