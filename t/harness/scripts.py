"""The Lua scripts, as the build gives them to the module."""

import json
import re
import subprocess

from .system import ROOT


def embedded(script, values, files):
    """The source of each variant by its features, such as "admit queue", and by "" the whole."""
    header = subprocess.check_output([ROOT / "tools/embed", values, *files], text=True)
    definition = header.split(f"#define SG_SCRIPT_{script.upper()} ")[1].split("\n\n")[0]
    return {
        " ".join(re.findall(r"SG_FEATURE_(\w+)", head)).lower(): "".join(
            json.loads(line) for line in re.findall(r'".*"', lines)
        )
        for head, lines in re.findall(r'(.*)\.source = \\\n((?: +".+" \\\n)*)', definition)
    }
