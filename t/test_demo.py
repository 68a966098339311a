"""What `make run` starts, and the lines that it tells people to paste."""

import csv
import itertools
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import redis

from harness.system import PATIENCE, ROOT, free_port, kill_group, listening, spawn, wait_for


class Demo:
    def __init__(self, *options):
        self.port = free_port()
        command = [sys.executable, ROOT / "demo/run.py", "--port", self.port, *options]
        self.process = spawn(*command, stdout=subprocess.PIPE, text=True)
        lines = itertools.takewhile(lambda line: "Ctrl-C" not in line, self.process.stdout)
        self.text = "".join(lines)
        self.directory = Path(re.search(r"are in (.*)", self.text)[1])

    def paste(self):
        return [
            subprocess.check_output(line, shell=True, text=True, timeout=60)
            for line in re.findall("^curl .*", self.text, re.MULTILINE)
        ]

    def stop(self):
        kill_group(self.process)


def length(head):
    return int(re.search(r"Content-Length: (\d+)", head)[1])


def test_the_printed_lines_show_what_they_say(running):
    demo = running(Demo())
    *first, retried, history, many = demo.paste()
    scrape, keyless, six, throttled, denied, huge, gallery, private, bounds, batch = first

    for path, name in {"": "index.html", "console/main.js": "main.js"}.items():
        served = subprocess.check_output(
            ["curl", "-sf", f"127.0.0.1:{demo.port}/scrapegate/{path}"]
        )
        assert served == (ROOT / "www/console" / name).read_bytes()
    assert "200 OK" in scrape and "Scraped through scrapegate" in scrape
    assert "401" in keyless and "API_KEY_MISSING" in keyless
    assert (six.count("Scraped"), six.count("CONCURRENCY_LIMIT_EXCEEDED")) == (5, 1)
    # The site's head counts toward the 10 MiB too.
    assert 0 < (10 << 20) - length(huge) < 200 and "X-Response-Truncated: true" in huge
    assert length(gallery) < 1000 and "X-Response-Truncated: true" in gallery
    assert "private" in private.lower() and "Scraped" not in private
    assert "PRIVATE_ADDRESS intranet.example:" in (demo.directory / "egress.log").read_text()
    assert "X-Credits-Remaining: 99999" in scrape and "VALIDATION_FAILED" in bounds
    assert batch.count("Scraped") == 2
    assert re.findall(r"200 after .* cost (\d)", retried) == ["1", "0"]
    assert float(re.findall(r"200 after (\S+)", retried)[0]) > 1, "the first scrape is the slow one"
    assert {row["outcome"] for row in csv.DictReader(history.splitlines())} >= {"ok", "blocked"}
    assert "RATE_LIMIT_EXCEEDED" in many
    events = demo.directory / "events.log"
    wait_for(lambda: events.exists() and "job.finished" in events.read_text(), "the batch's event")
    # The last would get 429 too, had the gate not held it back.
    answers = re.findall(r"(\d+) after .* cost (\d)", throttled)
    assert answers == [("200", "1"), ("200", "1"), ("429", "0"), ("200", "1")]
    assert "TARGET_DENIED" in denied

    lines = re.findall(r"^export SCRAPEGATE_ADMIN.*|^\S+ (?:target|usage) .*", demo.text, re.M)
    shown = subprocess.check_output(["sh", "-ec", "\n".join(lines)], text=True, timeout=60)
    assert re.search(r"^localhost +5 +1 +0 ", shown, re.M) and re.search("set.rate +20/1m", shown)
    assert re.search(r"^demo,", shown, re.M)


def test_in_front_of_ones_own_scraper(running, backend):
    allowed, keyless = running(Demo("--upstream", f"127.0.0.1:{backend.port}")).paste()

    assert (allowed.split()[1], keyless.split()[1], len(backend.seen)) == ("200", "401", 1)


@pytest.mark.parametrize("to_group", [True, False])
def test_ctrl_c_stops_everything(running, to_group):
    demo = running(Demo())

    (os.killpg if to_group else os.kill)(demo.process.pid, signal.SIGINT)

    assert demo.process.wait(PATIENCE) == 0
    assert not listening(demo.port) and not demo.directory.exists()
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.process.pid, 0)


def test_ctrl_c_waits_for_a_redis_that_is_slow_to_stop(running):
    demo = running(Demo())
    with redis.Redis(unix_socket_path=str(demo.directory / "redis.sock")) as client:
        pid = client.info("server")["process_id"]
    os.kill(pid, signal.SIGSTOP)

    demo.process.send_signal(signal.SIGINT)

    with pytest.raises(subprocess.TimeoutExpired):
        demo.process.wait(2)
    assert demo.directory.exists()
    os.kill(pid, signal.SIGCONT)
    assert demo.process.wait(PATIENCE) == 0


def test_a_port_in_use_is_named(backend):
    command = [sys.executable, ROOT / "demo/run.py", "--port", str(backend.port)]

    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)

    assert result.returncode == 1 and "make run PORT=" in result.stderr


def test_the_status_page_and_the_lines_that_sign_up_a_customer(running):
    demo = running(Demo())
    page = re.search(r"console.* (http\S+)", demo.text)[1]
    lines = re.search(r"^export SCRAPEGATE_ADMIN.*\n.*\n.*", demo.text, re.M)[0]

    assert b"<title>scrapegate" in subprocess.check_output(["curl", "-sf", page])
    assert re.search(rb"^sk_\w+$", subprocess.check_output(["sh", "-ec", lines]), re.M)


def test_the_lines_that_submit_a_list(running):
    lines = re.search(r"^export SCRAPEGATE_URL.*\n.*", running(Demo()).text, re.M)[0]

    assert subprocess.check_output(["sh", "-ec", lines], timeout=60).count(b"Scraped") == 2


@pytest.mark.parametrize("preset", sorted(path.stem for path in ROOT.glob("conf/presets/*")))
def test_with_a_preset(running, backend, preset):
    demo = running(Demo("--upstream", f"127.0.0.1:{backend.port}", "--preset", preset))

    assert [output.split()[1] for output in demo.paste()] == ["200", "404"]
    assert len(backend.seen) == 1
