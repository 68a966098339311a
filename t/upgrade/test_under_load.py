"""The upgrade of docs/guides/go-live.md, and its way back, while a customer keeps scraping."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from released import NEW, OLD, TREE

from harness.admin import Admin
from harness.gate import accounts
from harness.system import ROOT, wait_for


def test_a_binary_upgrade_and_the_way_back_lose_nothing(new_gate, redis, backend, tmp_path):
    def install(build, tree):
        """A package replaces its files under the running nginx."""
        for name, target in {"build": build, "conf": tree / "conf"}.items():
            (tmp_path / "link").symlink_to(target)
            (tmp_path / "link").replace(tmp_path / name)

    def tell(name, line, count=1):
        """Signals nginx's master, and waits for so many more of that line in the log."""
        before = gate.log().count(line)
        os.kill(int((gate.directory / "nginx.pid").read_text()), name)
        wait_for(lambda: gate.log().count(line) >= before + count, line)

    def serves(version):
        served = len(backend.seen)
        wait_for(lambda: len(backend.seen) > served + 10, "more scrapes")
        assert ("x-scrapegate-version" in Admin(gate).get("/health").headers) == (version == NEW)

    def upgrade():
        old = gate.directory / "nginx.pid.oldbin"
        tell(signal.SIGUSR2, "start worker process ", 2)
        os.kill(int(old.read_text()), signal.SIGQUIT)
        wait_for(lambda: not old.exists(), "the old binary to end")

    def reload(http):
        gate.configure(http=http)
        tell(signal.SIGHUP, "exited with code 0", 2)

    def client():
        return [gate.get("/?delay=20").code for _ in iter(done.is_set, True)]

    install(OLD, TREE)
    gate = new_gate(
        build=tmp_path / "build",
        accounts=accounts(concurrency=4, rate="1000000/1h", monthly_credits=1000000),
        redis=f"{redis.url} timeout=10s",
        server=f"include {tmp_path}/conf/operating.conf;",
    ).start(orphaned=True)
    gate.expect("unknown directive")
    done = threading.Event()

    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(client) for _ in range(4)]
        try:
            serves(OLD)

            # apt reloads nginx, whose old module does not know the new operating.conf.
            install(NEW, ROOT)
            tell(signal.SIGHUP, "unknown directive")
            serves(OLD)

            upgrade()
            reload("scrapegate_history; scrapegate_idempotency 1h;")
            serves(NEW)

            reload("")
            install(OLD, TREE)
            upgrade()
            serves(OLD)
        finally:
            done.set()

    codes = [code for run in runs for code in run.result()]
    assert set(codes) == {200} and backend.peak <= 4
    assert (redis.credits(), redis.leases()) == ((len(codes), 0), 0)
