"""tools/embed, which joins the Lua scripts and gives them the values that C has."""

import re
import subprocess

import pytest
from redis import ResponseError

from harness.scripts import embedded
from harness.system import ROOT

VALUES = """\
#define SG_TTL    500 /* ms */
#define SG_PREFIX "api-"
#define SG_NONE   (-1)
typedef enum {
    SG_DONE = 0, /* the first */
    SG_DONE_TWICE = 12,
    SG_FEATURE_ONE = 1,
    SG_FEATURE_ONE_MORE = 2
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


def header(directory, **files):
    """The sources that the module gets of the script "a"."""
    (directory / "values.h").write_text(VALUES)
    for name, text in files.items():
        (directory / f"{name}.lua").write_text(text + "\n")
    return embedded("a", directory / "values.h", directory.glob("*.lua"))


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
        ("-- Variant one, two", "a.lua:1: SG_FEATURE_TWO is not defined in values.h"),
        ("if x then -- SG_FEATURE_TWO", "a.lua:1: SG_FEATURE_TWO is not defined in values.h"),
        ("then -- SG_FEATURE_ONE", "a.lua:1: only a condition of one line can have a feature"),
    ],
)
def test_a_mistake_stops_the_build(embed, text, message):
    assert embed(a=text) == f"embed: {message}\n"


def test_a_function_that_nothing_names_is_left_out(tmp_path):
    sources = header(
        tmp_path,
        a="-- Needs   b.lua\n-- This does not call spare().\nreturn outer()",
        b="""\
local function inner(x,
                     y)
    return 1
end
local function only_for_spare() return 2 end
local function spare()
    return only_for_spare() + spare()
end
local function outer()
    return inner()
end""",
    )

    assert sources == {
        "": "local function inner(x,\ny)\nreturn 1\nend\n"
        "local function outer()\nreturn inner()\nend\nreturn outer()\n"
    }


def test_a_variant_does_as_the_whole_script_or_fails(tmp_path, redis):
    sources = header(
        tmp_path,
        a="""\
-- Variant one
-- Variant one_more
local function more()
    return 'more'
end
if ARGV[1] == '1' then -- SG_FEATURE_ONE
    if ARGV[2] == '1' then -- SG_FEATURE_ONE_MORE
        return 'one and ' .. more()
    end

    return 'one'
elseif ARGV[2] == '1' then -- SG_FEATURE_ONE_MORE
    return more()
else
    return 'neither'
end""",
    )

    def run(source, *arguments):
        try:
            return redis.client.eval(source, 0, *arguments)
        except ResponseError as error:
            return re.search(r"lacks SG_FEATURE_(\w+)", str(error))[1]

    assert {
        name: [run(x, *y) for y in ("00", "10", "01", "11")] for name, x in sources.items()
    } == {
        "": ["neither", "one", "more", "one and more"],
        "one": ["neither", "one", "ONE_MORE", "ONE_MORE"],
        "one_more": ["neither", "ONE", "more", "ONE"],
    }
    assert "function more" not in sources["one"]


def test_a_function_for_rare_branches_is_made_only_there(tmp_path, redis):
    (source,) = header(
        tmp_path,
        a="""\
local count = 0
local function common()
    count = count + 1
end
local function inner()
    common()
end
local function seldom(n)
    if n > 0 then -- rare
        inner()
        seldom(n - 1)
    end
end
local function run(n)
    common()

    if n == 0 then
        return
    else -- rare
        seldom(n)
    end
end
run(ARGV[1] + 0)
if ARGV[1] == '3'
then -- rare
    inner()
end
return count""",
    ).values()

    assert [redis.client.eval(source, 0, n) for n in range(4)] == [1, 2, 3, 5]
    assert re.findall(r"function (\w+)", source) == ["common", "run", "inner", "seldom", "inner"]
