#!/usr/bin/env python3
"""Read the output of `seeder results --format msgpack`.

Import it:

    for result in read_results(sys.stdin.buffer):
        print(result["url"], text(result))

or run it on a file or a pipe, to print a line of JSON about each result.
It needs the msgpack package, version 1.0 or later (Debian: python3-msgpack).
"""

import codecs
import decimal
import gzip
import json
import sys
from typing import Any, BinaryIO, Iterator

import msgpack

FORMAT_VERSION = 1
EXACT_NUMBER = 1  # the extension type of a number in meta that no 64-bit type holds

Result = dict[str, Any]

# WHATWG encodings that Python calls something else, or where its codec of that name is a subset.
PYTHON_CODECS = {
    "big5": "big5hkscs",
    "euc-kr": "cp949",
    "gbk": "gb18030",
    "iso-2022-jp": "iso2022_jp_ext",
    "iso-8859-8-i": "iso8859_8",
    "shift_jis": "cp932",
    "windows-874": "cp874",
    "x-mac-cyrillic": "mac_cyrillic",
    "x-user-defined": "latin_1",
    "replacement": "ascii",
}
BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def read_results(stream: BinaryIO) -> Iterator[Result]:
    """Yield each result as soon as it has arrived. Raise ValueError if the stream is cut short."""
    unpacker = msgpack.Unpacker(
        max_buffer_size=0,  # up to 4 GiB: a result holds its whole body
        strict_map_key=False,
        unicode_errors="replace",
        timestamp=3,  # as datetime
        ext_hook=_extension,
    )
    read = getattr(stream, "read1", stream.read)
    received = used = 0
    while chunk := read(1 << 20):
        unpacker.feed(chunk)
        received += len(chunk)
        for result in unpacker:
            if not isinstance(result, dict) or result.get("v") != FORMAT_VERSION:
                raise ValueError(f"not a msgpack result of format version {FORMAT_VERSION}")
            used = unpacker.tell()
            yield result
    if used < received:
        raise ValueError("the stream ends in the middle of a result")


def body(result: Result) -> bytes | None:
    """Return the page as the server meant it, or None if there is none or it was left out."""
    page = result.get("page")
    if page is None or page["size"] > 0 and "body" not in page:
        return None
    stored = page.get("body", b"")
    return gzip.decompress(stored) if page.get("encoding") == "gzip" else stored


def text(result: Result) -> str | None:
    """Return the page's text, or None if it is binary or has no body."""
    charset = result.get("page", {}).get("charset")
    if not charset or (content := body(result)) is None:
        return None
    codec = PYTHON_CODECS.get(charset, charset)
    for mark, marked in BYTE_ORDER_MARKS.items():
        if content.startswith(mark):
            codec = marked
    return content.decode(codec, errors="replace")


def _extension(code: int, data: bytes) -> decimal.Decimal | msgpack.ExtType:
    return decimal.Decimal(data.decode()) if code == EXACT_NUMBER else msgpack.ExtType(code, data)


def main() -> None:
    with open(sys.argv[1], "rb") if len(sys.argv) > 1 else sys.stdin.buffer as stream:
        for result in read_results(stream):
            content, decoded = body(result), text(result)
            summary = {
                "url": result["url"],
                "outcome": result["outcome"],
                "bytes": None if content is None else len(content),
                "start": None if decoded is None else decoded[:40],
                "meta": result.get("meta"),
            }
            print(json.dumps(summary, default=str), flush=True)


if __name__ == "__main__":
    main()
