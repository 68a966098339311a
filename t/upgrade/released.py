"""The two builds, and the files of the released commit that tools/build-release unpacks."""

import re
import subprocess

from harness.system import BUILD

TREE = BUILD / "release"
OLD, NEW = TREE / "build", BUILD

if not (OLD / "scrapegate").exists():
    raise RuntimeError(f"{TREE} has no released build; run `make test-upgrade`")


def read(path):
    return (TREE / path).read_text()


def find(path, pattern):
    """All matches in a released file. With none a test would check nothing, so that fails."""
    found = re.findall(pattern, read(path), re.M)
    assert found, f"{path} has no {pattern}"
    return found


def include(name):
    return f"include {TREE}/conf/{name};"


def help_text(build, command=""):
    return subprocess.check_output([build / "scrapegate", *command.split(), "--help"], text=True)


def commands():
    """Those of the released tool."""
    found = re.findall(r"^  ([a-z]+(?: [a-z]+)?)[A-Z -]*  [a-z]", help_text(OLD), re.M)
    assert found
    return found


def lost(old, new, path=""):
    """The paths at which JSON `new` lacks a value of `old`. Objects may have gained fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        missing = [f"{path}.{name} is missing" for name in old if name not in new]
        kept = [name for name in old if name in new]
        return missing + [x for name in kept for x in lost(old[name], new[name], f"{path}.{name}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [x for n in range(len(old)) for x in lost(old[n], new[n], f"{path}[{n}]")]
    return [] if old == new else [f"{path} was {old!r} and is {new!r}"]
