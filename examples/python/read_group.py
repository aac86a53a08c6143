"""Reads a job's results from `seeder serve` as one member of a group, with nothing but the standard library."""

import http.client
import json
import os
import time
import urllib.error
import urllib.request

API = os.environ.get("FETCHPOINT_API", "http://127.0.0.1:8420")


def call(path, body=None):
    """Returns the answer's headers and lines. While the server is away or busy, it tries again for five minutes."""
    headers = {"Authorization": "Bearer " + os.environ["FETCHPOINT_API_TOKEN"], "Content-Type": "application/json"}
    request = urllib.request.Request(API + path, body and json.dumps(body).encode(), headers)
    deadline = time.monotonic() + 300
    while True:
        try:
            with urllib.request.urlopen(request, timeout=60) as answer:
                return answer.headers, answer.read().splitlines()
        except urllib.error.HTTPError as error:
            if error.code < 500 and error.code != 429 or time.monotonic() > deadline:
                raise RuntimeError(f"{path}: {error.read().decode()}") from None
        except (OSError, http.client.HTTPException):
            if time.monotonic() > deadline:
                raise
        time.sleep(1)


def batches(job, group):
    """Yields lists of results until the job is done.

    A list is acknowledged when the next one is asked for, so store it first, within 15 seconds.
    If the program crashes before that, the list goes to a member again.
    """
    while True:
        headers, lines = call(f"/v1/jobs/{job}/results?group={group}&follow=true")
        if results := [json.loads(line) for line in lines]:
            yield results
            call(f"/v1/jobs/{job}/groups/{group}/ack", {"receipts": [result["receipt"] for result in results]})
        if headers.get("Fetchpoint-Done"):
            return
