"""Images built and run by buildah, which needs no Docker engine and shares the host's network."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

from common import FETCHED, attempt, run

from harness.system import PATIENCE, ROOT, free_port, kill_group, listening, spawn, wait_for


class Store:
    def __init__(self, directory):
        self.command = ["buildah", "--storage-driver", "vfs"]
        self.command += ["--root", directory / "root", "--runroot", directory / "run"]

    def __call__(self, *words):
        return run(*self.command, *words).strip()

    def base(self, release):
        """A container with a minimal Debian."""
        container = self("from", "scratch")
        self("add", container, FETCHED / f"root-{release}", "/")
        self("config", "--env", "PATH=/usr/sbin:/usr/bin", container)
        return container

    def build(self, base, name, *options):
        self("commit", "--rm", base, f"{name}-base")
        self(
            *("bud", "--isolation", "chroot", "--pull-never", "--format", "docker"),
            *("--build-arg", f"BASE={name}-base", *options),
            *("-f", ROOT / "docker/Dockerfile", "-t", name, ROOT),
        )
        return Image(self, name)


class Image:
    def __init__(self, store, name):
        self.store = store
        self.container = store("from", "--pull-never", name)
        self.config = json.loads(store("inspect", "--type", "image", name))["Docker"]["config"]


class Container:
    """The image with its own /tmp, and with `directory/etc` as /etc/scrapegate."""

    def __init__(self, image, directory, **settings):
        self.image, self.directory, self.process = image, directory, None
        self.port = settings.pop("port", None) or free_port()
        self.etc, self.tmp = directory / "etc", directory / "tmp"
        self.etc.mkdir(parents=True)
        self.tmp.mkdir()
        self.tmp.chmod(0o1777)
        self.settings = {"LISTEN": f"127.0.0.1:{self.port}", **settings}

    def command(self, *words):
        variables = [f"SCRAPEGATE_{name}={value}" for name, value in self.settings.items()]
        return [
            *(*self.image.store.command, "run", "--isolation", "chroot"),
            *("-v", f"{self.tmp}:/tmp", "-v", f"{self.etc}:/etc/scrapegate:ro"),
            *(self.image.container, "--", "env", *variables, *words),
        ]

    def execute(self, *words):
        return attempt(*self.command(*words))

    def healthy(self):
        kind, command = self.image.config["Healthcheck"]["Test"]
        assert kind == "CMD-SHELL"
        return self.execute("sh", "-c", command).returncode == 0

    def start(self):
        self.log = self.directory / "log"
        with self.log.open("a") as log:
            command = self.command(*self.image.config["Cmd"])
            self.process = spawn(*command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_for(lambda: self.process.poll() is not None or self._serves(), "the container")
        assert self.process.poll() is None, self.log.read_text()
        return self

    def _serves(self):
        with contextlib.suppress(FileNotFoundError, ValueError):
            self.pid = int((self.tmp / "scrapegate/nginx.pid").read_text())
            return listening(self.port)

    def uid(self):
        return Path(f"/proc/{self.pid}").stat().st_uid

    def stop(self):
        if self.process and self.process.poll() is None:
            try:
                os.kill(self.pid, signal.Signals[self.image.config["StopSignal"]])
                self.process.wait(PATIENCE)
            finally:
                kill_group(self.process)
