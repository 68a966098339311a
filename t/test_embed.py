"""tools/embed, which joins the Lua scripts and gives them the values that C has."""

import subprocess

import pytest

from harness.system import ROOT

VALUES = """\
#define SG_TTL    500 /* ms */
#define SG_PREFIX "api-"
#define SG_NONE   (-1)
typedef enum {
    SG_DONE = 0, /* the first */
    SG_DONE_TWICE = 12
} sg_outcome_e;
#define SG_PAIR(X)                      \\
    X(number, count)  /* how many */    \\
    X(text, name)
"""


@pytest.fixture
def embed(tmp_path):
    """Gives the scripts without their comments, or else the error."""

    def embed(**files):
        (tmp_path / "values.h").write_text(VALUES)
        for name, text in files.items():
            (tmp_path / f"{name}.lua").write_text(text + "\n")
        command = [ROOT / "tools/embed", "-d", "out", "values.h", *(f"{x}.lua" for x in files)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        if result.returncode:
            return result.stderr
        return {
            file.stem: [x for x in file.read_text().splitlines() if not x.startswith("--")]
            for file in (tmp_path / "out").iterdir()
        }

    return embed


def test_names_become_values(embed):
    scripts = embed(a="f(SG_TTL, SG_PREFIX, SG_NONE, SG_DONE, SG_DONE_TWICE)")

    assert scripts == {"a": ['f(500, "api-", (-1), 0, 12)']}


def test_a_list_becomes_names_and_a_format(embed):
    scripts = embed(a="local SG_PAIR = unpack(SG_PAIR_FORMAT)")

    assert scripts == {"a": ['local count, name = unpack("<ds")']}


def test_each_needed_file_comes_once_and_before_its_user(embed):
    scripts = embed(a="-- Needs   b.lua, c.lua\nA", b="-- Needs   c.lua\nB", c="C")

    assert scripts == {"a": ["C", "B", "A"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nreturn SG_TLT", "a.lua:2: SG_TLT is not defined in values.h"),
        ("-- Needs   gone.lua", "a.lua needs gone.lua, which does not exist"),
    ],
)
def test_a_mistake_stops_the_build(embed, text, message):
    assert embed(a=text) == f"embed: {message}\n"
