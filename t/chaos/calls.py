"""Calls to a gate that a fault may break off."""

import contextlib

from h2.exceptions import ProtocolError

from harness.admin import PREFIX
from harness.client import Answer
from harness.gate import TOKENS
from harness.system import wait_for

BROKEN = (OSError, ValueError, ProtocolError)
ADMIN = {"Authorization": f"Bearer {TOKENS['admin']}"}


def send(gate, path, key=None, headers=(), data=None, **options):
    """An answer that is whole, or else one with the status 0."""
    with contextlib.suppress(*BROKEN):
        if data is None:
            answer = gate.get(path, key, headers, **options)
        else:
            answer = gate.post(data, path, headers, key=key, **options)
        if answer.complete:
            return answer
    return Answer()


def read(gate, path):
    """From the admin API, once the gate has found its Redis. No schema is checked."""

    def ask():
        answer = send(gate, PREFIX + path, None, ADMIN)
        return answer.status == 200 and answer.json

    return wait_for(ask, path)
