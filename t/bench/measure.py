"""What a process has used: CPU time, memory and instructions."""

import re
import subprocess
from pathlib import Path


def cpu_us(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1000


def kib(pid, *fields):
    text = Path(f"/proc/{pid}/status").read_text() + Path(f"/proc/{pid}/smaps_rollup").read_text()
    return sum(int(re.search(rf"{field}:\s*(\d+)", text)[1]) for field in fields)


def callgrind(directory):
    """What to put before a command, so that `instructions` can count it and its children."""
    output = f"--callgrind-out-file={directory}/counts.%p"
    return ("valgrind", "-q", "--tool=callgrind", "--trace-children=yes", output)


def instructions(directory, pid, profile=None):
    """Those since the last call. `profile` names a file to write for callgrind_annotate."""
    subprocess.run(["vgdb", f"--pid={pid}", "dump"], check=True, capture_output=True)
    (dump,) = directory.glob(f"counts.{pid}.*")
    text = dump.read_text()
    dump.unlink()
    if profile:
        profile.write_text(text)
    return int(re.search(r"^summary: (\d+)", text, re.M)[1])
