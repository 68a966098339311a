"""`make run`: a gate with its proxy, Redis, a runner, a scraper and sites, on loopback."""

import argparse
import base64
import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import ThreadingUDPServer

from events import Events
from names import PRIVATE, Names
from pages import Pages
from scraper import Scraper

DEMO = Path(__file__).resolve().parent
PRESETS = DEMO.parent / "conf/presets"
BUILD = Path(os.environ.get("SCRAPEGATE_BUILD", DEMO.parent / "build"))
NGINX = shutil.which("nginx") or "/usr/sbin/nginx"

DEMO_LINES = r"""
# A scrape
curl -i {scrape} {auth} --json '{{"url":"{site}/"}}'

# No key: 401
curl -i {scrape} --json '{{"url":"{site}/"}}'

# Six at once on a plan of five: one 429 CONCURRENCY_LIMIT_EXCEEDED
curl --no-progress-meter -Z --parallel-immediate '{scrape}?n=[1-6]' {auth} --json '{slow}'

# A site that throttles, at 2 a second: its 429 is free, and the next scrape waits for Retry-After
curl -s -o /dev/null -w '{timing}' '{scrape}?n=[1-4]' {auth} --json '{throttled}'

# A site on the deny list: 403 TARGET_DENIED
curl {scrape} {auth} --json '{{"url":"https://www.closed.example/"}}'

# A 12 MiB page, cut at 10 MiB; after three cuts its domain is paused
curl -s -D - -o /dev/null {scrape} {auth} --json '{{"url":"{other_site}/huge"}}'

# A small page with forty images of 1 MiB: the egress proxy cuts it at 20 MiB in all
curl -s -D - -o /dev/null {scrape} {auth} --json '{{"url":"{gallery}","jsRendering":true}}'

# A name that leads to a private address: the egress proxy refuses it
curl {scrape} {auth} --json '{{"url":"{intranet}"}}'

# A value out of bounds: 400
curl {scrape} {auth} --json '{{"url":"{site}/","timeoutMs":999999}}'

# A batch, in free slots
curl {gate}/datasets/v3/scrape {auth} --json '[{{"url":"{site}/"}},{{"url":"{site}/slow"}}]'

# The same from a file of URLs, to CSV
export SCRAPEGATE_URL={gate}/datasets/v3 SCRAPEGATE_KEY={key}
{build}/scrapegate job submit {directory}/urls.txt --wait --format csv

# A retry with the same Idempotency-Key is free, and gets the first answer from the cache
curl -s -w '{timing}' {scrape} {scrape} {auth} -H 'Idempotency-Key: 1' --json '{retried}'

# What was charged today, by outcome
curl '{gate}/scrapegate/account/history?by=outcome&format=csv' {auth}

# More than 100 requests in 10 s: 429 RATE_LIMIT_EXCEEDED
curl -s -w '\n' '{scrape}?n=[1-210]' {auth} --json '{{"url":"{site}/"}}' | sort | uniq -c -w 40
"""

OWN_LINES = """
# Any route of your scraper at {upstream}
curl -i {gate}/ {auth}

# No key: 401
curl -i {gate}/
"""

PRESET_LINES = """
# A first call of your scraper at {upstream}
curl -i {auth} {gate}{first}

# A route that the preset keeps closed: 404
curl -i {auth} {gate}/admin
"""

EXAMPLE = "https://example.com/"
FIRST_CALLS = {
    "browserless": f"""/content --json '{{"url":"{EXAMPLE}"}}'""",
    "crawl4ai": f"""/md --json '{{"url":"{EXAMPLE}"}}'""",
    "firecrawl": f"""/v2/scrape --json '{{"url":"{EXAMPLE}"}}'""",
    "flaresolverr": f"""/v1 --json '{{"cmd":"request.get","url":"{EXAMPLE}"}}'""",
    "prerender": f"/{EXAMPLE}",
    "scrapyd": "/listprojects.json",
    "splash": f"/render.html -G -d url={EXAMPLE}",
}

OPERATING_LINES = """\
The console, which takes your key, is at {gate}/scrapegate/
To sign up a customer:

export SCRAPEGATE_ADMIN={gate}/scrapegate/admin SCRAPEGATE_TOKEN_FILE={directory}/admin.token
{build}/scrapegate workspace create shop --plan starter
{build}/scrapegate key new shop --manage

To see what all customers have used (events.log has their events, such as job.finished):

{build}/scrapegate usage --by key --csv

To see the sites that are scraped, and to slow one down:

{build}/scrapegate target list
{build}/scrapegate target set localhost --rate 20/1m
"""


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def serve(handler: type[BaseHTTPRequestHandler], host: str = "127.0.0.1") -> str:
    server = Server((host, 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"{host}:{server.server_port}"


def serve_names() -> str:
    server = ThreadingUDPServer(("127.0.0.1", 0), Names)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"127.0.0.1:{server.server_address[1]}"


def reserve_address(stack: ExitStack) -> str:
    """nginx can listen on a port that is only bound, but the system gives it to nobody else."""
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return f"127.0.0.1:{holder.getsockname()[1]}"


def start(
    stack: ExitStack, directory: Path, command: list[str], ready: Callable[[], bool]
) -> "subprocess.Popen[bytes]":
    # After Ctrl-C, a Popen in a "with" would wait only a quarter of a second for its process.
    process = subprocess.Popen(command, cwd=directory)
    stack.callback(process.wait)
    stack.callback(process.terminate)

    deadline = time.monotonic() + 20
    while not ready():
        if process.poll() is not None or time.monotonic() > deadline:
            sys.exit(f"{command[0]} did not start")
        time.sleep(0.02)
    return process


def configure(directory: Path, port: int, upstream: str, preset: str, egress: str) -> str:
    """Writes the configuration and returns a new key."""
    values = {
        "BUILD": BUILD,
        "CONF": DEMO.parent / "conf",
        "DIRECTORY": directory,
        "EGRESS": egress,
        "EVENTS": serve(Events),
        "NAMES": serve_names(),
        "PORT": port,
        "ROUTES": PRESETS / f"{preset}.conf" if preset else "routes.conf",
        "UPSTREAM": upstream,
    }

    def filled(name: str) -> str:
        return re.sub("@([A-Z]+)@", lambda m: str(values.get(m[1])), (DEMO / name).read_text())

    text = filled("nginx.conf")
    (directory / "routes.conf").write_text(filled("routes.conf"))

    # As root, workers would become "nobody", who cannot enter the private directory.
    (directory / "nginx.conf").write_text(text + ("user root;\n" if os.geteuid() == 0 else ""))

    (directory / "spool").mkdir()
    (directory / "scrapegate").symlink_to(DEMO.parent / "www")
    for name in ("admin.token", "metrics.token"):
        (directory / name).write_text(secrets.token_hex(32) + "\n")
    secret = base64.b64encode(secrets.token_bytes(32)).decode()
    (directory / "events.secret").write_text(f"whsec_{secret}\n")
    Events.log = directory / "events.log"
    accounts = shutil.copy(DEMO / "accounts.json", directory)
    command = [BUILD / "scrapegate", "key", "new", "--accounts", accounts, "--workspace", "demo"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def has_runner(port: int) -> bool:
    with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/scrapegate/admin/health")
        return bool(json.load(connection.getresponse()).get("runner"))


def check_port(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError) as error:
        sys.exit(f"Cannot listen on port {port} ({error}). Choose another: make run PORT=8081")


def run(stack: ExitStack, port: int, upstream: str, preset: str) -> None:
    check_port(port)
    directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="scrapegate-")))
    key = configure(directory, port, upstream or serve(Scraper), preset, reserve_address(stack))

    redis = ["redis-server", "--port", "0", "--unixsocket", "redis.sock", "--logfile", "redis.log"]
    redis += ["--appendonly", "yes"]
    start(stack, directory, redis, (directory / "redis.sock").exists)
    nginx = [NGINX, "-p", f"{directory}/", "-c", "nginx.conf", "-e", "stderr"]
    gate = start(stack, directory, nginx, (directory / "nginx.pid").exists)

    url = f"http://127.0.0.1:{port}"
    runner = [f"{BUILD}/scrapegate", "runner", "--token-file", "admin.token"]
    runner += ["--admin", f"{url}/scrapegate/admin"]
    start(stack, directory, runner, lambda: has_runner(port))
    site = "" if upstream else f"http://{serve(Pages)}"
    other_site = site.replace("127.0.0.1", "localhost")
    intranet = "" if upstream else f"http://{serve(Pages, PRIVATE)}/"
    (directory / "urls.txt").write_text(f"{site}/\n{site}/slow\n")
    lines = (PRESET_LINES if preset else OWN_LINES if upstream else DEMO_LINES).format(
        first=FIRST_CALLS.get(preset),
        gate=url,
        scrape=f"{url}/api/v1/scrape",
        auth=f"-H 'X-Api-Key: {key}'",
        key=key,
        build=BUILD,
        directory=directory,
        site=site,
        slow=f'{{"url":"{site}/slow"}}',
        retried=f'{{"url":"{site}/slow?again"}}',
        other_site=other_site,
        gallery=f"{site}/gallery".replace("127.0.0.1", "gallery.example"),
        intranet=intranet.replace(PRIVATE, "intranet.example"),
        throttled=f'{{"url":"{other_site}/throttled"}}',
        timing=r"%{http_code} after %{time_total} s, cost %header{x-request-cost}\n",
        upstream=upstream,
    )
    print(f"\nscrapegate is running at {url}\nYour key: {key}\n{lines}")
    print(OPERATING_LINES.format(gate=url, directory=directory, build=BUILD))
    print(f"The configuration and the logs are in {directory}")
    print("Ctrl-C stops everything.", flush=True)

    sys.exit(gate.wait())


def host_and_port(text: str) -> str:
    address = text.strip().removeprefix("http://").rstrip("/")
    if address and not re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?", address):
        raise argparse.ArgumentTypeError("UPSTREAM must be host:port, such as 127.0.0.1:3000")
    return address


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--upstream", type=host_and_port, default="")
    parser.add_argument("--preset", type=str.lower, choices=["", *FIRST_CALLS], default="")
    options = parser.parse_args()
    if options.preset and not options.upstream:
        parser.error("PRESET needs UPSTREAM=host:port, where that scraper listens")

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)

    with suppress(KeyboardInterrupt), ExitStack() as stack:
        run(stack, options.port, options.upstream, options.preset)


if __name__ == "__main__":
    main()
