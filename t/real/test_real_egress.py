"""Real Chromium through the egress proxy: under Browserless, Puppeteer and prerender."""

import base64
import contextlib
import json
import re
import socket
import ssl
import struct
import threading
from urllib.parse import parse_qs, urlsplit

import pytest
from scrapers import HERE, OWN_TOKEN, output, run_prerender, run_renderer

from harness.dns import Dns
from harness.egress import ALLOW, PRIVATE, Proxy, Target, stream
from harness.gate import KEY, accounts
from harness.system import ROOT, certify

MIB = 1 << 20
LIMIT = 20 * MIB
NAMES = {"site.test": ["127.0.0.1"], "other.test": ["127.0.0.1"], "inside.test": [PRIVATE]}
BROWSERLESS = f"set $scraper_token {OWN_TOKEN}; include {ROOT}/conf/presets/browserless.conf;"
DONE = {"waitForSelector": {"selector": "#done"}}

# A bitmap of 512 by 512 pixels. The browser would give up on bytes that are no image.
IMAGE = b"BM" + struct.pack("<6I2H", MIB + 54, 0, 54, 40, 512, 512, 1, 32)
IMAGE = IMAGE.ljust(MIB + 54, b"\0")

RENDERED = "<p id=rendered></p><script>rendered.textContent = 'made at ' + location.origin</script>"


class Site(Target):
    """`pages` has the HTML for some paths, and `heads` the head of every request."""

    def __init__(self, tls=None):
        self.tls, self.pages, self.heads = tls, {}, []
        super().__init__(self.answer)
        self.url = f"{'https' if tls else 'http'}://site.test:{self.port}"

    def answer(self, sock):
        with self.tls.wrap_socket(sock, server_side=True) if self.tls else sock as client:
            head = b""
            while b"\r\n\r\n" not in head:
                if not (piece := client.recv(1 << 16)):
                    return
                head += piece
            self.heads.append(head.decode())
            status, fields, body = self.route(urlsplit(head.split()[1].decode()), head)
            fields += f"\r\nContent-Length: {len(body)}\r\nConnection: close"
            client.sendall(f"HTTP/1.1 {status} X\r\n{fields}\r\n\r\n".encode() + body)

    def route(self, url, head):
        if url.path == "/image":
            return 200, "Content-Type: image/bmp", IMAGE
        if url.path == "/moved":
            return 302, f"Location: {parse_qs(url.query)['to'][0]}", b""
        if url.path == "/file":
            return 200, "Content-Disposition: attachment; filename=pulled.bin", IMAGE
        if url.path == "/locked" and b"\r\nauthorization:" not in head.lower():
            return 401, 'WWW-Authenticate: Basic realm="a"', b"locked"
        return 200, "Content-Type: text/html", self.pages.get(url.path, RENDERED).encode()

    def credentials(self):
        found = re.findall(r"(?im)^(?:proxy-)?authorization: Basic (\S+)", "".join(self.heads))
        return {base64.b64decode(text).decode() for text in found}


class PrivateNetwork:
    """A server of its own for each way that greedy.js tries."""

    WAYS = ("redirect", "frame", "image", "fetch", "tls", "websocket", "worker", "name")

    def __init__(self):
        self.servers = {way: Target(lambda sock: None, PRIVATE) for way in (*self.WAYS, "turn")}
        self.stun = socket.socket(type=socket.SOCK_DGRAM)
        self.stun.bind((PRIVATE, 0))
        self.stun.setblocking(False)
        self.to = {way: server.address for way, server in self.servers.items()}
        self.to["name"] = self.to["name"].replace(PRIVATE, "inside.test")
        self.to["stun"] = "{}:{}".format(*self.stun.getsockname())
        script = (HERE / "greedy.js").read_text()
        self.page = f"<body><script>const to = {json.dumps(self.to)};\n{script}</script>"

    def reached(self):
        ways = {way for way, server in self.servers.items() if server.connections}
        with contextlib.suppress(BlockingIOError):
            self.stun.recv(1, socket.MSG_PEEK)
            ways.add("stun")
        return ways

    def assert_refused(self, gate, proxy):
        for way in self.WAYS:
            proxy.entry(gate, status="PRIVATE_ADDRESS", target=self.to[way])
        assert self.reached() == set()

    def stop(self):
        self.stun.close()
        for server in self.servers.values():
            server.stop()


class Meter(Target):
    """Stands between the browser and the proxy, and counts what the browser is sent."""

    def __init__(self, proxy):
        self.proxy, self.pieces = proxy, []
        super().__init__(self.relay)

    def relay(self, browser):
        with socket.create_connection(("127.0.0.1", self.proxy.port)) as proxy:
            threading.Thread(target=self.pump, args=(browser, proxy, []), daemon=True).start()
            self.pump(proxy, browser, self.pieces)

    @staticmethod
    def pump(source, sink, pieces):
        with contextlib.suppress(OSError):
            while piece := source.recv(1 << 18):
                pieces.append(len(piece))
                sink.sendall(piece)
            sink.shutdown(socket.SHUT_WR)


@pytest.fixture(scope="module")
def renderer(tmp_path_factory):
    with run_renderer(tmp_path_factory.mktemp("renderer")) as port:
        yield port


@pytest.fixture
def proxy():
    return Proxy()


@pytest.fixture
def site(running):
    return running(Site())


@pytest.fixture
def secure_site(running, tmp_path):
    certify(tmp_path, "site.test")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "site.test.crt", tmp_path / "site.test.key")
    return running(Site(tls))


@pytest.fixture
def private(running, site):
    network = running(PrivateNetwork())
    site.pages["/greedy"] = network.page
    return network


@pytest.fixture
def start_gate(start_node, running):
    def started(backend, server, *proxies):
        return start_node(
            backend=backend,
            accounts=accounts(monthly_credits=100),
            mode=None,
            server=server,
            stream=stream(running(Dns(NAMES)), *proxies),
        )

    return started


@pytest.fixture(params=["browserless", "renderer"], ids=["browserless", "puppeteer"])
def start_ticketed(request, start_gate, proxy):
    """Starts a gate whose `scrape(url)` renders a page with a ticket."""
    path, server, more = {
        "browserless": ("/content", BROWSERLESS, {}),
        "renderer": ("/api/v1/scrape", f"include {ROOT}/conf/scrape-api.conf;", {"jsRendering": 1}),
    }[request.param]

    def started(via=proxy.address):
        backend = request.getfixturevalue(request.param)
        gate = start_gate(backend, f"{server} scrapegate_egress_via {via};", proxy)
        gate.scrape = lambda url, **fields: gate.post({"url": url} | more | fields, path)
        return gate

    return started


def test_plain_and_secure_pages_are_rendered_and_see_no_ticket(
    start_ticketed, proxy, site, secure_site
):
    gate = start_ticketed()

    for server in (site, secure_site):
        answer = gate.scrape(f"{server.url}/")

        assert f"made at {server.url}</p>".encode() in answer.body
        assert "x-response-truncated" not in answer.headers
        user = proxy.entry(gate, status="PASSED", target=f"site.test:{server.port}")["user"]
        assert user and user not in "".join(server.heads) and server.credentials() == set()
        assert "\nproxy-" not in "".join(server.heads).lower()


@pytest.mark.parametrize("which", ["site", "secure_site"])
def test_forty_images_are_cut_marked_and_charged_and_three_such_pause_the_domain(
    request, start_ticketed, running, proxy, redis, which
):
    server, meter = request.getfixturevalue(which), running(Meter(proxy))
    gate = start_ticketed(meter.address)
    count = "document.title = [...document.images].filter((image) => image.naturalWidth).length"
    for images in (15, 40):
        tags = "".join(f"<img src=/image?{n}>" for n in range(images))
        server.pages[f"/{images}"] = f'<body onload="{count}">{tags}'

    whole = gate.scrape(f"{server.url}/15")
    assert b"<title>15</title>" in whole.body and "x-response-truncated" not in whole.headers

    for _ in range(3):
        meter.wait_closed()
        meter.pieces.clear()
        cut = gate.scrape(f"{server.url}/40")
        meter.wait_closed()

        print(f"the browser was sent 20 MiB and {sum(meter.pieces) - LIMIT} bytes")
        assert (cut.status, cut.headers["x-response-truncated"]) == (200, "true")
        assert cut.headers["x-request-cost"] == "1"
        assert LIMIT - 2 * MIB < sum(meter.pieces) <= LIMIT + 256 * 1024

    paused = gate.scrape(f"{server.url}/")
    assert paused.code == "TARGET_RESPONSE_TOO_LARGE" and "retry-after" in paused.headers
    assert gate.scrape(server.url.replace("site", "other")).status == 200
    assert redis.credits() == (5, 0)


def test_without_the_proxy_a_page_reaches_the_private_network(
    start_gate, browserless, proxy, site, private
):
    """This shows that each way of the next test is one. The browser cannot resolve the name."""
    gate = start_gate(browserless, f"scrapegate_private_targets allow; {BROWSERLESS}", proxy)

    assert gate.post({"url": f"http://{site.address}/greedy"} | DONE, "/content").status == 200
    assert private.reached() == set(private.to) - {"name"}


def test_no_way_leads_to_the_private_network(start_ticketed, proxy, site, private):
    gate = start_ticketed()

    assert gate.scrape(f"{site.url}/greedy", **DONE).status == 200
    private.assert_refused(gate, proxy)


def test_a_page_that_is_itself_private_is_refused_and_free(start_ticketed, site, private, redis):
    gate, name = start_ticketed(), private.to["name"]

    for url in (f"http://{name}/", f"{site.url}/moved?to=http://{private.to['redirect']}/"):
        answer = gate.scrape(url)
        assert "403" in (
            answer.headers.get("x-response-code"),
            answer.headers.get("x-target-status"),
        )
    assert b"ERR_TUNNEL_CONNECTION_FAILED" in gate.scrape(f"https://{name}/").body
    assert private.reached() == set() and redis.credits() == (0, 0)


def test_a_site_that_asks_for_credentials_gets_the_ticket_only_inside_tls(
    start_ticketed, proxy, site, secure_site
):
    """page.authenticate() answers one challenge for each request, whoever makes it.

    The proxy's own takes that of the page, so here a frame asks.
    """
    gate = start_ticketed()

    for server in (site, secure_site):
        server.pages["/"] = "<iframe src=/locked></iframe>"
        assert gate.scrape(server.url).status == 200

    assert sum("/locked" in head for head in site.heads) > 1 and site.credentials() == set()
    [ticket] = secure_site.credentials()
    proxy.entry(gate, status="PASSED", user=ticket.partition(":")[0])
    assert proxy.ask(site.address, f"http://{ticket}@{proxy.address}") == "407 TICKET_INVALID"


def test_a_customers_credentials_reach_the_site_in_other_ways(
    start_gate, browserless, proxy, site, secure_site
):
    gate = start_gate(browserless, BROWSERLESS + proxy.via, proxy)
    header = {"Authorization": "Basic " + base64.b64encode(b"in:header").decode()}

    for server in (site, secure_site):
        url = f"{server.url}/locked"
        in_url = url.replace("//", "//in:url@")
        for body in ({"url": in_url}, {"url": url, "setExtraHTTPHeaders": header}):
            assert b"made at" in gate.post(body, "/content").body
        assert server.credentials() == {"in:url", "in:header"}


@pytest.mark.parametrize("route", ["/scrape", "/screenshot", "/chromium/pdf"])
def test_the_other_routes_of_browserless(start_gate, browserless, proxy, site, route):
    gate = start_gate(browserless, BROWSERLESS + proxy.via, proxy)
    more = {"elements": [{"selector": "p"}]} if route == "/scrape" else {}

    answer = gate.post({"url": site.url} | more, f"{route}?timeout=60000")

    assert (answer.status, answer.headers["x-response-code"]) == (200, "200")
    proxy.entry(gate, status="PASSED", target=f"site.test:{site.port}")


def test_a_customers_html_loads_an_image_through_a_proxy_that_has_a_name(
    start_gate, browserless, proxy, site, secure_site
):
    """The image is then the first request that the proxy asks for a ticket."""
    via = f"scrapegate_egress_via localhost:{proxy.port};"
    gate = start_gate(browserless, BROWSERLESS + via, proxy)

    for server in (site, secure_site):
        html = f"<img src={server.url}/image onload='document.title = naturalWidth'>"
        assert b"<title>512</title>" in gate.post({"html": html}, "/content").body


def test_a_page_does_not_reach_the_host_of_browserless(start_gate, browserless, running, site):
    """Browserless puts its own host on the bypass list. Here the proxy closes all other ports."""
    proxy, neighbour = Proxy(f"allow=127.0.0.1 ports={site.port}"), running(Site())
    gate = start_gate(browserless, BROWSERLESS + proxy.via, proxy)
    site.pages["/"] = f"<img src=http://{neighbour.address}/image>"

    assert gate.post({"url": site.url}, "/content").status == 200
    proxy.entry(gate, status="PORT_CLOSED", target=neighbour.address)
    assert neighbour.connections == 0


def test_browserless_saves_no_download(start_gate, browserless, proxy, site, tmp_path_factory):
    page = "<a href=/file>a</a><script>document.links[0].click()</script>"
    site.pages["/"], home = page, tmp_path_factory.getbasetemp()
    body = {"url": f"http://{site.address}/", "waitForTimeout": 3000}
    server = f"scrapegate_private_targets allow; {BROWSERLESS}"

    assert start_gate(browserless, server + proxy.via, proxy).post(body, "/content").status == 200
    assert any("/file" in head for head in site.heads) and not list(
        home.glob("browserless*/Downloads/*")
    )

    assert start_gate(browserless, server, Proxy()).post(body, "/content").status == 200
    assert list(home.glob("browserless*/Downloads/*"))


def test_functions_and_sessions_through_a_proxy_without_tickets(
    start_gate, browserless, proxy, site, private
):
    """The setting of docs/backends.md."""
    shared = Proxy(f"{ALLOW} from=127.0.0.1")
    manual = (ROOT / "docs/backends.md").read_text()
    [setter] = re.findall(r"scrapegate_set_field query:launch .*?;\n", manual, re.S)
    setter = setter.replace("10.0.0.5:3129", shared.address)
    gate = start_gate(browserless, setter + BROWSERLESS + proxy.via, proxy, shared)
    code = f"""export default async ({{ page }}) => {{
        await page.goto('{site.url}/greedy');
        await page.waitForSelector('#done');
        return 'done'; }}"""
    endpoint = f"ws://127.0.0.1:{gate.port}?token={KEY}"

    assert gate.post({"code": code}, "/function").body.strip() == b"done"
    private.assert_refused(gate, shared)
    assert output("node", HERE / "puppeteer.mjs", endpoint, site.url).startswith("made at")
    assert gate.post({"code": code}, "/function?launch={}").code == "VALIDATION_FAILED"

    assert b"made at" in gate.post({"url": site.url}, "/content").body
    assert proxy.entry(gate, status="PASSED")["user"]


def test_prerender_through_a_proxy_without_tickets(
    start_gate, site, secure_site, private, tmp_path
):
    """With the flags of docs/backends.md."""
    proxy = Proxy(f"{ALLOW} from=127.0.0.1 limit=512k")
    manual = (ROOT / "docs/backends.md").read_text()
    flags = re.findall(r"'(--.*?)'", re.search(r"extraChromeFlags: \[.*?\]", manual, re.S)[0])
    site.pages["/large"] = "<img src=/image>"

    with run_prerender(tmp_path, f"--proxy-server=http://{proxy.address}", *flags) as port:
        gate = start_gate(port, f"include {ROOT}/conf/presets/prerender.conf;", proxy)

        for url in (site.url, secure_site.url):
            assert f"made at {url}</p>".encode() in gate.get(f"/render?url={url}/").body
        assert gate.get(f"/render?url=http://{private.to['name']}/").status == 403
        assert gate.get(f"/render?url={site.url}/greedy").status == 200
        private.assert_refused(gate, proxy)

        large = gate.get(f"/render?url={site.url}/large")
        assert large.status == 200 and "x-response-truncated" not in large.headers
        proxy.entry(gate, status="BYTE_LIMIT_EXCEEDED")
