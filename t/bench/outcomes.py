"""The worker's CPU for each MiB of an answer, with and without scrapegate_outcome.

usage: PYTHONPATH=t python3 t/bench/outcomes.py
"""

import gzip
import json
import random
import statistics
import tempfile
from pathlib import Path

from harness.gate import Gate, accounts
from harness.system import ROOT, free_port, wait_for

MIB = 1 << 20
ROUNDS = 31
ROUTES = """
    location /plain/ { scrapegate on; proxy_pass http://scrapers/; }
    location /read/ {
        scrapegate on; scrapegate_outcome status=data.status; proxy_pass http://scrapers/;
        access_log outcomes.log outcome;
    }"""


def answer(unit: str, size: int, *, text: bool = True) -> bytes:
    """`unit` is repeated, in one string or as the elements of a list. The status comes last."""
    inside = json.dumps(unit, ensure_ascii=False)[1:-1] if text else unit + ","
    filler = inside.encode() * ((size - 99) // len(inside.encode()))
    page = b'"%s"' % filler if text else b"[%s0]" % filler
    return b'{"data":{"page":%s,"status":429}}' % page


def cases() -> dict[str, bytes]:
    html = "".join(path.read_text() for path in sorted((ROOT / "www").rglob("*.*")))
    links = [{"href": f"https://a.test/{random.random()}", "text": "More", "n": 1}] * 9
    return {
        "html": answer(html, 8 * MIB),
        "html-held": answer(html, MIB),
        "links": answer(json.dumps(links), 8 * MIB, text=False),
        "json-in-a-string": answer(json.dumps(json.dumps(links)), 8 * MIB),
        "html-gzip": gzip.compress(answer(html, 8 * MIB)),
    }


def cpu_ms(gate: Gate, path: str) -> float:
    stat = Path(f"/proc/{gate.workers().pop()}/schedstat")
    before = int(stat.read_text().split()[0])
    assert gate.get(path).complete
    # A worker's time is brought up to date when it next waits.
    gate.get("/plain/none")
    return (int(stat.read_text().split()[0]) - before) / 1e6


def main(directory: Path) -> None:
    port = free_port()
    files = f"""server {{ listen 127.0.0.1:{port}; root {directory}; log_not_found off;
        default_type application/json;
        location /html-gzip {{ add_header Content-Encoding gzip; }} }}"""
    backend = Gate(directory / "backend", backend=port, workers=1, http=files).start()
    gate = Gate(
        directory / "gate",
        backend=port,
        workers=1,
        accounts=accounts(rate="1000000/1s"),
        http="log_format outcome $scrapegate_outcome;",
        server=ROUTES,
    ).start()
    try:
        print("| Answer | ms for each MiB without | added by reading |\n|---|---|---|")
        for name, body in cases().items():
            (directory / name).write_bytes(body)
            size = len(gzip.decompress(body) if "gzip" in name else body) / MIB
            pairs = [
                [cpu_ms(gate, f"/{route}/{name}") / size for route in ("plain", "read")]
                for _ in range(ROUNDS)
            ]
            plain = statistics.median(without for without, _ in pairs)
            added = statistics.median(reading - without for without, reading in pairs)
            print(f"| {name} | {plain:.2f} | {added:.2f} |")
        wait_for(lambda: gate.log("outcomes.log") == "blocked\n" * ROUNDS * len(cases()))
    finally:
        gate.stop()
        backend.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
