"""Follows a page of the manual as its reader would, with other ports and directories.

A page is a series of fenced blocks:

- A block is a file if the text before it ends with its path in backticks and a colon, as in
  "Write this to `/etc/nginx/nginx.conf`:". A path without a directory is in the reader's own.
- Any other `sh` block is run in bash, and must succeed. Its variables stay for later blocks, and
  what it starts with `&` runs until the test ends.
- A `text` block that comes next after an `sh` block is all that those commands print on standard
  output. In it, "…" stands for anything within a line, and a line of only "…" for any lines.
- Other blocks are left alone.

No init system runs here, so the harness itself carries out the lines that SERVICE matches, and
`journalctl` prints the runner's log.
"""

import contextlib
import getpass
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from .gate import NGINX, STREAM, load_modules
from .system import BUILD, ROOT, free_port, spawn, wait_for

SERVICE = r"^(service nginx (?:restart|reload)|systemctl (?:start|stop) scrapegate-runner)\b.*\n"
FILE = r"`([\w./-]+\.\w+)`:\s*\Z"
PORT = r"(127\.0\.0\.1:|localhost:|\blisten +|--port +)(\d{4,5})\b"

# Each of these becomes a directory beside nginx.conf.
DIRECTORIES = {
    "/var/spool/scrapegate": "spool",
    "/var/log/nginx": "log",
    "/var/lib/nginx": "lib",
    "/var/cache/nginx": "cache",
}

MAIN = "daemon off; worker_processes 2; pid nginx.pid; error_log error.log info;\n"
HTTP = "access_log access.log; client_body_temp_path body; " + " ".join(
    f"{name}_temp_path {name};" for name in ("proxy", "fastcgi", "uwsgi", "scgi")
)


@dataclass
class Block:
    section: str
    language: str
    text: str
    path: str | None
    output: str | None = None


def blocks(page):
    """The blocks of a page's text, each with the last heading above it."""
    found, section, end = [], "", 0
    for fence in re.finditer(r"^```(\w*)\n(.*?)^```$", page, re.M | re.S):
        before, end = page[end : fence.start()], fence.end()
        section = [section, *re.findall(r"^#+ (.*)", before, re.M)][-1]
        path = re.search(FILE, before)
        block, last = Block(section, fence[1], fence[2], path and path[1]), found[-1:]
        if block.language == "text" and not path and last and _awaits_output(last[0], section):
            last[0].output = block.text
        else:
            found.append(block)
    return found


def _awaits_output(block, section):
    return (block.language, block.section, block.path, block.output) == ("sh", section, None, None)


def matches(expected, printed):
    pattern = ""
    for line in expected.strip().splitlines():
        parts = map(re.escape, line.rstrip().split("…"))
        pattern += r"(?:.*\n)*" if line.strip() == "…" else ".*".join(parts) + r"\n"
    lines = "".join(line.rstrip() + "\n" for line in printed.strip().splitlines())
    return re.fullmatch(pattern, lines) is not None


class Guide:
    """`ports` has the test's own servers under the page's ports. All others get free ones.

    `gate` is the page's nginx, and `home` the directory in which commands run. `environment`
    has their variables, and may be added to. `replace` has further texts to change in the page,
    which is done before its ports are changed.
    """

    def __init__(self, gate, page, ports=(), replace=()):
        self.gate, self.home = gate, gate.directory / "home"
        self.ports, self._processes, self._runner = dict(ports), [], None
        for name in ("home", "bin", "modules-enabled", *DIRECTORIES.values()):
            (gate.directory / name).mkdir()
        for token in gate.directory.glob("*.token"):
            token.unlink()
        (gate.directory / "scrapegate").symlink_to(ROOT / "www")
        self._add_command(
            "nginx", NGINX, "-p", f"{gate.directory}/", "-c", "nginx.conf", "-e", "stderr"
        )
        self._add_command("python3", sys.executable)
        self._add_command("journalctl", "sh", "-c", f"cat {gate.directory}/runner.log", "sh")
        path = f"{gate.directory}/bin:{BUILD}:{os.environ['PATH']}"
        self.environment = os.environ | {"PATH": path, "HOME": str(self.home), "no_proxy": "*"}
        self.turn_to(page, replace)
        gate.port = self.ports.get(8080, gate.port)

    def turn_to(self, page, replace=()):
        """Goes on with this page, and keeps the files, servers and variables."""
        self.blocks = blocks(self._localize((ROOT / page).read_text(), dict(replace)))

    def _add_command(self, name, *command):
        path = self.gate.directory / "bin" / name
        path.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        path.chmod(0o755)

    def _localize(self, text, replace):
        for written, real in replace.items():
            assert written in text, written
            text = text.replace(written, real)
        text = re.sub(PORT, lambda found: found[1] + str(self._port(int(found[2]))), text)
        places = {path: self.gate.directory / name for path, name in DIRECTORIES.items()}
        places |= {"/etc/nginx": self.gate.directory, "/usr/share/nginx/scrapegate": ROOT}
        places |= {"www-data": getpass.getuser()}
        for written, real in places.items():
            text = text.replace(written, str(real))
        return text

    def _port(self, written):
        if written not in self.ports:
            self.ports[written] = free_port()
        return self.ports[written]

    def follow(self, *sections):
        """Writes the files and runs the commands under these headings, or else of the whole page.

        Returns what each `sh` block has printed.
        """
        assert set(sections) <= {block.section for block in self.blocks}
        printed = []
        for block in self.blocks:
            if sections and block.section not in sections:
                continue
            if block.path:
                self.write(block.path, block.text)
            elif block.language == "sh":
                printed.append(self.run(block.text))
                assert block.output is None or matches(block.output, printed[-1]), (
                    f"{block.text}\nprinted\n{printed[-1]}\ninstead of\n{block.output}"
                )
        return printed

    def write(self, path, text):
        path = self.home / Path(path)
        assert path.is_relative_to(self.gate.directory), f"{path} is not the test's to write"
        # A busy machine must not look like an outage.
        text = re.sub(r"(scrapegate_redis +(?![^;]*timeout=)[^;]*);", r"\1 timeout=10s;", text)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self._as_tested(text) if path.name == "nginx.conf" else text)

    def _as_tested(self, conf):
        """The nginx.conf with the modules that were built, and with all its files beside it."""
        modules = load_modules(BUILD, "stream {" in conf)
        (self.gate.directory / "modules-enabled/scrapegate.conf").write_text(modules)
        conf = re.sub(r"load_module +modules/(\w+_scrapegate_)", rf"load_module {BUILD}/\1", conf)
        stream = STREAM and f"load_module {STREAM};"
        conf = re.sub(r"load_module +modules/ngx_stream_module.so;", stream, conf)
        own = "worker_processes|pid|error_log" + ("" if os.geteuid() == 0 else "|user")
        conf = re.sub(rf"^(?:{own}) .*?;", "", conf, flags=re.M)
        return MAIN + re.sub(r"^http \{", "http { " + HTTP, conf, flags=re.M)

    def run(self, commands):
        """Runs commands as the page's `sh` blocks are run, and returns what they print."""
        printed = ""
        for index, part in enumerate(re.split(SERVICE, commands + "\n", flags=re.M)):
            if index % 2:
                self._serve(part)
            elif part.strip():
                printed += self._bash(part)
        return printed

    def _bash(self, commands):
        # Files, since a pipe would stay open while something runs in the background.
        stem = self.gate.directory / f"commands-{len(self._processes)}"
        out, err, variables = (stem.with_suffix(suffix) for suffix in (".out", ".err", ".env"))
        script = f"set -ae\n{commands}\nenv -0 > {variables}"
        with out.open("w") as stdout, err.open("w") as stderr:
            shell = self._spawn("bash", "-c", script, stdout=stdout, stderr=stderr)
        assert shell.wait(60) == 0, f"{commands}\n{out.read_text()}\n{err.read_text()}"
        self.environment = dict(x.split("=", 1) for x in variables.read_text().split("\0")[:-1])
        return out.read_text()

    def _spawn(self, *command, **options):
        options = {"cwd": self.home, "env": self.environment, "stdin": subprocess.DEVNULL} | options
        self._processes.append(spawn(*command, **options))
        return self._processes[-1]

    def _serve(self, command):
        gate = self.gate
        running = self._runner and self._runner.poll() is None
        if command.startswith("systemctl stop"):
            self._runner.terminate()
            assert self._runner.wait(60) == 0
        elif command.endswith("runner"):
            self._runner = self._runner if running else self._start_runner()
        elif command.endswith("reload"):
            old = gate.workers()
            gate.process.send_signal(signal.SIGHUP)
            wait_for(lambda: len(new := gate.workers()) == 2 and not new & old, "nginx to reload")
        else:
            gate.stop()
            gate.start()

    def _start_runner(self):
        """With the command and the variables of the package's service."""
        [unit] = ROOT.glob("debian/*scrapegate-runner.service")
        unit = self._localize(unit.read_text(), {}).replace("/usr/bin/", f"{BUILD}/")
        token = re.search(r"^LoadCredential=(\S+):(\S+)", unit, re.M)
        unit = unit.replace(f"%d/{token[1]}", token[2]) if token else unit
        variables = " ".join(re.findall(r"^Environment=(.*)", unit, re.M))
        command = re.search(r"^ExecStart=(.*)", unit, re.M)[1]
        with (self.gate.directory / "runner.log").open("a") as log:
            runner = self._spawn("env", *shlex.split(f"{variables} {command}"), stderr=log)

        # A reader takes longer to type the next command than the runner takes to report.
        health = ["env", *shlex.split(variables), BUILD / "scrapegate", "health", "--json"]
        health += ["--token-file", token[2]]
        wait_for(
            lambda: json.loads(subprocess.run(health, capture_output=True).stdout)["runner"],
            "the runner",
        )
        return runner

    def stop(self):
        """A shell that has ended may have left processes in its group."""
        for process in self._processes:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
