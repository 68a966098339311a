"""A name server that gives one IPv4 address for every name, or says that there is none."""

import socket
import socketserver
import struct
import threading

from .system import free_port


class Dns(socketserver.UDPServer):
    def __init__(self):
        self.port, self.address = free_port(), None
        super().__init__(("127.0.0.1", self.port), None)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, request, client_address):
        query, sock = request
        flags, record = 0x8183, b""
        if self.address:
            flags = 0x8180
            record = struct.pack(">HHHIH", 0xC00C, 1, 1, 1, 4) + socket.inet_aton(self.address)
        header = query[:2] + struct.pack(">5H", flags, 1, bool(record), 0, 0)
        sock.sendto(header + query[12:] + record, client_address)

    def stop(self):
        self.shutdown()
        self.server_close()
