"""The cases of `make bench`: a gateway, its settings, and the traffic that it gets."""

import json
import os
from dataclasses import dataclass, field

from gateways import MIB, Haproxy, Limited, Lua, Proxy, Scrapegate
from harness.system import ROOT


def answer(body, kind="text/html", chunked=False):
    framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {len(body)}"
    if chunked:
        pieces = [body[at : at + 32768] for at in range(0, len(body), 32768)] + [b""]
        body = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces)
    return f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\n{framing}\r\n\r\n".encode() + body


@dataclass
class Case:
    """`id` is for ONLY=, and `name` for the tables. A "{}" in the path is one of 100 numbers."""

    id: str
    name: str
    gateway: type
    settings: dict = field(default_factory=dict)
    on_redis: bool = False
    keys: int = 1000
    path: str = "/"
    body: bytes | None = None
    answer: bytes = answer(b"x" * 1024)
    status: int = 200

    @property
    def metered(self):
        return "monthly_credits" in self.settings


METERED = {"monthly_credits": 10**12}

PLAIN = Case("plain", "plain nginx", Proxy)
CONTROL = Case("control", "plain nginx again, as the control", Proxy)
LIMITED = Case("limit-req", "`limit_req` and `limit_conn`", Limited)
HAPROXY = Case("haproxy", "HAProxy with a stick table", Haproxy)
LUA = Case("lua", "Lua with Redis", Lua, on_redis=True)

MEMORY = Case("memory", "scrapegate", Scrapegate)
REDIS = Case("redis", "scrapegate with Redis", Scrapegate, on_redis=True)
CREDITS = Case("credits", "scrapegate with credits", Scrapegate, METERED, on_redis=True)
FEATURES = Case(
    "features",
    "scrapegate with credits, a history, a pool and a target",
    Scrapegate,
    {
        **METERED,
        "http": "scrapegate_history; scrapegate_target_limit * concurrency=100;",
        "location": """scrapegate_fields_in query; scrapegate_target url;
            scrapegate_capacity scrapers 1000 wait=10s;""",
    },
    on_redis=True,
    path="/scrape?url=https://www.site-{}.com/",
)

# What Firecrawl's Python SDK sends for a scrape, and the form of its answer
POSTED = {
    "path": "/v2/scrape",
    "body": json.dumps(
        {
            "url": "https://www.example.com/products/1",
            "formats": ["markdown"],
            "onlyMainContent": True,
            "mobile": False,
            "skipTlsVerification": True,
            "removeBase64Images": True,
            "fastMode": False,
            "blockAds": True,
            "storeInCache": True,
            "maxAge": 14400000,
            "origin": "python-sdk",
        }
    ).encode(),
    "answer": answer(
        json.dumps(
            {"success": True, "data": {"markdown": "x" * 950, "metadata": {"statusCode": 200}}}
        ).encode(),
        "application/json",
    ),
}
PLAIN_POST = Case("plain-post", "plain nginx, a POST", Proxy, **POSTED)
PRESET = Case(
    "preset",
    "scrapegate, a POST through the Firecrawl preset",
    Scrapegate,
    {"routes": f"include {ROOT}/conf/presets/firecrawl.conf;"},
    on_redis=True,
    **POSTED,
)

KEYS = Case("keys", "scrapegate with 100,000 keys", Scrapegate, {"keys": 100000}, keys=100000)
SPENT = Case(
    "spent", "refusing a spent key", Scrapegate, {"rate": "1/1h"}, True, keys=1, status=429
)
LOCKED = Case(
    "locked",
    "refusing a locked address",
    Scrapegate,
    {"keys": 0, "http": "scrapegate_lockout 1/1h;"},
    on_redis=True,
    status=429,
)


def with_workers(case):
    settings = case.settings | {"workers": 2}
    return Case(f"{case.id}-workers", f"{case.name}, two workers", case.gateway, settings)


def with_large_answer(case, chunked):
    return Case(
        case.id + ("-chunked" if chunked else "-large"),
        case.name + (", 10 MiB chunked" if chunked else ", 10 MiB"),
        case.gateway,
        answer=answer(os.urandom(10 * MIB), chunked=chunked),
    )
