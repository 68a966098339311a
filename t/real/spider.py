"""Run by `scrapy runspider`: fetches rendered pages through the gate."""

import scrapy


class Rendered(scrapy.Spider):
    name = "rendered"
    custom_settings = {"TELNETCONSOLE_ENABLED": False, "RETRY_ENABLED": False}

    def start_requests(self):
        for n in range(int(self.pages)):
            url = f"{self.gate}/render?url={self.site}/page/{n}"
            yield scrapy.Request(url, headers={"X-Api-Key": self.key})

    def parse(self, response):
        yield {"text": response.css("#rendered::text").get()}
