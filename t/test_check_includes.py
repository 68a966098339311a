"""tools/check-includes, on small trees."""

import subprocess

import pytest

from harness.system import ROOT


@pytest.fixture
def check(tmp_path):
    """Takes what each file includes, from its line 2 on, and gives the lines printed."""

    def check(files):
        for name, includes in files.items():
            path = tmp_path / "src" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("/* A comment. */\n" + "".join(f"#include {x}\n" for x in includes))
        command = [ROOT / "tools/check-includes", "src"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (1 if result.stdout else 0, "")
        return result.stdout.splitlines()

    return check


def test_includes_that_point_down_pass(check):
    files = {
        "module/m.c": ['"gate/g.h"', '"redis/r.h"', "<ngx_http.h>"],
        "gate/g.c": ['"gate/g.h"', '"gate/h.h"', '"store/limits/s.h"'],
        "gate/g.h": ['"gate/h.h"'],
        "gate/h.h": [],
        "store/limits/s.h": ['"sg_scripts.h"', "<sg_scripts.h>", '"jobs/j.h"'],
        "redis/r.h": ["<hiredis/hiredis.h>", '"nginx_hooks/n.h"', '"os/o.h"', '"core/base/b.h"'],
        "nginx_hooks/n.h": ['"os/o.h"', '"core/base/b.h"'],
        "cli/c.c": ['"runner/r.h"', '"client/c.h"'],
        "runner/r.h": ['"client/c.h"', '"jobs/j.h"'],
        "client/c.h": ["<curl/curl.h>"],
        "jobs/j.h": ['"os/o.h"'],
        "os/o.h": ['"core/base/b.h"'],
        "core/base/b.h": ["<stdio.h>"],
    }

    assert check(files) == []


@pytest.mark.parametrize(
    ("own", "other", "rule"),
    [
        ("store", "gate", "order"),
        ("store", "store/limits", "order"),
        ("gate/request", "gate", "order"),
        ("core/base", "core/json", "order"),
        ("core/inspect", "os", "order"),
        ("client", "runner", "order"),
        ("runner", "cli", "order"),
        ("jobs", "client", "order"),
        ("jobs", "store", "order"),
        ("nginx_hooks", "redis", "order"),
        ("module", "cli", "side"),
        ("api", "runner", "side"),
        ("gate", "client", "side"),
        ("cli", "conf", "side"),
        ("runner", "redis", "side"),
        ("redis", "jobs", "only"),
        ("redis", "core/limits", "only"),
        ("nginx_hooks", "core/json", "only"),
    ],
)
def test_a_folder_that_may_not_be_included(check, own, other, rule):
    [line] = check({f"{own}/a.c": ["<stdio.h>", f'"{other}/b.h"'], f"{other}/b.h": []})

    assert line.startswith(f"src/{own}/a.c:3: {rule}: includes {other}/b.h, but ")


@pytest.mark.parametrize("spelling", ["<gate/b.h>", '"../gate/b.h"', '"store/../gate/b.h"'])
def test_the_spelling_of_a_path_does_not_matter(check, spelling):
    [line] = check({"store/a.c": [spelling], "gate/b.h": []})

    assert line.startswith("src/store/a.c:2: order: ")


@pytest.mark.parametrize("folder", ["core/base", "os", "jobs", "client", "cli", "runner"])
def test_headers_that_only_the_module_has(check, folder):
    headers = ["<ngx_core.h>", '"ngx_http.h"', "<hiredis/hiredis.h>", '"sg_scripts.h"']

    lines = check({f"{folder}/a.h": headers})

    assert [line.split(" includes ")[0] for line in lines] == [
        f"src/{folder}/a.h:{number}: module-only:" for number in (2, 3, 4, 5)
    ]


@pytest.mark.parametrize("name", ["extra/a.c", "gate/extra/a.h", "core/a.c", "a.c"])
def test_a_folder_that_is_not_in_the_table(check, name):
    [line] = check({name: []})

    assert line.startswith(f"src/{name}:1: unknown-folder: ")


def test_a_header_that_does_not_exist(check):
    [line] = check({"gate/a.c": ['"gate/gone.h"']})

    assert line.startswith("src/gate/a.c:2: unknown-header: includes gate/gone.h")


def test_a_circle_of_units(check):
    files = {f"gate/{name}.h": [] for name in "abc"}
    files |= {
        "gate/a.c": ['"gate/a.h"', '"gate/b.h"'],
        "gate/b.h": ['"c.h"'],
        "gate/c.c": ['"gate/a.h"'],
        "gate/outside.c": ['"gate/a.h"'],
    }

    assert check(files) == [
        "src/gate/a.c:3: circle: a -> b -> c -> a",
        "src/gate/b.h:2: circle: b -> c -> a -> b",
        "src/gate/c.c:2: circle: c -> a -> b -> c",
    ]


def test_a_circle_through_two_folders_breaks_the_order(check):
    [line] = check({"gate/a.h": ['"store/b.h"'], "store/b.h": ['"gate/a.h"']})

    assert line.startswith("src/store/b.h:2: order: ")
