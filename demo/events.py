"""A receiver that writes each event to a file, as one line."""

from http.server import BaseHTTPRequestHandler
from pathlib import Path


class Events(BaseHTTPRequestHandler):
    """It checks no signature, which a receiver that others can reach must do."""

    log: Path

    def do_POST(self) -> None:
        event = self.rfile.read(int(self.headers["Content-Length"]))
        with self.log.open("ab") as file:
            file.write(event.strip() + b"\n")
        self.send_response(204)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass
