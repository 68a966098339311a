"""The ticket of a runner, for tests that play its part."""

import hashlib
import hmac
import sys
import time

from .gate import KEY, TOKENS


def fingerprint(name):
    digest = hashlib.sha256(bytes(8) + name.encode()).digest()
    return int.from_bytes(digest[:8], sys.byteorder)


def batch_number(job):
    """As it stands in the names of the batch's keys in Redis."""
    return (fingerprint(job) | 1) % 2**48


def ticket(index=0, job="s_none", key=KEY, workspace="acme"):
    """The header that stands for a key, for one input of a job."""
    input_id = batch_number(job) << 16 | index
    digest = hashlib.sha256(key.encode()).hexdigest()
    text = f"{digest}.{fingerprint(workspace)}.{input_id}.{int(time.time()) + 3600}."
    secret = hashlib.sha256(TOKENS["admin"].encode()).digest()
    return {"X-Scrapegate-Ticket": text + hmac.new(secret, text.encode(), "sha256").hexdigest()}
