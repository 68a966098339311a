"""What the tests of packages, images and other builds share."""

import contextlib
import json
import re
import subprocess
import uuid
from pathlib import Path
from urllib.parse import urlsplit

from harness.client import Http1, connect
from harness.egress import PRIVATE, Proxy, Target, echo
from harness.gate import KEY, accounts
from harness.system import BUILD, ROOT, listening, wait_for

FETCHED = BUILD / "fetched"
ACCOUNTS = json.dumps(accounts())


def attempt(*command, **options):
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, timeout=900, **options)


def run(*command, **options):
    result = attempt(*command, **options)
    assert result.returncode == 0, (result.stdout + result.stderr)[-4000:]
    return result.stdout


def files(directory):
    """The content of each file by its relative path."""
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory): path.read_bytes() for path in paths}


def dead_links(manual):
    """The links of the pages under this directory that lead to no file."""
    links = [
        page.parent / path
        for page in manual.rglob("*.md")
        for path in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    ]
    assert links
    return [link for link in links if not link.exists()]


def get(port, path="/", key=KEY, body=None):
    client = Http1(connect(port))
    try:
        headers = [("Authorization", f"Bearer {key}")] if key else []
        client.send("POST" if body else "GET", path, headers, body)
        return client.answer()
    finally:
        client.close()


def check_main_job(port, backend, key=KEY):
    wait_for(lambda: listening(port), "the gate to listen")
    path = f"/{uuid.uuid4().hex}"

    assert get(port, f"{path}/keyless", key=None).status == 401
    assert get(port, f"{path}/keyed", key).status == 200
    assert [x.target for x in backend.seen if x.target.startswith(path)] == [f"{path}/keyed"]


def check_egress(port, backend, key=KEY, site_name="127.0.0.1"):
    """The gate sends X-Egress-Proxy, and its proxy allows any port of 127.0.0.1."""
    wait_for(lambda: listening(port), "the gate to listen")
    with contextlib.ExitStack() as stack:
        site, private = Target(echo), Target(echo, PRIVATE)
        customer = Http1(connect(port))
        for end in site.stop, private.stop, customer.close:
            stack.callback(end)
        customer.send("GET", "/?hold", [("X-Api-Key", key)])
        backend.wait_active(1)
        ticket, proxy = backend.seen[-1].headers["x-egress-proxy"], Proxy()
        proxy.port = urlsplit(ticket).port

        with proxy.tunnel(f"{site_name}:{site.port}", ticket) as tunnel:
            tunnel.write(b"hello")
            assert tunnel.read(5) == b"hello"
        assert proxy.ask(private.address, ticket) == "403 PRIVATE_ADDRESS"
        assert proxy.ask(site.address) == "407 TICKET_REQUIRED"
        backend.release()
        assert customer.answer().status == 200


def check_batch(port, key, url="https://a.test/"):
    health = "/scrapegate/admin/health"
    wait_for(lambda: listening(port) and get(port, health, None).json["runner"], "the runner")
    records = get(port, "/datasets/v3/scrape", key, json.dumps([{"url": url}] * 3).encode()).json

    assert [record["input"] for record in records] == [{"url": url}] * 3


def check_page(port):
    """Every file of the console is served, also where the released operating.conf has it."""
    console = files(ROOT / "www/console")
    assert get(port, "/scrapegate/", key=None).body == console.pop(Path("index.html"))
    for name, content in console.items():
        assert get(port, f"/scrapegate/console/{name}", key=None).body == content
        assert get(port, f"/scrapegate/admin/console/{name}", key=None).body == content
