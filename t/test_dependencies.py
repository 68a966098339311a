"""`make test` installs what it imports, whatever else the machine happens to have."""

import re
import sys

from harness.system import ROOT

IMPORT = r"^(?:import (?=\w)|from (?=[\w.]+ import ))(\w+)"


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
