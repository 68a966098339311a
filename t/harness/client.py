"""Clients that send exactly what they are told to, and show how an answer ended."""

import asyncio
import json
import socket
from collections import Counter
from dataclasses import dataclass, field

import h2.config
import h2.connection
import h2.events

from .system import PATIENCE

IP_BIND_ADDRESS_NO_PORT = 24


@dataclass
class Answer:
    status: int = 0
    fields: list = field(default_factory=list)
    body: bytes = field(default=b"", repr=False)
    trailers: dict = field(default_factory=dict)
    complete: bool = False

    @property
    def headers(self):
        return dict(self.fields)

    @property
    def json(self):
        assert self.headers["content-type"] == "application/json"
        return json.loads(self.body)

    @property
    def code(self):
        """The gate's error code, or else the status."""
        refused = self.status >= 400 and self.headers.get("content-type") == "application/json"
        return self.json["error"]["code"] if refused else self.status


def _bytes(text):
    return text if isinstance(text, bytes) else str(text).encode()


def _fields(lines):
    pairs = (line.decode("latin-1").partition(":") for line in lines)
    return [(name.lower(), value.strip()) for name, _, value in pairs]


def pseudo_fields(scheme, method, path, headers, body):
    """A request's header as HTTP/2 and HTTP/3 send it."""
    fields = [(":method", method), (":path", path), (":scheme", scheme), (":authority", "gate")]
    fields += [*headers, *([] if body is None else [("content-length", len(body))])]
    return [(_bytes(name.lower()), _bytes(value)) for name, value in fields]


def connect(port, source="127.0.0.1"):
    sock = socket.socket()
    sock.settimeout(PATIENCE)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Or bind() would need a port that no connection to anywhere has used lately.
    sock.setsockopt(socket.IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1)
    try:
        sock.bind((source, 0))
        sock.connect(("127.0.0.1", port))
    except OSError:
        sock.close()
        raise
    return sock


class Http1:
    def __init__(self, sock, version="1.1"):
        self.sock, self.version = sock, version
        self.file = sock.makefile("rb")

    def send(self, method, path, headers, body=None, chunked=False):
        self.method = method
        headers = [("Host", "gate"), *headers]
        if chunked:
            headers.append(("Transfer-Encoding", "chunked"))
            pieces = [body[at : at + 4000] for at in range(0, len(body), 4000)] + [b""]
            body = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces)
        elif body is not None:
            headers.append(("Content-Length", len(body)))
        lines = [b"%s %s HTTP/%s" % (_bytes(method), _bytes(path), _bytes(self.version))]
        lines += [_bytes(name) + b": " + _bytes(value) for name, value in headers]
        self.sock.sendall(b"\r\n".join(lines) + b"\r\n\r\n" + (body or b""))

    def _lines(self):
        return list(iter(lambda: self.file.readline().rstrip(b"\r\n"), b""))

    def head(self):
        line, *lines = self._lines()
        return Answer(int(line.split()[1]), _fields(lines))

    def answer(self, answer=None):
        answer = answer or self.head()
        pieces = []
        try:
            answer.complete = self._body(answer, pieces)
        except ConnectionResetError:
            answer.complete = False
        answer.body = b"".join(pieces)
        return answer

    def _body(self, answer, pieces):
        if self.method == "HEAD" or answer.status in (101, 204, 304):
            return True
        if "content-length" in answer.headers:
            pieces.append(self.file.read(int(answer.headers["content-length"])))
            return len(pieces[0]) == int(answer.headers["content-length"])
        if "transfer-encoding" not in answer.headers:
            pieces.extend(iter(self.file.read1, b""))
            return True
        while line := self.file.readline():
            if (size := int(line, 16)) == 0:
                answer.trailers = dict(_fields(self._lines()))
                return True
            pieces.append(self.file.read(size + 2)[:size])
        return False

    def close(self):
        self.file.close()
        self.sock.close()


class Http2:
    def __init__(self, sock):
        self.sock = sock
        config = h2.config.H2Configuration(
            header_encoding="latin-1",
            validate_outbound_headers=False,
            normalize_outbound_headers=False,
        )
        self.h2 = h2.connection.H2Connection(config)
        self.h2.initiate_connection()

    def send(self, method, path, headers, body=None, chunked=False):
        self.stream = self.h2.get_next_available_stream_id()
        self.unsent = memoryview(body) if body else None
        fields = pseudo_fields("http", method, path, headers, None if chunked else body)
        self.h2.send_headers(self.stream, fields, end_stream=not body)
        self._flush()

    def _flush(self):
        while self.unsent and (room := min(self.h2.local_flow_control_window(self.stream), 16384)):
            piece, self.unsent = self.unsent[:room], self.unsent[room:]
            self.h2.send_data(self.stream, bytes(piece), end_stream=not self.unsent)
        self.sock.sendall(self.h2.data_to_send())

    def answer(self):
        answer, pieces, ended = Answer(), [], False
        while not ended and (data := self.sock.recv(1 << 20)):
            for event in self.h2.receive_data(data):
                if getattr(event, "stream_id", None) != self.stream:
                    continue
                if isinstance(event, h2.events.ResponseReceived):
                    answer.status, answer.fields = int(event.headers[0][1]), event.headers[1:]
                elif isinstance(event, h2.events.DataReceived):
                    pieces.append(event.data)
                    self.h2.acknowledge_received_data(event.flow_controlled_length, self.stream)
                elif isinstance(event, h2.events.TrailersReceived):
                    answer.trailers = dict(event.headers)
                answer.complete |= isinstance(event, h2.events.StreamEnded)
                ended |= answer.complete or isinstance(event, h2.events.StreamReset)
            if not ended:
                self._flush()
        answer.body = b"".join(pieces)
        return answer

    def reset(self):
        self.h2.reset_stream(self.stream)
        self.sock.sendall(self.h2.data_to_send())

    def close(self):
        self.sock.close()


async def _load(ports, clients, each, request):
    async def client(index, connections):
        for turn in range(each):
            reader, writer = connections[(index + turn) % len(connections)]
            writer.write(request(index, turn))
            line, *lines = (await reader.readuntil(b"\r\n\r\n")).rstrip().split(b"\r\n")
            answer = Answer(int(line.split()[1]), _fields(lines))
            answer.body = await reader.readexactly(int(answer.headers["content-length"]))
            codes[answer.code] += 1

    codes, everyone = Counter(), []
    for index in range(clients):
        mine = ports if each > 1 else [ports[index % len(ports)]]
        everyone.append([await asyncio.open_connection("127.0.0.1", port) for port in mine])
    try:
        await asyncio.wait_for(asyncio.gather(*map(client, range(clients), everyone)), 120)
    finally:
        for _, writer in (pair for connections in everyone for pair in connections):
            writer.close()
    return codes


def load(gates, clients, each=1, path="/", key=None, headers=lambda index, turn: {}):
    """Connects all clients, then has each call the gates in turn. Counts the answers' codes."""

    def request(index, turn):
        fields = {"Host": "gate", "X-Api-Key": key or "", **headers(index, turn)}
        lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        return f"GET {path} HTTP/1.1\r\n{lines}\r\n".encode()

    return asyncio.run(_load([gate.port for gate in gates], clients, each, request))
