"""A small disk for a spool."""

import os
import shutil
import subprocess

import pytest

MIB = 1 << 20


class Disk:
    """A tmpfs at that path. The test is skipped where it may not mount one."""

    def __init__(self, path, size):
        self.path = path
        path.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", f"size={size}", "spool", path]
        if os.geteuid() != 0 or subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("only root can mount a small disk")

    def free(self):
        return shutil.disk_usage(self.path).free

    def fill(self):
        """Gives the file that takes all room."""
        filler = self.path / "filler"
        filler.write_bytes(bytes(self.free()))
        return filler

    def stop(self):
        subprocess.run(["umount", "--lazy", self.path], check=True)
