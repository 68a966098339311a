"""The checks of `make chaos` fail when the gate is wrong on purpose."""

import os
import subprocess
import sys

import pytest

from harness.system import ROOT


@pytest.mark.parametrize(
    ("mistake", "finding"),
    [
        ("--limit=7", "concurrency passed the limit"),
        ("--cost=2", "more was charged than was scraped"),
        ("--leak", "a slot or a reservation is still taken"),
        ("--cost=0", "too much went uncharged"),
    ],
)
def test_a_wrong_gate_is_found_out(mistake, finding):
    result = subprocess.run(
        [sys.executable, ROOT / "t/chaos/run.py", "--seconds=0", mistake],
        env={**os.environ, "PYTHONPATH": str(ROOT / "t")},
        capture_output=True,
        text=True,
        timeout=120,
    )

    assert result.returncode == 1 and finding in result.stderr
