"""The routes of `make chaos-nodes` that have every feature, and the backend behind them."""

import time
from dataclasses import dataclass

from harness.backend import Backend, Seen

PRICE, RENDERED, CACHED, INTERVAL = 3, 5, 1, 2

HTTP = """
    scrapegate_target_limit *          concurrency=20 rate=1000/1s wait=1s;
    scrapegate_target_limit denied.com deny;
    proxy_cache_path cache keys_zone=scrapes:1m;
    upstream pages {{ server 127.0.0.1:{port}; }}"""

TELLING = """
    proxy_set_header X-Workspace    $scrapegate_workspace;
    proxy_set_header X-Egress-Proxy $scrapegate_egress_url;
    proxy_set_header Upgrade        $http_upgrade;
    proxy_set_header Connection     $http_connection;"""

ROUTES = """
    location /full/ {{
        {shared}
        scrapegate_key_from     header=x-api-key bearer=sk_;
        scrapegate_user         $http_x_user workspace=$http_x_user_workspace;
        scrapegate_cors         https://app.example;
        scrapegate_scope        scrape;
        scrapegate_concurrency  queue timeout=300ms;
        scrapegate_capacity     pages 40 wait=300ms;
        scrapegate_target       url;
        scrapegate_check_number pages min=1 max=2 default=1;
        scrapegate_slots        pages;
        scrapegate_rendered     20000 if=render;
        scrapegate_cost         {price} rendered={rendered} cached={cached} per=pages;
        scrapegate_outcome      status=header:X-Target-Status;
        {telling}

        location /full/page   {{ proxy_pass http://pages; }}
        location /full/cached {{ include {conf}/cache.conf; proxy_pass http://pages; }}
        location /full/dry    {{ scrapegate_dry_run limits; proxy_pass http://pages; }}
        location /full/stated {{ scrapegate_cost {price} header=X-Cost; proxy_pass http://pages; }}
    }}
    location /session {{
        scrapegate_cost {interval} every=1s;
        proxy_buffering off;
        {telling}
        proxy_pass http://pages;
    }}"""


@dataclass
class Visit:
    seen: Seen
    began: float
    ended: float = float("inf")
    dropped: bool = False


class Pages(Backend):
    """`visits` has each request by its header X-Call, which no two requests share."""

    def __init__(self):
        self.visits = {}
        super().__init__()

    async def _answer(self, seen, query, releases, reader, writer):
        visit = self.visits[seen.headers["x-call"]] = Visit(seen, time.monotonic())
        self.seen.clear()
        try:
            return await super()._answer(seen, query, releases, reader, writer)
        finally:
            visit.ended = time.monotonic()
            visit.dropped = reader.at_eof() or bool(reader.exception())
