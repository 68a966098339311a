"""tools/check-lua, on a script and the file that it needs."""

import subprocess

import pytest

from harness.system import ROOT

NEEDED = """\
local call, spare = redis.call, 1
local function unused_here()
    return 1
end
"""


@pytest.fixture
def check(tmp_path):
    def check(script, needed=NEEDED):
        store = tmp_path / "store"
        store.mkdir()
        (store / "sg_script_values.h").write_text("#define SG_ONE 1\n")
        (store / "needed.lua").write_text(needed)
        (store / "script.lua").write_text(f"-- Needs   needed.lua\n{script}\n")
        command = [ROOT / "tools/check-lua", store, tmp_path / "out"]
        return subprocess.run(command, capture_output=True, text=True)

    return check


def test_a_script_need_not_use_all_that_it_is_given(check):
    result = check("return call('GET', KEYS[SG_ONE])")

    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("return cal('TIME')", "accessing undefined variable 'cal'"),
        ("spar = 2", "setting non-standard global variable 'spar'"),
        ("KEYS = {}", "setting read-only global variable 'KEYS'"),
        ("return redis.cal('TIME')", "accessing undefined field 'cal'"),
        ("return math.flor(1)", "accessing undefined field 'flor'"),
        ("return table.unpack(ARGV)", "accessing undefined field 'unpack'"),
        ("return os.time()", "accessing undefined variable 'os'"),
        ("local own = 1", "unused variable 'own'"),
        ("local call = 1 return call", "variable 'call' was previously defined"),
    ],
)
def test_a_mistake_in_a_script_fails(check, script, message):
    result = check(script)

    assert result.returncode == 1
    assert "script.lua:6:" in result.stdout and message in result.stdout


def test_an_unused_local_in_a_needed_function_fails(check):
    result = check("return f()", needed="local function f()\n    local inner = 1\nend\n")

    assert result.returncode == 1
    assert "unused variable 'inner'" in result.stdout
