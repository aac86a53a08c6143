// Prints a line of JSON about each record of a WARC file, as warcio reads it.
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { WARCParser } from "warcio";

const parser = new WARCParser(createReadStream(process.argv[2]));
for await (const record of parser) {
  const content = await record.readFully(true);
  console.log(
    JSON.stringify({
      version: record.warcHeaders.statusline,
      type: record.warcType,
      url: record.warcTargetURI,
      offset: parser.offset,
      fields: Object.fromEntries(record.warcHeaders.headers),
      firstLine: record.httpHeaders?.statusline,
      headers: Object.fromEntries(record.httpHeaders?.headers ?? []),
      sha256: createHash("sha256").update(content).digest("hex"),
    }),
  );
}
