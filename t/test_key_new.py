"""scrapegate key new"""

import json
import re
import subprocess

import pytest

from harness.gate import KEY, accounts
from harness.system import BUILD


def command(path, *options):
    return [BUILD / "scrapegate", "key", "new", "--accounts", path, *options]


def key_new(path, *options):
    return subprocess.run(command(path, *options), capture_output=True, text=True, timeout=30)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "accounts.json"
    path.write_text(json.dumps(accounts()))
    return path


def test_a_new_key_is_printed_once_and_works(start, path):
    result = key_new(path, "--workspace", "acme")

    assert result.returncode == 0 and re.fullmatch(r"sk_[0-9a-f]{64}\n", result.stdout)
    key = result.stdout.strip()
    assert key not in path.read_text() + result.stderr
    gate = start(accounts=path.read_bytes())
    assert [gate.get(key=k).status for k in (key, KEY)] == [200, 200]


def test_options_and_a_new_workspace(path):
    options = "--id=ci --plan starter --expires 2030-01-31 --scope a --scope b --allow 10.0.0.0/8"

    assert key_new(path, "--workspace", "new", *options.split()).returncode == 0

    workspace = json.loads(path.read_text())["workspaces"]["new"]
    del workspace["keys"][0]["sha256"]
    key = {"id": "ci", "expires": "2030-01-31", "scopes": ["a", "b"], "allow": ["10.0.0.0/8"]}
    assert workspace == {"plan": "starter", "keys": [key]}


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        ("--workspace nobody", 1, "--plan creates it"),
        ("--workspace new --plan gold", 1, 'unknown plan "gold"'),
        ("--workspace acme --plan gold", 1, "another plan"),
        ("--workspace acme --id one", 1, 'duplicate id "one"'),
        ("--workspace acme --id a/b", 1, "an id is"),
        ("--workspace acme --expires tomorrow", 1, "must be a date"),
        ("", 2, "--workspace is required"),
        ("--workspace", 2, "needs a value"),
        ("--workspace a --workspace b", 2, "given twice"),
        ("--workspace acme --colour red", 2, "not an option"),
    ],
)
def test_a_mistake_changes_nothing(path, options, code, cause):
    before = path.read_bytes()

    result = key_new(path, *options.split())

    assert (result.returncode, result.stdout) == (code, "")
    assert cause in result.stderr
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_a_broken_or_missing_file_is_named(path):
    path.write_text('{\n"version": 1,\n}')
    assert "line 3" in key_new(path, "--workspace", "acme").stderr

    path.unlink()
    assert "accounts.json: No such file" in key_new(path, "--workspace", "acme").stderr


def test_the_mode_and_a_link_are_kept(path):
    path.chmod(0o640)
    link = path.with_name("link.json")
    link.symlink_to(path)

    assert key_new(link, "--workspace", "acme").returncode == 0
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640


def test_runs_at_the_same_time_lose_no_key(path):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    runs = [subprocess.Popen(command(path, "--workspace", "acme"), **quiet) for _ in range(20)]

    assert [run.wait(30) for run in runs] == [0] * 20
    assert len(json.loads(path.read_text())["workspaces"]["acme"]["keys"]) == 22
