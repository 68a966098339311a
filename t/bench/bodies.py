"""How long large bodies take, and what they do to other requests on the same worker.

usage: PYTHONPATH=t python3 t/bench/bodies.py
"""

import json
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness.gate import KEY, Gate, accounts
from harness.system import ROOT, free_port

MIB = 1 << 20
URLS = [f"https://host{n}.example/".ljust(515, "p") for n in range(50000)]
BODIES = {
    "50,000 URLs": (json.dumps({"urls": URLS}).encode().ljust(25 * MIB), "200"),
    "{},": ((b"[" + b"{}," * 9 * MIB)[: 25 * MIB], "400"),
    "deep nesting": (b"[" * 25 * MIB, "400"),
}


def upload(gate, path, status):
    """Seconds for the whole request, and for the slowest lookup meanwhile."""
    command = ["curl", "-s", "-o", "/dev/null", "-w", "%{http_code} %{time_total}", "-X", "POST"]
    command += ["-H", f"X-Api-Key: {KEY}", "-H", "Content-Type: application/json", "-T", path]
    url = f"http://127.0.0.1:{gate.port}/api/v1/batch"
    slowest = 0
    with subprocess.Popen([*command, url], stdout=subprocess.PIPE, text=True) as curl:
        while curl.poll() is None:
            began = time.monotonic()
            assert gate.get("/api/v1/usage").status == 200
            slowest = max(slowest, time.monotonic() - began)
            time.sleep(0.002)
        got, seconds = curl.stdout.read().split()
    assert got == status
    return float(seconds), slowest


def main(directory):
    port = free_port()
    gate = Gate(
        directory / "gate",
        backend=port,
        workers=1,
        mode=None,
        accounts=accounts(rate="1000000/1s"),
        http=f"server {{ listen 127.0.0.1:{port}; client_max_body_size 0; return 200; }}",
        server=f"include {ROOT}/conf/scrape-api.conf;",
    ).start()
    try:
        for name, (body, status) in BODIES.items():
            (directory / "body").write_bytes(body)
            times, delays = zip(
                *(upload(gate, directory / "body", status) for _ in range(9)), strict=True
            )
            print(f"{name}: median {statistics.median(times) * 1000:.0f} ms", end="; ")
            print(f"slowest other request {max(delays) * 1000:.0f} ms")
        status = Path(f"/proc/{gate.workers().pop()}/status").read_text()
        print("worker's peak memory:", re.search(r"VmHWM:\s*(.*)", status)[1])
    finally:
        gate.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
