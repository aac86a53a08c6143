"""Scrapy on a list of domain names, set up for a broad crawl. It writes JSON Lines."""

import json

import scrapy


class Domains(scrapy.Spider):
    name = "domains"
    custom_settings = {
        "CONCURRENT_REQUESTS": 300,
        "REACTOR_THREADPOOL_MAXSIZE": 100,
        "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.DownloaderAwarePriorityQueue",
        "DOWNLOAD_TIMEOUT": 15,
        "COOKIES_ENABLED": False,
        "RETRY_ENABLED": False,
        "ROBOTSTXT_OBEY": True,
        "TELNETCONSOLE_ENABLED": False,
    }

    def __init__(self, names, output):
        with open(names) as lines:
            self.urls = [f"https://{name}/" for name in lines.read().split()]
        self.output = open(output, "w")

    def start_requests(self):
        for url in self.urls:
            yield scrapy.Request(url, errback=self.fail, cb_kwargs={"url": url}, dont_filter=True)

    def parse(self, response, url):
        self.write({"url": url, "outcome": "ok", "status": response.status, "text": response.text})

    def fail(self, failure):
        self.write({"url": failure.request.cb_kwargs["url"], "outcome": "failed", "error": {"kind": failure.type.__name__}})

    def write(self, line):
        self.output.write(json.dumps(line, ensure_ascii=False) + "\n")

    def closed(self, reason):
        self.output.close()
