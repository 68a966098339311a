"""Starts the real scrapers on loopback, each with Debian's Chromium. Each gives its port."""

import contextlib
import os
import shlex
import shutil
import subprocess
from pathlib import Path

from harness.chromium import CHROMIUM, flags
from harness.system import BUILD, ROOT, free_port, kill_group, listening, spawn, wait_for

HERE = Path(__file__).parent
PACKAGE = HERE / "node_modules/@browserless.io/browserless"
OWN_TOKEN = "the-backends-own"

# The sites sign their own certificates. WebRTC would announce its names to the local network, and
# only the last list of features counts, so that feature is added to each. The page goes last,
# since Debian's launcher lets the flags before it win over those after it.
WRAPPER = """#!/bin/sh
for flag; do
    shift
    case $flag in
        --disable-features=*) flag=$flag,WebRtcHideLocalIpsWithMdns;;
        about:blank) page=$flag; continue;;
    esac
    set -- "$@" "$flag"
done
exec {chromium} {flags} --ignore-certificate-errors \\
    --disable-features=WebRtcHideLocalIpsWithMdns "$@" $page
"""


def output(*command, **options):
    return subprocess.check_output(command, text=True, timeout=600, **options).strip()


def wrap_chromium(path):
    """Writes a program that starts Chromium. Its caller's flags replace those of the tests."""
    own = shlex.join(flag for flag in flags(path.parent) if "user-data-dir" not in flag)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(WRAPPER.format(chromium=CHROMIUM, flags=own))
    path.chmod(0o755)
    return path


@contextlib.contextmanager
def run_browserless(directory):
    port = free_port()
    node = output(ROOT / "tools/conda-program", BUILD, "node", "nodejs=24", "own")
    environment = os.environ | {"PLAYWRIGHT_BROWSERS_PATH": str(directory), "TOKEN": OWN_TOKEN}
    environment |= {"HOST": "127.0.0.1", "PORT": str(port), "TMPDIR": str(directory)}
    environment |= {"HOME": str(directory)}  # for downloads

    # Browserless starts the browser that Playwright would have downloaded.
    script = "console.log(require('playwright-core').chromium.executablePath())"
    wrap_chromium(Path(output("node", "-e", script, cwd=PACKAGE, env=environment)))

    if not (nested := PACKAGE / "node_modules/playwright-core").exists():
        nested.symlink_to(HERE / "node_modules/playwright-core")
    for browser in ("chrome", "edge", "firefox", "webkit"):
        shutil.rmtree(PACKAGE / "build/routes" / browser, ignore_errors=True)
    with (directory / "log").open("w") as log:
        process = spawn(
            node, "build/index.js", cwd=PACKAGE, env=environment, stdout=log, stderr=log
        )
    try:
        wait_for(lambda: listening(port) or process.poll() is not None, "Browserless", within=90)
        assert process.poll() is None, (directory / "log").read_text()
        yield port
    finally:
        # Its browsers are in groups of their own, and it stops them on this signal.
        process.terminate()
        process.wait(60)


@contextlib.contextmanager
def _run_script(name, directory, *more):
    port, log = free_port(), directory / "log"
    chromium = wrap_chromium(directory / "chromium")
    with log.open("w") as out:
        command = ["node", HERE / name, port, chromium, f"--user-data-dir={directory}/profile"]
        process = spawn(*command, *more, stdout=out, stderr=out)
    try:
        wait_for(lambda: "Started Chrome" in log.read_text(), "Chromium", within=60)
        yield port
    finally:
        kill_group(process)


def run_prerender(directory, *more_flags):
    debugging = f"--remote-debugging-port={free_port()}"
    return _run_script("prerender.js", directory, debugging, *more_flags)


def run_renderer(directory):
    """A backend for conf/scrape-api.conf."""
    return _run_script("renderer.mjs", directory)
