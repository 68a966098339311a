"""`scrapegate job`, and the lists of URLs that it reads."""

import csv
import json
import re

import pytest

from harness.admin import tool
from harness.gate import KEY, WRONG_KEY
from harness.jobs import BASE, Runner, urls

A, B = "https://a.test/x?q=1,2;3", "https://b.test/é"


def job(acme, line, status=0, key=KEY):
    url = f"http://127.0.0.1:{acme.gate.port}{BASE}"
    return tool(acme.gate, f"job {line}", status, SCRAPEGATE_URL=url, SCRAPEGATE_KEY=key)


def save(acme, text):
    (acme.gate.directory / "list").write_bytes(text if isinstance(text, bytes) else text.encode())


def test_lists_as_people_save_them(start_jobs):
    acme = start_jobs()
    for text in [
        f"{A}\n{B}",
        f"\ufeff\r\n# mine\r\n  {A} \r\n\r\n{B}\r\n",
        f"{A}\r{B}\r",
        f'"{A}"\n"{B}"\n',
        f"URL\n{A}\n{B}\n",
        f'\ufeffname,url\r\n"a, ""b""\r\nc","{A}"\r\n,\r\nd, {B}\r\n',
        f'"Url";note\n"{A}";1,5\n{B}\n',
        f"\turl\n0\t{A}\n1\t{B}\n",
        f'sep=;\nShops, 2026\n\nname;url\na;"{A}"\nb;{B}\n',
        f"id\turl\n1\t{A}\n2\t{B}\n",
        json.dumps([A, B], indent=1),
        json.dumps({"input": [{"url": A}, {"url": B}]}),
        f'{{"url":"{A}"}}\n{{"url":"{B}"}}\n',
    ]:
        save(acme, text)
        name = job(acme, "submit list")
        acme.finish(name)
        assert {record["page"] for record in acme.records(name)} == {A, B}, text


def test_a_bad_list_is_explained_and_starts_nothing(start_jobs):
    acme = start_jobs()
    for text, said in [
        ("", "has no URLs"),
        ("url\n", "has no URLs"),
        (f"{A}\n\nb.test\n", "line 3"),
        (f"name,link\na,{A}\n", "line 1"),
        (f"{A},a title\n", 'needs a heading "url"'),
        (f"name,url\na,{B}\nb\n", "line 3: the URL is missing"),
        (f'name,url\n"a,{B}\n', "line 2: a quote is never closed"),
        (f'[\n"{A}",\n]', "line 3"),
        (f'"{B}","shoes"\n', "after a closing quote"),
        (f"{B},shoes\n{B},hats\n", 'needs a heading "url"'),
        (f"{B}\n{B},{B}\n", "line 2: this is not one URL"),
        (f'url\n"{B}\n{B}"\n', "line 2: this is not one URL"),
        (f"url,name\n{A},map\n", "line 2: it has more cells"),
        (json.dumps([A, 7]), "element 2"),
        (B.encode("utf-16"), "UTF-8"),
        (B.encode("latin-1"), "UTF-8"),
    ]:
        save(acme, text)
        assert said in job(acme, "submit list --wait", 2), text
    save(acme, B)
    assert "No such file" in job(acme, "submit list --output missing/out", 2)
    assert "--format" in job(acme, "submit list --wait --format xml", 2)
    assert "key" in job(acme, "submit list", 5, WRONG_KEY)
    assert acme.get("snapshots").json["snapshots"] == []


def test_waiting_downloads_the_results(start_jobs):
    acme = start_jobs()
    save(acme, json.dumps(urls(30)))
    assert len(json.loads(job(acme, "submit list --wait --dataset pages"))) == 30

    (acme.gate.directory / "out.csv").write_text("old\n" * 1000)
    job(acme, "submit list --wait --output out.csv")
    with (acme.gate.directory / "out.csv").open(newline="") as file:
        assert {row["page"] for row in csv.DictReader(file)} == {one["url"] for one in urls(30)}


def test_a_job_that_stops_early_shows_its_progress_and_the_cause(start_jobs):
    acme = start_jobs({"monthly_credits": 10})
    save(acme, json.dumps(urls(20)))
    said = job(acme, "submit list --wait --output out.ndjson", 1)
    assert f"[{'#' * 20}{' ' * 20}] 10 of 20" in said
    assert "stopped early" in said
    assert len((acme.gate.directory / "out.ndjson").read_text().splitlines()) == 10


def test_a_refused_download_leaves_the_old_file(start_jobs):
    acme = start_jobs(options="max_download=10")
    (acme.gate.directory / "out").write_text("old")
    assert "10 bytes" in job(acme, f"fetch {acme.run(urls(1))} --output out", 2)
    assert (acme.gate.directory / "out").read_text() == "old"


def test_show_cancel_and_fetch(start_jobs, scraper):
    scraper.delay = 0.05
    acme = start_jobs()
    name = acme.trigger(urls(5000))
    assert job(acme, f"show {name} --json")["status"] == "running"
    job(acme, f"cancel {name}")
    assert "cancelled" in job(acme, f"fetch {name}", 1)
    job(acme, "fetch s_none", 3)


@pytest.mark.parametrize(
    ("line", "status"), [("--token-file metrics.token", 5), ("--parallel 0", 2)]
)
def test_a_runner_that_cannot_work_says_so(start_jobs, line, status):
    gate = start_jobs(runner=False).gate
    gate.expect("a wrong token")
    assert line[2:7] in tool(gate, f"runner {line}", status)


def test_a_runner_needs_only_its_own_token(start_jobs, running):
    acme = start_jobs(runner=False)
    server = acme.gate.settings["server"].partition("\n")[2]
    admin = "scrapegate_admin token_file=admin.token runner_token_file=runner.token;"
    acme.gate.reload(server=f"location /scrapegate/admin/ {{ {admin} }} {server}")
    running(Runner(acme.gate, token="runner.token"))
    assert len(acme.post("scrape", urls(3)).json) == 3


def test_a_spent_window_is_told_with_its_wait(start_jobs):
    acme = start_jobs({"rate": "1/1h"})
    save(acme, B)
    job(acme, "submit list")

    assert re.search(r"Try again in 3\d{3} s\.", job(acme, "submit list", 4))


def test_an_empty_key_file_is_named(start_jobs):
    acme = start_jobs()
    save(acme, "\n")

    assert "list: the file is empty" in job(acme, "show s --key-file list", 2)
