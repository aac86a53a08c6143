// Usage: node publish.js JOB URL...

import { Fetchpoint } from "./fetchpoint.js";

const [job, ...urls] = process.argv.slice(2);
if (urls.length === 0) {
  console.error("usage: node publish.js JOB URL...");
  process.exit(2);
}

const fleet = await Fetchpoint.connect();
for (const [position, url] of urls.entries()) {
  await fleet.publish(job, { url, meta: { position } });
}
await fleet.close();
