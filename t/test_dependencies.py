"""`make test` installs what it imports, whatever else the machine happens to have."""

import importlib
import re
import sys

from harness.system import ROOT

IMPORT = r"^(?:import (?=\w)|from (?=[\w.]+ import ))(\w+)"
FROM_HARNESS = r"^from (harness\.\w+) import (\([^)]*\)|[^#\n]*)"


def test_every_imported_library_is_installed():
    files = [*ROOT.glob("t/*.py"), *ROOT.glob("t/harness/*.py"), *ROOT.glob("t/chaos/*.py")]
    files += [*ROOT.glob("demo/*.py"), *ROOT.glob("docs/**/*.md")]
    files.remove(ROOT / "t/harness/http3.py")  # "make test-newer" brings its libraries
    imported = {name for file in files for name in re.findall(IMPORT, file.read_text(), re.M)}
    known = {*sys.stdlib_module_names, "harness", "chaos"}
    known |= {file.stem for file in ROOT.glob("demo/*.py")}

    lines = re.findall(r"^test\+?=.*", (ROOT / "tools/packages").read_text(), re.M)
    installed = set(re.findall(r"python3-([\w-]+)", " ".join(lines)))

    assert imported - known == installed - {"pytest-xdist"}


def test_the_harness_has_what_the_chaos_runs_and_the_benchmarks_import():
    """This suite runs few of them, so a change of the harness could break them unseen."""
    files = [*ROOT.glob("t/chaos/*.py"), *ROOT.glob("t/bench/*.py"), *ROOT.glob("t/soak/*.py")]
    missing = [
        f"{file.name}: {module}.{name}"
        for file in files
        for module, names in re.findall(FROM_HARNESS, file.read_text(), re.M)
        for name in re.findall(r"\w+", re.sub(r" as \w+", "", names))
        if not hasattr(importlib.import_module(module), name)
    ]

    assert missing == []
