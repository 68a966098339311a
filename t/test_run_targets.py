"""tools/run-targets, which runs the steps of .ci/run and `make check-all`."""

import os
import re
import subprocess

from harness.system import ROOT


def run(directory, *steps):
    (directory / "Makefile").write_text("good:\n\ttouch $(NAME)\nbad:\n\tfalse\n")
    return subprocess.run(
        [ROOT / "tools/run-targets", *steps],
        cwd=directory,
        env={"PATH": os.environ["PATH"]},
        capture_output=True,
        text=True,
    )


def test_steps_that_pass(tmp_path):
    assert run(tmp_path, "good NAME=a", "good NAME=b").returncode == 0


def test_a_failed_step_is_listed_and_the_next_still_runs(tmp_path):
    result = run(tmp_path, "bad", "good NAME=a")

    assert result.returncode == 1
    assert (tmp_path / "a").exists()
    assert [re.sub(r" +\d+:\d\d +", " ", line) for line in result.stdout.splitlines()[-3:]] == [
        "FAILED make bad",
        "ok make good NAME=a",
        "total 1 of 2 steps failed",
    ]
