"""The egress proxy's configuration, a client of it, and targets for it.

The proxy connects to whatever it is asked for, so tests name only loopback addresses and ports of
their own: 127.0.0.1 and ::1 are allowed, and 127.0.0.2 stands for the private network.
"""

import base64
import contextlib
import json
import socket
import socketserver
import threading
from urllib.parse import urlsplit

from .client import Http1, connect
from .system import PATIENCE, free_port, wait_for

PRIVATE = "127.0.0.2"
ALLOW = "allow=127.0.0.1 allow=::1 ports=any"

LOG_FORMAT = """log_format egress escape=json '{"status":"$scrapegate_egress_status",'
    '"bytes":"$scrapegate_egress_bytes","target":"$scrapegate_egress_target",'
    '"peer":"$scrapegate_egress_peer","user":"$scrapegate_egress_user",'
    '"client_port":"$remote_port","worker":"$pid"}';
"""


def stream(dns, *proxies):
    """The text for `Gate(stream=...)`."""
    resolver = f"resolver 127.0.0.1:{dns.port};\n"
    return LOG_FORMAT + resolver + "".join(proxy.server() for proxy in proxies)


def credentials(ticket):
    """The value of Proxy-Authorization for a ticket, which is a `$scrapegate_egress_url`."""
    url = urlsplit(ticket)
    return "Basic " + base64.b64encode(f"{url.username}:{url.password}".encode()).decode()


def head(line, ticket=None, headers=()):
    fields = [*headers, *([f"Proxy-Authorization: {credentials(ticket)}"] if ticket else [])]
    return "".join(f"{text}\r\n" for text in (line, *fields, "")).encode("latin-1")


def verdict(answer):
    """The status, and the proxy's error code if the answer is its own: "403 PORT_CLOSED"."""
    return f"{answer.status} {answer.headers.get('x-scrapegate-error', '')}".strip()


class Connection(Http1):
    """A client's connection to the proxy."""

    method = "GET"

    def __init__(self, sock):
        super().__init__(sock)
        self.port = sock.getsockname()[1]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def write(self, data):
        self.sock.sendall(data)

    def read(self, size):
        return self.file.read(size)

    def echoes(self, data=b"ping"):
        self.write(data)
        return self.read(len(data)) == data

    def rest(self):
        """All that comes until the proxy closes or resets the connection."""
        pieces = []
        with contextlib.suppress(ConnectionResetError):
            while piece := self.file.read1(1 << 18):
                pieces.append(piece)
        return b"".join(pieces)


class Proxy:
    """One `server` of the stream block. `via` is the directive that gives a route its tickets."""

    def __init__(self, options=ALLOW, more=""):
        self.port, self.options, self.more = free_port(), options, more
        self.address = f"127.0.0.1:{self.port}"
        self.via = f"scrapegate_egress_via {self.address};"

    def server(self):
        return f"""server {{
            listen {self.address} reuseport backlog=4096;
            scrapegate_egress {self.options};
            access_log egress-{self.port}.log egress;
            {self.more}
        }}\n"""

    def open(self, data=b"", source="127.0.0.1"):
        """A source of ::1 needs a `listen` for it in `more`."""
        if source == "::1":
            connection = Connection(socket.create_connection((source, self.port), PATIENCE))
        else:
            connection = Connection(connect(self.port, source))
        connection.write(data)
        return connection

    def tunnel(self, target, ticket=None, **options):
        """An open tunnel to HOST:PORT."""
        connection = self.open(head(f"CONNECT {target} HTTP/1.1", ticket), **options)
        assert (said := verdict(connection.head())) == "200", said
        return connection

    def ask(self, target, ticket=None, **options):
        """The verdict on a CONNECT to HOST:PORT."""
        with self.open(head(f"CONNECT {target} HTTP/1.1", ticket), **options) as connection:
            return verdict(connection.head())

    def get(self, url, ticket=None, headers=(), **options):
        """The answer to a request in plain HTTP."""
        with self.open(head(f"GET {url} HTTP/1.1", ticket, headers), **options) as connection:
            return connection.answer()

    def log(self, gate):
        """An entry for each connection that has ended."""
        return [json.loads(line) for line in gate.log(f"egress-{self.port}.log").split("\n")[:-1]]

    def entry(self, gate, **fields):
        """Waits for an entry with these values, and gives the latest."""
        wanted = {(name, str(value)) for name, value in fields.items()}
        return wait_for(
            lambda: [entry for entry in self.log(gate) if wanted <= entry.items()],
            f"{fields} in the proxy's log",
        )[-1]


class Target(socketserver.ThreadingTCPServer):
    """Calls `serve(sock)` in a thread for each connection, and counts those."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 4096

    def __init__(self, serve, host="127.0.0.1", port=None):
        self.serve, self.port = serve, port or free_port()
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.address = f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"
        self.connections, self.open = 0, set()
        super().__init__((host, self.port), None)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def verify_request(self, sock, client_address):
        self.open.add(sock)
        self.connections += 1
        return True

    def finish_request(self, sock, client_address):
        try:
            with contextlib.suppress(OSError):
                sock.settimeout(3 * PATIENCE)
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.serve(sock)
        finally:
            self.open.discard(sock)

    def wait_closed(self):
        wait_for(lambda: not self.open, "the target's connections to close")

    def stop(self):
        self.shutdown()
        self.server_close()
        for sock in list(self.open):
            with contextlib.suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)


def echo(sock):
    while data := sock.recv(1 << 18):
        sock.sendall(data)


def tap(sock):
    """Sends as many bytes as each line asks for."""
    piece = memoryview(bytes(1 << 18))
    with sock.makefile("rb") as lines:
        for size in map(int, lines):
            for at in range(0, size, len(piece)):
                sock.sendall(piece[: size - at])


def read_all(sock):
    """All that comes until the peer closes or resets the connection."""
    pieces = []
    with contextlib.suppress(ConnectionResetError):
        while piece := sock.recv(1 << 18):
            pieces.append(piece)
    return b"".join(pieces)


class Unanswered:
    """A port that is never accepted from. With no `backlog` it refuses connections."""

    def __init__(self, backlog=None, host="127.0.0.1", port=None):
        self.port = port or free_port()
        self.address = f"{host}:{self.port}"
        self.sock = socket.socket()
        self.sock.bind((host, self.port))
        if backlog is not None:
            self.sock.listen(backlog)

    def stop(self):
        self.sock.close()
