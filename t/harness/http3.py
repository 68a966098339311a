"""A client over QUIC. Only `make test-newer` has the aioquic that this needs."""

import contextlib
import queue
import socket
import ssl
import threading
import time

from aioquic.buffer import Buffer, BufferReadError, encode_uint_var
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.connection import QuicConnection
from aioquic.quic.events import (
    ConnectionTerminated,
    HandshakeCompleted,
    StreamDataReceived,
    StreamReset,
)
from hpack.hpack import decode_integer, encode_integer
from hpack.huffman_table import decode_huffman

from .client import Answer, pseudo_fields
from .system import PATIENCE

DATA, HEADERS, SETTINGS = 0, 1, 4
NO_ERROR, REQUEST_CANCELLED = 0x100, 0x10C

# The rows of QPACK's static table that nginx answers with.
STATIC = {
    4: ("content-length", "0"),
    6: ("date", ""),
    10: ("last-modified", ""),
    12: ("location", ""),
    25: (":status", "200"),
    53: ("content-type", "text/plain"),
    59: ("vary", "accept-encoding"),
    92: ("server", ""),
}


def _frame(kind, payload):
    return encode_uint_var(kind) + encode_uint_var(len(payload)) + payload


def _frames(data):
    """A reset may have cut the last one short."""
    buffer = Buffer(data=data)
    with contextlib.suppress(BufferReadError):
        while True:
            kind, size = buffer.pull_uint_var(), buffer.pull_uint_var()
            yield kind, buffer.pull_bytes(min(size, len(data) - buffer.tell()))


def _pack(fields):
    packed = bytearray(2)
    for name, value in fields:
        size = encode_integer(len(name), 3)
        size[0] |= 0x20
        packed += size + name + encode_integer(len(value), 7) + value
    return bytes(packed)


def _unpack(packed):
    rest = bytearray(packed[2:])

    def number(bits):
        value, used = decode_integer(rest, bits)
        del rest[:used]
        return value

    def text(bits):
        coded, size = rest[0] >> bits & 1, number(bits)
        value, rest[:size] = rest[:size], b""
        return (decode_huffman(value) if coded else value).decode("latin-1")

    while rest:
        if rest[0] & 0x80:
            yield STATIC[number(6)]
        else:
            yield STATIC[number(4)][0] if rest[0] & 0x40 else text(3), text(7)


class Http3:
    """A thread does what the kernel does for TCP."""

    def __init__(self, port, source):
        self.address = ("127.0.0.1", port)
        self.sock = socket.socket(type=socket.SOCK_DGRAM)
        self.sock.bind((source, 0))
        self.sock.settimeout(0.002)
        self.quic = QuicConnection(
            configuration=QuicConfiguration(alpn_protocols=["h3"], verify_mode=ssl.CERT_NONE)
        )
        self.quic.connect(self.address, time.monotonic())
        control = self.quic.get_next_available_stream_id(is_unidirectional=True)
        self.quic.send_stream_data(control, b"\0" + _frame(SETTINGS, b""))
        self.events, self.lock = queue.Queue(), threading.Lock()
        self.open = True
        self.thread = threading.Thread(target=self._pump, daemon=True)
        self.thread.start()
        while not isinstance(self.events.get(timeout=PATIENCE), HandshakeCompleted):
            pass

    def _pump(self):
        while self.open:
            try:
                data = self.sock.recv(65536)
            except TimeoutError:
                data = None
            with self.lock:
                now = time.monotonic()
                if data:
                    self.quic.receive_datagram(data, self.address, now)
                if (due := self.quic.get_timer()) is not None and due <= now:
                    self.quic.handle_timer(now)
                for event in iter(self.quic.next_event, None):
                    self.events.put(event)
                self._flush()

    def _flush(self):
        for data, _ in self.quic.datagrams_to_send(time.monotonic()):
            self.sock.sendto(data, self.address)

    def send(self, method, path, headers, body=None, chunked=False):
        fields = pseudo_fields("https", method, path, headers, None if chunked else body)
        request = _frame(HEADERS, _pack(fields)) + (_frame(DATA, body) if body else b"")
        with self.lock:
            self.stream = self.quic.get_next_available_stream_id()
            self.quic.send_stream_data(self.stream, request, end_stream=True)
            self._flush()

    def answer(self):
        answer, received, pieces = Answer(), [], []
        while not answer.complete:
            event = self.events.get(timeout=PATIENCE)
            if getattr(event, "stream_id", self.stream) != self.stream:
                continue
            if isinstance(event, ConnectionTerminated | StreamReset):
                break
            if isinstance(event, StreamDataReceived):
                received.append(event.data)
                answer.complete = event.end_stream
        for kind, payload in _frames(b"".join(received)):
            if kind == DATA:
                pieces.append(payload)
            elif answer.status:
                answer.trailers = dict(_unpack(payload))
            else:
                (_, status), *answer.fields = _unpack(payload)
                answer.status = int(status)
        answer.body = b"".join(pieces)
        return answer

    def reset(self):
        with self.lock:
            self.quic.stop_stream(self.stream, REQUEST_CANCELLED)

    def close(self):
        if self.open:
            self.open = False
            self.thread.join(PATIENCE)
            self.quic.close(NO_ERROR)
            self._flush()
            self.sock.close()
