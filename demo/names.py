"""A name server for the egress proxy, since nginx does not read /etc/hosts."""

import socket
import struct
from socketserver import DatagramRequestHandler

# The proxy is told to allow 127.0.0.1, so the other address stands for a private network.
PRIVATE = "127.0.0.2"
OWN = {"localhost": "127.0.0.1", "gallery.example": "127.0.0.1", "intranet.example": PRIVATE}

ANSWER, NO_SUCH_NAME = 0x8180, 0x8183


def address_of(name: str) -> str | None:
    """The system is asked only for a site that the demo does not name itself."""
    if name in OWN or name.endswith(".example"):
        return OWN.get(name)
    try:
        return socket.gethostbyname(name)
    except (OSError, UnicodeError):
        return None


class Names(DatagramRequestHandler):
    """Answers a question for an IPv4 address."""

    def handle(self) -> None:
        header = self.rfile.read(12)
        labels = []
        while length := ord(self.rfile.read(1)):
            labels.append(self.rfile.read(length))
        name = b"".join(bytes([len(label)]) + label for label in [*labels, b""])
        question = name + self.rfile.read(4)
        address = address_of(b".".join(labels).decode("latin-1").lower())

        counts = struct.pack(">5H", ANSWER if address else NO_SUCH_NAME, 1, bool(address), 0, 0)
        self.wfile.write(header[:2] + counts + question)
        if address:
            # The question's name, type A, class IN, for 30 s
            self.wfile.write(struct.pack(">HHHIH", 0xC00C, 1, 1, 30, 4) + socket.inet_aton(address))
