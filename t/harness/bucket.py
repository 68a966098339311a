"""A small S3 for PUT, which checks signatures by Amazon's description of SigV4."""

import hashlib
import hmac
import re
from urllib.parse import quote, unquote

from .backend import Backend
from .storage import CREDENTIALS


def error(status, code, more="", header="Server: S3"):
    """An answer in S3's form."""
    body = f'<?xml version="1.0"?>\n<Error><Code>{code}</Code>{more}</Error>'.encode()
    return f"HTTP/1.1 {status} X\r\n{header}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


class Bucket(Backend):
    """Gives each answer of its `script`, and then stores in `files` by bucket and key."""

    def __init__(self, *script, token=None):
        self.script, self.token, self.files = list(script), token, {}
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"

    def destination(self, **fields):
        credentials = CREDENTIALS | ({"aws-session-token": self.token} if self.token else {})
        given = {"type": "s3", "endpoint": self.url, "bucket": "results"}
        return given | {"credentials": credentials} | fields

    async def serve(self, reader, writer):
        """A connection has one request, whose body need not wait for its head to be read."""
        writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        await super().serve(reader, writer)

    def _is_signed(self, seen):
        pattern = r"AWS4-HMAC-SHA256 Credential=([^/]+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
        access, scope, names, given = re.fullmatch(pattern, seen.headers["authorization"]).groups()
        request = [
            seen.head.split()[0],
            quote(unquote(seen.target)),
            "",
            "".join(f"{name}:{seen.headers.get(name)}\n" for name in names.split(";")),
            names,
            hashlib.sha256(seen.body).hexdigest(),
        ]
        digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
        text = f"AWS4-HMAC-SHA256\n{seen.headers['x-amz-date']}\n{scope}\n{digest}"
        key = f"AWS4{CREDENTIALS['aws-secret-key']}".encode()
        for part in (*scope.split("/"), text):
            key = hmac.digest(key, part.encode(), "sha256")
        amazons = {name for name in seen.headers if name.startswith("x-amz-")}
        return (access, given) == (CREDENTIALS["aws-access-key"], key.hex()) and amazons <= set(
            names.split(";")
        )

    async def _answer(self, seen, query, releases, reader, writer):
        if self.script:
            return self.script.pop(0)
        if seen.headers.get("x-amz-security-token") != self.token:
            return error(403, "InvalidAccessKeyId")
        if not self._is_signed(seen):
            return error(403, "SignatureDoesNotMatch")
        self.files[unquote(seen.target)] = seen.body
        return b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
