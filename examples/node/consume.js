// Usage: node consume.js JOB GROUP
// Prints a line of JSON for each result, with a page's text or else its SHA-256, until the job is done.

import { createHash } from "node:crypto";
import { Fetchpoint } from "./fetchpoint.js";

const [job, group] = process.argv.slice(2);
if (!group) {
  console.error("usage: node consume.js JOB GROUP");
  process.exit(2);
}

/** @type {(line: string) => Promise<void>} */
const print = (line) => new Promise((done, fail) => process.stdout.write(line + "\n", (error) => (error ? fail(error) : done())));

const fleet = await Fetchpoint.connect();

/** @param {import("./fetchpoint.js").Page} page */
async function content(page) {
  if (page.charset) return { text: await fleet.text(page) };
  const hash = createHash("sha256");
  for await (const part of fleet.bytes(page)) hash.update(part);
  return { sha256: hash.digest("hex") };
}

await fleet.consume(job, group, async ({ url, outcome, meta, error, page }) => {
  await print(JSON.stringify({ url, outcome, meta, error, ...(page && (await content(page))) }));
});
await fleet.close();
