"""Reads a history as a customer does, and makes large ones without the traffic."""

import csv
import io
import time
import uuid
from collections import Counter
from datetime import UTC, datetime

from .admin import PREFIX
from .gate import KEY, TOKENS

ACCOUNT = "/scrapegate/account"
DAY = 86_400_000
SUMS = ("requests", "credits", "bytes")


def today():
    return int(time.time() * 1000) // DAY


def date(day):
    return datetime.fromtimestamp(day * DAY / 1000, UTC).date().isoformat()


def own(gate, path, key=KEY, **options):
    return gate.get(f"{ACCOUNT}/{path}", key, **options)


def as_admin(gate, path, **options):
    """For an answer that is not JSON."""
    return gate.get(PREFIX + path, None, {"Authorization": f"Bearer {TOKENS['admin']}"}, **options)


def pages(get, path):
    cursor = ""
    while cursor is not None:
        page = get(f"{path}{'&' if '?' in path else '?'}cursor={cursor}").json
        cursor = page["next"]
        yield page


def joined(get, path, name="rows"):
    return [item for page in pages(get, path) for item in page[name]]


def sums(rows):
    return tuple(sum(int(row[name]) for row in rows) for name in SUMS)


def credits_by(rows, name):
    found = Counter()
    for row in rows:
        found[row[name]] += row["credits"]
    return dict(found)


def table(text):
    text = text.decode() if isinstance(text, bytes) else text
    return list(csv.DictReader(io.StringIO(text, newline="")))


def charge(day, credits=1, key="one", domain="a.test", job="", ms=0):
    """A member of the journal with its score, as store/limits/charges.lua describes it."""
    name = uuid.uuid4().hex
    entry = [name, key, "ok", domain, job, 1000, 200, 1500, "", "/scrape", f"www.{domain}"]
    at = day * DAY + ms
    return "\t".join(map(str, [at, name, int(credits >= 0), credits, *entry])), at


def journal(client, charges, workspace="acme"):
    client.zadd(f"sg:{{{workspace}}}:v1:journal", dict(charges))
