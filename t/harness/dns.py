"""A name server that knows only what a test has told it.

`names` has a list of IPv4 and IPv6 addresses for each name. Any other name has `address`, or does
not exist if that is None. Records live for a second. While `silent` is set, nothing is answered.
While the event `answering` is clear, answers are held back.
"""

import ipaddress
import socketserver
import struct
import threading

from .system import free_port

RECORD_TYPES = {4: 1, 6: 28}


def _question(query):
    """Its name, its record type, and where it ends."""
    labels, at = [], 12
    while length := query[at]:
        labels.append(query[at + 1 : at + 1 + length].decode("latin-1"))
        at += 1 + length
    return ".".join(labels).lower(), int.from_bytes(query[at + 1 : at + 3], "big"), at + 5


class Dns(socketserver.UDPServer):
    def __init__(self, names=()):
        self.port, self.address, self.names = free_port(), None, dict(names)
        self.silent, self.asked = False, []
        self.answering = threading.Event()
        self.answering.set()
        super().__init__(("127.0.0.1", self.port), None)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, request, client_address):
        query, sock = request
        name, wanted, end = _question(query)
        known = self.names.get(name, [self.address] if self.address else [])
        silent = self.silent
        self.asked.append(name)
        if silent:
            return
        self.answering.wait()
        records = [
            struct.pack(">HHHIH", 0xC00C, wanted, 1, 1, len(address.packed)) + address.packed
            for address in map(ipaddress.ip_address, known)
            if RECORD_TYPES[address.version] == wanted
        ]
        header = query[:2] + struct.pack(">5H", 0x8180 if known else 0x8183, 1, len(records), 0, 0)
        sock.sendto(header + query[12:end] + b"".join(records), client_address)

    def stop(self):
        self.shutdown()
        self.server_close()
