"""The Bright Data SDK in front of the routes for jobs."""

import json
import shutil
import subprocess
from pathlib import Path

from harness.gate import KEY
from harness.jobs import urls

HERE = Path(__file__).parent
PROFILES = "gd_l1viktl72bvl7bjuj0"


def sdk_for(gate, directory):
    """Its base URL is a constant, so this is a copy with another."""
    shutil.copytree(HERE / "node_modules/@brightdata/sdk", directory / "sdk")
    (directory / "node_modules").symlink_to(HERE / "node_modules")
    constants = directory / "sdk/dist/esm/utils/constants.mjs"
    before, found, after = constants.read_text().partition("'https://api.brightdata.com'")
    assert found
    constants.write_text(f"{before}'http://127.0.0.1:{gate.port}'{after}")
    return directory / "sdk/dist/esm/index.mjs"


def test_it_triggers_polls_and_downloads(start_jobs, scraper, tmp_path):
    scraper.delay = 0.2
    gate = start_jobs().gate
    gate.reload(server=gate.settings["server"].replace("dataset pages", f"dataset {PROFILES}"))
    wanted, file = [one["url"] for one in urls(40)], tmp_path / "results.json"

    command = ["node", HERE / "brightdata.mjs", sdk_for(gate, tmp_path), KEY, file, *wanted]
    said = json.loads(subprocess.check_output(command, timeout=60).splitlines()[-1])

    assert (said["polled"], said["cancelled"]) == (["running", "ready"], "failed")
    assert [record["page"] for record in said["direct"]] == wanted[:1]
    assert sorted(record["page"] for record in json.loads(file.read_text())) == sorted(wanted)
