import { call, query, signIn } from "./api.js";
import { byId, element } from "./dom.js";
import { count } from "./format.js";
import { heading } from "./parts.js";
import { address } from "./route.js";
import { resultSections } from "./view-results.js";

/** @type {(label: string, input: HTMLElement) => HTMLElement} */
const field = (label, input) => element("label", {}, label, input);

const downloaders = () =>
  element("select", { name: "downloader" }, ...["", "http", "auto", "script", "browser"].map((value) => element("option", { value }, value || "the site's")));

/** @type {(name: string, title: string, button: string, ...fields: HTMLElement[]) => HTMLElement} */
const form = (name, title, button, ...fields) =>
  element("section", {}, heading(title), element("form.stack", { "data-form": name }, ...fields, element("button.primary", {}, button), element("p.bad", { role: "alert" })));

export const tryView = async () => [
  form("try", "Try a URL", "Fetch", field("URL", element("input", { name: "url", required: "", inputmode: "url", autocapitalize: "off" })), field("Downloader", downloaders())),
  element("div.results", { id: "tried", "aria-live": "polite" }),
];

export const newJobView = async () => [
  form("new", "New job", "Start",
    field("Name", element("input", { name: "job", required: "", pattern: "[A-Za-z0-9_\\-]{1,64}", title: "Up to 64 letters, digits, - or _", autocapitalize: "off" })),
    field("URLs, one a line, or CSV or JSON", element("textarea", { name: "tasks", required: "", rows: "10", spellcheck: "false" })),
    field("Downloader", downloaders()),
    field("Links to follow from each URL, in depth", element("input", { name: "depth", type: "number", min: "0", value: "0" })),
  ),
];

export const signInView = () => [
  form("sign-in", "Sign in", "Sign in", field("The token that seeder serve has printed, or FETCHPOINT_API_TOKEN", element("input", { name: "token", type: "password", required: "" }))),
];

/**
 * What each form does with its fields. It may return something to say.
 * @type {Record<string, (fields: Record<string, string>) => Promise<string | void>>}
 */
export const submit = {
  async try({ url, downloader }) {
    byId("tried").replaceChildren();
    let response = await call("fetch?wait=5s", { method: "POST", body: JSON.stringify({ url, downloader }) });
    if (response.status === 202) {
      byId("tried").replaceChildren(element("p.notice", {}, "Still waiting: the site is not due yet, or it is slow, or no worker is running."));
      response = await call((await response.json()).collect.replace("/v1/", ""), { method: "GET" });
    }
    const sections = resultSections(await response.json());
    document.getElementById("tried")?.replaceChildren(...sections);
  },

  async new({ job, tasks, downloader, depth }) {
    if (await call(`jobs/${job}`).then(() => true, () => false)) throw new Error("A job of that name exists already.");
    /** @type {{ tasks: number, rejected: number }} */
    const added = await (await call(`jobs/${job}/tasks${query({ downloader, depth })}`, { method: "POST", body: tasks })).json();
    await call(`jobs/${job}/close`, { method: "POST" });
    location.hash = address(["jobs", job]);
    return `Queued ${count(added.tasks)}${added.rejected > 0 ? `, of which ${count(added.rejected)} are invalid` : ""}.`;
  },

  async "sign-in"({ token }) {
    signIn(token);
    await call("token");
    location.reload();
  },
};
