"""A real S3 server, which checks signatures."""

import functools
import json
import subprocess

from .gate import SECRET
from .system import ROOT, free_port, kill_group, spawn, wait_for

CREDENTIALS = {"aws-access-key": f"{SECRET}-access", "aws-secret-key": f"{SECRET}/secret+key"}


@functools.cache
def weed():
    command = [ROOT / "tools/conda-program", ROOT / "build", "weed", "seaweedfs"]
    return subprocess.check_output(command, text=True).strip()


class Storage:
    """It has the bucket "results"."""

    def __init__(self, directory):
        directory.mkdir()
        keys = dict(zip(("accessKey", "secretKey"), CREDENTIALS.values(), strict=True))
        identity = {
            "name": "customer",
            "credentials": [keys],
            "actions": ["Admin", "Read", "Write"],
        }
        (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))

        names = [
            f"{part}.port{kind}"
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        ]
        ports = {name: free_port() for name in names}
        self.url = f"http://127.0.0.1:{ports['s3.port']}"
        with (directory / "log").open("w") as log:
            self.process = spawn(
                weed(), "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3",
                "-s3.config=s3.json", "-volume.max=100", "-master.volumeSizeLimitMB=256",
                "-master.telemetry=false", "-s3.port.iceberg=0",
                *(f"-{name}={port}" for name, port in ports.items()),
                cwd=directory, stdout=log, stderr=log,
            )  # fmt: skip
        try:
            wait_for(lambda: self._call("", "-X", "PUT").returncode == 0, "the bucket", 90)
            wait_for(
                lambda: self._call("/a", "-X", "PUT", "-d", "a").returncode == 0, "storage", 90
            )
        except AssertionError:
            self.stop()
            raise

    def _call(self, path, *options):
        signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", ":".join(CREDENTIALS.values())]
        unsigned_body = ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        command = ["curl", "-sf", "--noproxy", "*", "-m", "30", *signed, *unsigned_body, *options]
        return subprocess.run([*command, f"{self.url}/results{path}"], capture_output=True)

    def read(self, name):
        """None if it is not there."""
        result = self._call(f"/{name}")
        return None if result.returncode else result.stdout

    def stop(self):
        kill_group(self.process)
