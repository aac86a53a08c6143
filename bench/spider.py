"""Scrapy's side of the benchmark: the same job as colly's, in the same raw format."""

import scrapy


class Pages(scrapy.Spider):
    name = "pages"
    custom_settings = {
        "CONCURRENT_REQUESTS": 100,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 100,
        "DOWNLOAD_DELAY": 0,
        "TELNETCONSOLE_ENABLED": False,
    }

    def __init__(self, urls, output):
        with open(urls) as lines:
            self.start_urls = lines.read().split()
        self.output = open(output, "wb")

    def parse(self, response):
        self.output.write(f"{response.url} {len(response.body)}\n".encode() + response.body)

    def closed(self, reason):
        self.output.close()
