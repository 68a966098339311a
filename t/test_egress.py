"""The egress proxy's tunnels, the addresses that it refuses, and its configuration."""

import os
import random
import select
import socket
import ssl
import struct
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from harness.admin import Admin, metrics
from harness.dns import Dns
from harness.egress import (
    ALLOW,
    LOG_FORMAT,
    PRIVATE,
    Proxy,
    Target,
    Unanswered,
    echo,
    head,
    read_all,
    stream,
    tap,
    verdict,
)
from harness.gate import NGINX, load_modules
from harness.system import BUILD, PATIENCE, certify, kill_group, listening, spawn, wait_for

pytest_plugins = ["harness.egress_fixtures"]

MIB = 1 << 20
TRUSTED = f"{ALLOW} from=127.0.0.1"
STRANGER = "127.0.0.3"
REFUSED = "403 PRIVATE_ADDRESS"
DENIED = "403 TARGET_DENIED"
NAMES = {
    "site.test": ["127.0.0.1"],
    "six.test": ["::1"],
    "both.test": ["::1", "127.0.0.1"],
    "private.test": [PRIVATE],
    "first.test": [PRIVATE, "127.0.0.1"],
    "last.test": ["127.0.0.1", "::1", PRIVATE],
    "mapped.test": ["127.0.0.1", f"::ffff:{PRIVATE}"],
    # More than the proxy would try, with the private one after them.
    "crowd.test": [*(f"127.0.1.{n}" for n in range(1, 9)), PRIVATE],
    **dict.fromkeys(["no.test", "www.no.test", "ok.no.test", "piano.test"], ["127.0.0.1"]),
}


@pytest.fixture(scope="module")
def shared(start_shared):
    proxy = Proxy(f"{TRUSTED} from=::1 allow=127.0.1.0/24")
    proxy.more = f"listen [::1]:{proxy.port};"
    limits = "scrapegate_target_limit no.test deny; scrapegate_target_limit ok.no.test rate=9/s;"
    return start_shared(proxy, http=limits, names=NAMES)


@pytest.fixture
def start_proxy(start_own_node):
    return lambda *proxies, **settings: start_own_node(*proxies, names=NAMES, **settings)


@pytest.fixture
def private(running, site):
    """On the site's port. Nothing may ever connect to it."""
    target = running(Target(echo, PRIVATE, site.port))
    yield target
    with socket.create_connection((PRIVATE, site.port), PATIENCE) as last:
        last.sendall(b"x")
        assert (last.recv(1), target.connections) == (b"x", 1)


def is_readable(connection):
    poll = select.poll()
    poll.register(connection.sock, select.POLLIN)
    return bool(poll.poll(0))


def reset(sock):
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.close()


@pytest.mark.parametrize("source", ["127.0.0.1", "::1"])
def test_tunnels_over_ipv4_and_ipv6(node, proxy, running, site, source):
    six = running(Target(echo, "::1", site.port))
    peers = {
        "127.0.0.1": site,
        "site.test": site,
        "SITE.Test.": site,
        "both.test": site,
        "[::1]": six,
        "[0:0:0:0:0:0:0:1]": six,
        "six.test": six,
    }

    for host, peer in peers.items():
        with proxy.tunnel(f"{host}:{site.port}", source=source) as tunnel:
            assert tunnel.echoes()
        peer.wait_closed()

    assert (site.connections, six.connections) == (4, 3)
    assert proxy.entry(node.gate, target=f"six.test:{site.port}")["peer"] == six.address


def test_the_next_address_is_tried(proxy, running):
    closed = running(Unanswered())
    running(Target(echo, "::1", closed.port))

    with proxy.tunnel(f"both.test:{closed.port}") as tunnel:
        assert tunnel.echoes()


def test_tls_with_curl_and_urllib(node, running, tmp_path):
    certify(tmp_path, "site.test", "-addext", "subjectAltName=DNS:site.test")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "site.test.crt", tmp_path / "site.test.key")
    page, heard = random.randbytes(3 * MIB), []

    def serve(sock):
        with context.wrap_socket(sock, server_side=True) as tls:
            heard.append(tls.recv(9999))
            tls.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(page), page))

    url = f"https://site.test:{running(Target(serve)).port}/"
    fetch = (
        "import sys, urllib.request as u; sys.stdout.buffer.write(u.urlopen(sys.argv[1]).read())"
    )
    scrape = node.scrape()
    environment = {
        "PATH": os.environ["PATH"],
        "https_proxy": scrape.ticket,
        **dict.fromkeys(["SSL_CERT_FILE", "CURL_CA_BUNDLE"], tmp_path / "site.test.crt"),
    }

    for command in (["curl", "-q", "-sS"], [sys.executable, "-c", fetch]):
        assert subprocess.check_output([*command, url], env=environment, timeout=60) == page

    assert [b"proxy" in request.lower() for request in heard] == [False, False]
    assert 6 * MIB < int(scrape.finish().headers["x-egress-bytes"]) < 6.2 * MIB


@pytest.mark.parametrize("size", [1, 5000, 100000])
def test_bytes_that_come_with_the_head_are_passed_on(proxy, site, size):
    early = random.randbytes(size)

    with proxy.open(head(f"CONNECT site.test:{site.port} HTTP/1.1") + early) as tunnel:
        answer = tunnel.head()
        assert (answer.status, tunnel.read(size), tunnel.echoes()) == (200, early, True)

    assert not {"content-length", "transfer-encoding"} & answer.headers.keys()


def test_a_head_in_single_bytes(node, proxy, site):
    request = head(f"CONNECT {site.address} HTTP/1.1", node.scrape().ticket, ["Host: x"])

    with proxy.open(source=STRANGER) as tunnel:
        for byte in request:
            tunnel.write(bytes([byte]))
            time.sleep(0.001)
        assert (tunnel.head().status, tunnel.echoes()) == (200, True)


def test_a_target_that_speaks_first_comes_after_the_200(proxy, running):
    target = running(Target(lambda sock: sock.sendall(b"hello")))

    for _ in range(20):
        with proxy.tunnel(target.address) as tunnel:
            assert tunnel.rest() == b"hello"


def test_megabytes_pass_unchanged_in_both_directions_at_once(proxy, site):
    def both_ways(seed):
        data = random.Random(seed).randbytes(12 * MIB)
        with proxy.tunnel(site.address) as tunnel:
            sending = pool.submit(tunnel.write, data)
            same = tunnel.read(len(data)) == data
            sending.result()
        return same

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(both_ways, range(3))) == [True] * 3


def test_a_slow_reader_holds_the_target_back_and_loses_nothing(start_proxy, running):
    data, sent = random.randbytes(MIB), []

    def serve(sock):
        for _ in range(96):
            sock.sendall(data)
            sent.append(data)

    proxy = start_proxy(Proxy(f"{TRUSTED} limit=96m")).proxy
    with proxy.tunnel(running(Target(serve)).address) as tunnel:
        time.sleep(0.3)
        # The kernel's buffers take some.
        assert len(sent) < 64
        assert all(tunnel.read(MIB) == data for _ in range(96))
        assert tunnel.rest() == b""


@pytest.mark.parametrize("with_head", [False, True])
def test_a_client_that_has_finished_sending_still_gets_its_answer(proxy, running, with_head):
    target = running(Target(lambda sock: sock.sendall(read_all(sock) * 1000)))
    data = random.randbytes(5000)

    with proxy.open(head(f"CONNECT {target.address} HTTP/1.1")) as tunnel:
        assert with_head or tunnel.head().status == 200
        tunnel.write(data)
        tunnel.sock.shutdown(socket.SHUT_WR)
        assert not with_head or tunnel.head().status == 200
        assert tunnel.rest() == data * 1000


def test_a_target_that_has_finished_sending_still_gets_the_upload(proxy, running):
    data, heard = random.randbytes(5 * MIB), []

    def serve(sock):
        sock.sendall(b"done")
        sock.shutdown(socket.SHUT_WR)
        heard.append(read_all(sock))

    with proxy.tunnel(running(Target(serve)).address) as tunnel:
        assert tunnel.rest() == b"done"
        tunnel.write(data)

    assert wait_for(lambda: heard, "the upload") == [data]


def test_a_reset_on_either_side_ends_the_other(proxy, running, site):
    tunnel = proxy.tunnel(site.address)
    assert tunnel.echoes()
    tunnel.file.close()
    reset(tunnel.sock)
    site.wait_closed()

    with proxy.tunnel(running(Target(lambda sock: sock.recv(1) and reset(sock))).address) as tunnel:
        tunnel.write(b"x")
        assert tunnel.rest() == b""


def test_private_addresses_are_refused_in_any_spelling(proxy, site, private):
    hosts = [PRIVATE, "127.0.0.2.", "127.2", "127.0.2", "127.0.0.02", "2130706434", "0x7f000002"]
    hosts += ["0x7F.0.0.2", "[::ffff:127.0.0.2]", "[::FFFF:7f00:2]", "[0:0:0:0:0:ffff:7f00:0002]"]
    hosts += ["private.test", "first.test", "last.test", "mapped.test", "crowd.test"]

    for host in hosts:
        assert (host, proxy.ask(f"{host}:{site.port}")) == (host, REFUSED)
        assert (host, verdict(proxy.get(f"http://{host}:{site.port}/"))) == (host, REFUSED)

    assert site.connections == 0


def test_a_name_is_checked_again_when_its_answer_changes(node, proxy, site, private):
    target = f"moving.test:{site.port}"
    node.dns.names["moving.test"] = ["127.0.0.1"]
    with proxy.tunnel(target) as tunnel:
        node.dns.names["moving.test"] = [PRIVATE]

        wait_for(lambda: proxy.ask(target) == REFUSED, "the new answer")

        assert tunnel.echoes()


def test_local_names_pass_only_to_allowed_addresses(node, proxy, site, private):
    node.dns.names |= {"localhost": ["127.0.0.1"], "db.localhost": [PRIVATE]}

    assert proxy.ask(f"localhost:{site.port}") == "200"
    assert proxy.ask(f"db.localhost:{site.port}") == REFUSED


def test_the_proxy_does_not_connect_to_itself(proxy, start_proxy):
    start_proxy(one := Proxy(TRUSTED), other := Proxy(TRUSTED))

    assert one.ask(other.address) == REFUSED
    for host in ("127.0.0.1", "[::1]", "[::ffff:127.0.0.1]", "site.test", "six.test"):
        assert (host, proxy.ask(f"{host}:{proxy.port}")) == (host, REFUSED)


def test_by_default_no_loopback_address_and_only_the_webs_ports(start_proxy, running, site):
    six = running(Target(echo, "::1"))
    listed = Proxy(f"allow=127.0.0.1 from=127.0.0.1 ports={site.port},{six.port}")
    no_allow, no_ports = Proxy("from=127.0.0.1 ports=any"), Proxy("from=127.0.0.1 allow=127.0.0.1")
    start_proxy(listed, no_allow, no_ports)
    other = running(Target(echo))

    for target in (site.address, six.address, f"site.test:{site.port}", f"six.test:{six.port}"):
        assert no_allow.ask(target) == REFUSED
    assert no_ports.ask(site.address) == listed.ask(other.address) == "403 PORT_CLOSED"
    assert verdict(no_ports.get(f"http://{site.address}/")) == "403 PORT_CLOSED"
    assert listed.ask(six.address) == REFUSED
    assert site.connections == six.connections == other.connections == 0
    assert listed.ask(site.address) == "200"

    # The name has no address, so nothing is connected to on these ports.
    for port in (80, 443):
        assert no_ports.ask(f"unknown.test:{port}") == "502 NAME_NOT_RESOLVED"
        assert listed.ask(f"unknown.test:{port}") == "403 PORT_CLOSED"
    assert verdict(no_ports.get("http://unknown.test/")) == "502 NAME_NOT_RESOLVED"


def test_denied_domains(node, proxy, site):
    ticket = node.scrape().ticket

    for host in ("no.test", "www.no.test", "WWW.No.Test."):
        assert (
            proxy.ask(f"{host}:{site.port}") == proxy.ask(f"{host}:{site.port}", ticket) == DENIED
        )
        assert verdict(proxy.get(f"http://{host}:{site.port}/")) == DENIED

    assert site.connections == 0
    assert not {"no.test", "www.no.test"} & set(node.dns.asked)
    assert [proxy.ask(f"{host}:{site.port}") for host in ("ok.no.test", "piano.test")] == [
        "200"
    ] * 2


@pytest.mark.parametrize("store", ["memory", "redis"])
def test_the_admin_denies_a_domain_and_lifts_a_denial(request, start_proxy, site, store):
    url = f"{request.getfixturevalue('redis').url} timeout=10s" if store == "redis" else ""
    node = start_proxy(Proxy(TRUSTED), http="scrapegate_target_limit no.test deny;", redis=url)
    admin = Admin(node.gate)

    def verdicts(host):
        """On enough connections to meet both workers."""
        return {node.proxy.ask(f"{host}:{site.port}") for _ in range(10)}

    admin.put("/targets/site.test", {"deny": True})
    admin.put("/targets/no.test", {"deny": False})
    assert (verdicts("site.test"), verdicts("www.no.test")) == ({DENIED}, {"200"})

    admin.delete("/targets/site.test")
    admin.delete("/targets/no.test")
    assert (verdicts("site.test"), verdicts("www.no.test")) == ({"200"}, {DENIED})


def test_bad_heads_get_400(proxy, site):
    good = f"CONNECT {site.address} HTTP/1.1"
    hosts = ["", "[::1", "::1", "[::1%lo]", "[site.test]", "a b", "site.test\0", "a" * 300]
    hosts += ["me@site.test", "site.test/x", "site.test\\x", "http://site.test"]
    ports = ["", "0", "x", f"+{site.port}", f"{site.port}x", site.port + 65536, site.port + 2**64]
    lines = [f"CONNECT {host}:{site.port} HTTP/1.1" for host in hosts]
    lines += [f"CONNECT unknown.test:{port} HTTP/1.1" for port in ports]
    lines += ["CONNECT unknown.test HTTP/1.1", "CONNECT", f"CONNECT {site.address}"]
    lines += [f"CONNECT {site.address} HTTP/2.0", f"{good} x", "GET / HTTP/1.1", "\x16\x03\x01"]
    fields = ["No colon", ": no name", "Space : x", "A: b\r\n folded", "A: b\0c", "A: b\rc"]
    heads = [head(line) for line in lines] + [head(good, None, [field]) for field in fields]

    wrong = {}
    for request in heads:
        with proxy.open(request) as connection:
            if (said := verdict(connection.head())) != "400 BAD_REQUEST":
                wrong[request] = said

    assert (wrong, site.connections) == ({}, 0)


def test_a_head_may_have_32_kib(proxy, site):
    def ask(size):
        line = f"CONNECT {site.address} HTTP/1.1"
        padding = "x" * (size - len(head(line, None, ["Cookie: "])))
        with proxy.open(head(line, None, [f"Cookie: {padding}"])) as connection:
            return verdict(connection.head())

    assert [ask(32768), ask(32769), ask(MIB)] == ["200", *["431 HEAD_TOO_LARGE"] * 2]


def test_a_refusal_is_a_whole_answer_and_is_logged(node, proxy, running, site, private):
    closed = running(Unanswered())
    refusals = [
        (site.address, STRANGER, "407 TICKET_REQUIRED"),
        (private.address, "127.0.0.1", REFUSED),
        (f"no.test:{site.port}", "127.0.0.1", DENIED),
        (f"unknown.test:{site.port}", "127.0.0.1", "502 NAME_NOT_RESOLVED"),
        (closed.address, "127.0.0.1", "502 TARGET_UNREACHABLE"),
    ]

    for target, source, expected in refusals:
        # What follows the head must not make the refusal get lost in a reset.
        with proxy.open(head(f"CONNECT {target} HTTP/1.1") + bytes(50000), source) as connection:
            answer = connection.answer()
            assert (verdict(answer), answer.complete, connection.rest()) == (expected, True, b"")
        assert answer.headers["connection"] == "close"
        assert answer.headers["content-type"].startswith("text/plain")
        assert answer.body.count(b"\n") == 1 < len(answer.body)
        assert answer.headers.get("proxy-authenticate", "").startswith("Basic realm=") == (
            source == STRANGER
        )
        proxy.entry(node.gate, client_port=connection.port, status=expected[4:], bytes=0)


def test_a_stranger_learns_nothing_of_the_network(node, proxy, site, private):
    for host in (PRIVATE, "no.test", "secret.test", "127.0.0.1"):
        assert proxy.ask(f"{host}:{site.port}", source=STRANGER) == "407 TICKET_REQUIRED"

    assert ("secret.test" in node.dns.asked, site.connections) == (False, 0)


def test_other_credentials_of_a_trusted_client_are_ignored(proxy, site):
    assert proxy.ask(site.address, "http://me:secret@proxy") == "200"
    assert proxy.ask(site.address, "http://me:secret@proxy", source=STRANGER)[:3] == "407"


def test_without_a_ticket_each_direction_of_each_connection_has_a_cap(start_proxy, running):
    small, default = Proxy(f"{TRUSTED} limit=100k"), Proxy(TRUSTED)
    gate, heard = start_proxy(small, default).gate, []
    source = running(Target(tap))
    sink = running(Target(lambda sock: heard.append(len(read_all(sock)))))

    for proxy, limit in (small, 102400), (small, 102400), (default, 20 * MIB):
        with proxy.tunnel(source.address) as tunnel:
            tunnel.write(b"%d\n" % limit)
            assert len(tunnel.read(limit)) == limit
            tunnel.write(b"1\n")
            assert tunnel.rest() == b""
        proxy.entry(gate, client_port=tunnel.port, status="BYTE_LIMIT_EXCEEDED")

    for size, status in (102400, "PASSED"), (102401, "BYTE_LIMIT_EXCEEDED"):
        with small.tunnel(sink.address) as tunnel:
            tunnel.write(bytes(size))
        small.entry(gate, client_port=tunnel.port, status=status)
        wait_for(lambda: heard, "the upload")
        assert heard.pop() in ([102400] if status == "PASSED" else range(102401))


def test_every_wait_is_bounded_but_a_busy_tunnel_lasts(start_proxy, running, site):
    node = start_proxy(proxy := Proxy(f"{TRUSTED} timeout=2s"))
    full, mute = running(Unanswered(backlog=0)), running(Unanswered(backlog=9))

    with ExitStack() as stack:
        keep = stack.enter_context
        keep(socket.create_connection(("127.0.0.1", full.port), PATIENCE))
        waiting = [
            keep(proxy.open()),
            trickling := keep(proxy.open(b"CONNECT ")),
            keep(proxy.open(head(f"CONNECT {full.address} HTTP/1.1"))),
            keep(proxy.open(head(f"GET http://{mute.address}/ HTTP/1.1"))),
        ]
        busy = keep(proxy.tunnel(site.address))
        silent, half_closed = keep(proxy.tunnel(site.address)), keep(proxy.tunnel(mute.address))
        half_closed.sock.shutdown(socket.SHUT_WR)

        def all_timed_out():
            assert busy.echoes()
            if not is_readable(trickling):
                trickling.write(b"a")
            time.sleep(0.02)
            return all(map(is_readable, (*waiting, silent, half_closed)))

        wait_for(all_timed_out, "the timeouts")

        said = [verdict(connection.answer()) for connection in waiting]
        assert said == ["408 HEAD_TIMEOUT"] * 2 + ["504 TARGET_TIMEOUT"] * 2
        assert (silent.rest(), half_closed.rest(), busy.echoes()) == (b"", b"", True)
        proxy.entry(node.gate, client_port=half_closed.port)


@pytest.mark.parametrize("fault", ["silent", "dead"])
def test_a_failing_resolver_with_clients_that_hang_up(start_proxy, site, fault):
    node = start_proxy(proxy := Proxy(TRUSTED, "resolver_timeout 500ms;"))
    node.gate.expect("Connection refused.* while resolving")
    node.dns.silent = True
    if fault == "dead":
        node.dns.stop()

    requests = [head(f"CONNECT name{n % 7}.test:{site.port} HTTP/1.1") for n in range(60)]
    clients = [proxy.open(request) for request in requests]
    assert proxy.ask(site.address) == "200"
    for client in clients[0::3]:
        client.close()
    for client in clients[1::3]:
        client.file.close()
        reset(client.sock)

    for client in clients[2::3]:
        with client:
            assert verdict(client.answer()) == "502 NAME_NOT_RESOLVED"
    wait_for(lambda: len(proxy.log(node.gate)) == 61, "every connection to end")
    assert node.gate.get().status == 200


def test_without_a_resolver_the_log_says_what_is_missing(start, site):
    proxy = Proxy(TRUSTED)
    gate = start(stream=LOG_FORMAT + proxy.server())
    gate.expect('needs "resolver"')

    assert proxy.ask(f"site.test:{site.port}") == "502 NAME_NOT_RESOLVED"
    assert (proxy.ask(site.address), 'needs "resolver"' in gate.log()) == ("200", True)


def test_the_proxy_leaves_connections_for_the_gate(start_proxy, running):
    node, target = start_proxy(Proxy(TRUSTED), workers=1), running(Unanswered(backlog=4096))
    request, count = head(f"CONNECT {target.address} HTTP/1.1"), 0

    with ExitStack() as stack:
        while (said := verdict(stack.enter_context(node.proxy.open(request)).head())) == "200":
            count += 1
        # A tunnel takes two of the worker's 4,096.
        assert (said, 1500 < count <= 1536) == ("503 PROXY_BUSY", True)
        assert node.gate.get().status == 200
        target.stop()

    other = running(Target(echo))
    wait_for(lambda: node.proxy.ask(other.address) == "200", "room")


def test_names_that_resolve_at_once_leave_connections_for_the_gate_too(start_proxy, running):
    node, target = start_proxy(Proxy(TRUSTED), workers=1), running(Unanswered(backlog=4096))
    request = head(f"CONNECT site.test:{target.port} HTTP/1.1")
    node.dns.answering.clear()

    with ExitStack() as stack:
        try:
            clients = [stack.enter_context(node.proxy.open(request)) for _ in range(2200)]
            assert node.proxy.ask(target.address) == "200"
        finally:
            node.dns.answering.set()
        said = Counter(verdict(client.head()) for client in clients)

        assert (said.keys(), said["200"] <= 1536) == ({"200", "503 PROXY_BUSY"}, True)
        assert node.gate.get().status == 200


def test_clients_that_have_gone_take_no_room_while_the_resolver_is_silent(start_proxy, site):
    proxy = Proxy(TRUSTED, "resolver_timeout 5m;")
    node = start_proxy(proxy, workers=1)
    node.dns.silent = True

    for _ in range(3200):
        proxy.open(head(f"CONNECT site.test:{site.port} HTTP/1.1")).close()

    wait_for(lambda: proxy.ask(site.address) == "200", "room")


def test_variables_and_metrics(start_proxy, running, private):
    node, source = start_proxy(proxy := Proxy()), running(Target(tap))
    scrape = node.scrape()
    user, password, address = scrape.seen.headers["x-parts"].split()
    target = f"site.test:{source.port}"

    for _ in range(3):
        with proxy.tunnel(target, scrape.ticket) as tunnel:
            tunnel.write(b"70000\n")
            assert len(tunnel.read(70000)) == 70000
        entry = proxy.entry(node.gate, client_port=tunnel.port)
    assert [proxy.ask(private.address, scrape.ticket) for _ in range(2)] == [REFUSED] * 2
    assert proxy.ask(target) == "407 TICKET_REQUIRED"
    wait_for(lambda: len(proxy.log(node.gate)) == 6, "the log")
    answer = scrape.finish()

    assert (scrape.ticket, address) == (f"http://{user}:{password}@{address}", proxy.address)
    shown = [entry[name] for name in ("status", "bytes", "target", "peer", "user")]
    assert shown == ["PASSED", "70000", target, source.address, user]
    assert [answer.headers[f"x-egress-{name}"] for name in ("bytes", "refusals")] == ["210000", "2"]
    assert {name: n for name, n in metrics(node.gate).items() if "egress" in name and n} == {
        'egress_bytes_total{direction="download"}': 210000,
        'egress_bytes_total{direction="upload"}': 18,
        'egress_connections_total{status="PASSED"}': 3,
        'egress_connections_total{status="PRIVATE_ADDRESS"}': 2,
        'egress_connections_total{status="TICKET_REQUIRED"}': 1,
    }
    logs = [node.gate.log(log.name) for log in node.gate.directory.glob("*.log")]
    assert not any(password in log for log in logs if "[debug]" not in log)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("allow=site.test", "site.test"),
        ("allow=127.0.0.1/33", "127.0.0.1/33"),
        ("from=", "from"),
        ("ports=0", "ports"),
        ("ports=65536", "ports"),
        ("ports=80,,443", "ports"),
        ("ports=80,", "ports"),
        ("ports=80,any", "ports"),
        ("ports=", "ports"),
        ("limit=0", "limit"),
        ("limit=much", "limit"),
        ("timeout=0", "timeout"),
        ("timeout=soon", "timeout"),
        ("speed=1", "speed"),
        ("; scrapegate_egress", "duplicate"),
    ],
)
def test_a_bad_option_is_named(node, new_gate, options, named):
    assert named in new_gate(stream=stream(node.dns, Proxy(options))).check()


@pytest.mark.parametrize(
    "value", ["127.0.0.1", "127.0.0.1:0", "127.0.0.1:65536", ":3128", "http://127.0.0.1:3128"]
)
def test_a_bad_address_of_the_proxy_is_named(new_gate, value):
    assert value in new_gate(location=f"scrapegate_egress_via {value};").check()


def test_a_stream_block_needs_no_http_block(running, tmp_path, site, private):
    proxy, dns = Proxy(TRUSTED), running(Dns(NAMES))
    (tmp_path / "nginx.conf").write_text(
        f"""{load_modules(BUILD, stream=True)} daemon off; pid nginx.pid; events {{}}
        stream {{ {stream(dns, proxy)} }}"""
    )
    nginx = spawn(NGINX, "-p", f"{tmp_path}/", "-c", "nginx.conf", "-e", "error.log")
    try:
        wait_for(lambda: listening(proxy.port), "nginx to start")
        with proxy.tunnel(f"site.test:{site.port}") as tunnel:
            assert tunnel.echoes()
        assert proxy.ask(private.address) == REFUSED
    finally:
        kill_group(nginx)


def test_a_gate_needs_no_stream_module(start, backend):
    gate = start(location='add_header X-Egress "[$scrapegate_egress_url$scrapegate_egress_bytes]";')

    assert "stream" not in (gate.directory / "nginx.conf").read_text().replace("upstream", "")
    assert gate.get().headers["x-egress"] == "[]"
