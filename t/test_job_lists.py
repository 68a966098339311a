"""The lists that `scrapegate job submit` reads."""

import csv
import io
import json

import pytest

from harness.job_tool import job, job_run, save

A, B, C = "https://a.test/x?q=1,2;3", "https://b.test/é", "https://c.test/"
BOTH = [{"url": A}, {"url": B}]
FAILED = {"error": "No.", "error_code": "HTTP_404"}
SHEET = f"SKU;Product URL;Name\r\nA-1;{B};Café\r\nA-2;;Empty\r\n007;{C};\r\n"

SAME = [
    f"{A}\n{B}",
    f"\ufeff\r\n# mine\r\n  {A} \r\n\r\n{B}\r\n",
    f"{A}\r{B}\r",
    f'"{A}"\n"{B}"\n',
    f"\u200e{A}\xa0\n\u2003{B}\u200b\u3000\n",
    f'{A}  # home, "sweet" home\n{B}\xa0#2\n#"{C}\n',
    f"URL\n{A}\n{B}\n",
    f"Weekly report\n\nurls\n{A}\n{B}\n",
    f"# Exported: 2026-01-31\nurl\n{A}\n{B}\n",
    f'URL list\nname,url\na,"{A}"\n# b, c\nname,url\nb,{B}\n',
    f'\ufeffname,url\r\n"a, ""b""\r\nc","{A}"\r\n,\r\nd, {B}\r\n',
    f'"Url";note\n"{A}";1,5\n{B}\n',
    f"\turl\n0\t{A}\n1\t{B}\n",
    f'sep=;\nShops, 2026\n\nname;url\na;"{A}"\nb;{B}\n',
    f'id\turl\n5" disk\t{A}\n#2\t{B}\n',
    f'url,name\n"{A}",a,\n{B},b,\n',
    f"hourly\tpage_url\n1\t{A}\n2\t{B}\n",
    f"image url\tinput\turl\n{C}\t1\t{A}\n{C}\t2\t{B}\n",
    json.dumps([A, f"{B}\xa0"], indent=1),
    json.dumps({"input": BOTH}),
    f'{{"url":" {A}"}}\r\n\r\n{{"url":"{B}"}}\r\n',
    f"{json.dumps(A)}\n{json.dumps(B)}\n",
    json.dumps([{"input": one, **FAILED} for one in BOTH]),
]

REFUSED = [
    ("", "list has no URLs"),
    ("url\n", "list has no URLs"),
    ("[]", "list has no URLs"),
    (f"{A}\n\nb.test\n", 'line 3: "b.test" is no http or https URL'),
    (f"name,link\na,{A}\n", 'line 1: "name,link" is no http or https URL; a table needs'),
    (f"{A},a title\n", 'needs a heading "url"'),
    (f"{B}\n{C}\xa0x\n", "line 2: this is not one URL"),
    (f"{B}\tShop\n", "line 1: this is not one URL"),
    (f'url\n"{B}\n{B}"\n', "line 2: this is not one URL"),
    (f'name,url\n"a,{B}\n', "Line 2 has a quote that is not closed"),
    (f'name,url\n"a"b,{B}\n"c",{C}\n', "Line 2 has a stray quote"),
    (f'"{B}","shoes"\n', 'A table needs a heading "url"'),
    (f"{B},1\n{C},2\n{C}\n", "line 1: this may be one URL or several cells"),
    (f"{B}\n{C}\n{C}a,Shop\n", "line 3: this may be one URL or several cells"),
    (f"{B}\n{C}\n{C};\n", "line 3: this may be one URL or several cells"),
    (f"{B}\n{C}\n{C}?a,{B}\n", "line 3: this may be one URL or several cells"),
    (f"url,name\n{B},a\n{C}a;Shop\n", "line 3: this may be one URL or several cells"),
    (f"url,name\n{A},map\n", "line 2: it has more cells"),
    (f"url,name\n{B},b\n{A},\n", "line 3: it has more cells"),
    (f"url,\n{A}\n", "line 2: it has more cells"),
    (f"a,{B}\nname,url\nb,{C}\n", "Line 1 has a URL, but is above the heading"),
    (f"Page URL,Image URL\n{B},{C}\n", "line 1: several columns could have the URLs"),
    (f"Link,Image URL\n{B},{C}\n", 'line 2: it is not clear that "Image URL" is the column'),
    (f'[\n"{A}",\n]', "line 3: it is not valid JSON"),
    (f'{{"url":"{A}"}}\n{{"url":"{B}"\n', "line 2: the JSON that begins here is never closed"),
    (json.dumps([A, 7]), 'element 2: "7" is no http or https URL'),
    (f'{{"url":"{A}"}}\n{{"link":"{B}"}}', 'line 2: it has no "url"; name the member'),
    (f'[{{"url":"{A}","\\u0075rl":"{B}"}}]', "element 1: it has two URLs"),
    (f'{{"input":["{A}"],"input":["{B}"]}}', 'line 1: it has "input" twice'),
    (json.dumps([{"input": {"url": B}, "url": C}]), "element 1: this is a record"),
    (B.encode("utf-16"), "line 1: this is not text in UTF-8; name the file's encoding"),
    (C.encode("utf-16-le"), "line 1: it has a NUL byte; remove that, or name the file's encoding"),
    (SHEET.encode("cp1252"), "line 2: this is not text in UTF-8; name the file's encoding with --"),
    ("\x1b[2J\x9b2J\n", '"?[2J¿2J" is no http'),
]


@pytest.fixture
def acme(start_jobs, scraper):
    """Its scraper never answers, so the inputs of its jobs stay in the spool."""
    scraper.delay = 600
    return start_jobs({"running_jobs": 100})


def submit(acme, text, *options, name="list"):
    """Gives the stored inputs, and the tool's notes."""
    save(acme, text, name)
    ended = job_run(acme, "submit", name, *options)
    assert ended.returncode == 0, (text, ended.stderr)
    stored = (acme.gate.directory / f"spool/v1/{ended.stdout.strip()}/inputs").read_bytes()
    return [json.loads(line) for line in stored.splitlines()], ended.stderr


def test_lists_as_people_save_them(acme):
    for text in SAME:
        assert submit(acme, text)[0] == BOTH, text

    for encoding in ("utf-16", "windows-1252"):
        assert submit(acme, SAME[0].encode(encoding), "--encoding", encoding)[0] == BOTH

    for text in (
        f'Shops\nurl,Web site\n{C},"{A}"\n{C},{B}\n',
        json.dumps([{"url": C, "Web site": A}, {"web site": B}]),
    ):
        assert submit(acme, text, "--column", "web site")[0] == BOTH, text


def test_a_comma_is_a_part_of_a_url_only_where_that_is_clear(acme):
    pages = [f"{C}wiki/Paris,_Texas", f"{C}?fields=id,url", B, B, C]
    inputs, notes = submit(acme, "\n".join(pages))
    assert inputs == [{"url": url} for url in pages]
    assert "list, lines 1, 2: the comma or semicolon is taken as a part of the URL" in notes

    save(acme, "\n".join(pages), "list.CSV")
    assert "line 1: this may be one URL or several cells" in job(acme, "submit list.CSV", 2)
    assert submit(acme, f"url\n{C}a,Shop\n", name="list.CSV") == ([{"url": f"{C}a,Shop"}], "")


def test_a_bad_list_is_explained_and_starts_nothing(acme):
    for text, said in REFUSED:
        save(acme, text)
        assert said in job(acme, "submit list --wait", 2), text

    save(acme, f"url,name,NAME\n{B},a,b\n")
    assert 'has no heading "link"' in job(acme, "submit list --column link", 2)
    assert 'has no column "sku"' in job(acme, "submit list --keep sku", 2)
    assert 'two columns are named "NAME"' in job(acme, "submit list --keep name", 2)
    assert "iconv --list" in job(acme, "submit list --encoding klingon", 2)
    assert acme.get("snapshots").json["snapshots"] == []


def test_rows_without_a_url_are_reported(acme):
    inputs, notes = submit(acme, "name,url\n" + "a,\n" * 11 + f"b,{B}\n\nc\n")
    assert inputs == [{"url": B}]
    assert "lines 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 and 2 more: left out" in notes

    inputs, notes = submit(acme, f"name,url\na,#N/A\n# b,#2\nc,{B}\nd,#REF!\n")
    assert inputs == [{"url": B}]
    assert "lines 2, 5: left out, since there is no URL" in notes

    inputs, notes = submit(acme, json.dumps([None, "", {}, B, {"url": None}, {"url": " "}]))
    assert inputs == [{"url": B}]
    assert "elements 1, 2, 3, 5, 6: left out, since there is no URL" in notes


def test_json_reaches_the_scraper_as_its_own_text(start_jobs, scraper):
    acme = start_jobs()
    one = r'{"lat":48.85,"url":"https:\/\/a.test","id":12345678901234567890,"a":"\u0000","b":1e400}'

    for text in (f"[ {one} ]", f"{one}\n"):
        save(acme, text)
        name = job(acme, "submit list")
        acme.finish(name)
        assert scraper.seen[-1].body == one.encode()
        assert one.encode() in acme.get(f"snapshot/{name}").body

    save(acme, json.dumps({"input": BOTH, "custom_output_fields": ["page"], "note": 1}))
    ended = job_run(acme, "submit", "list", "--wait")
    assert sorted(json.loads(ended.stdout), key=str) == [{"page": A}, {"page": B}]
    assert '"note" beside "input" is left out' in ended.stderr


def test_kept_columns_are_set_apart(acme):
    options = ("--encoding", "windows-1252", "--keep", "sku", "--keep", "Name")
    inputs, notes = submit(acme, SHEET.encode("cp1252"), *options)
    assert inputs == [
        {"url": B, "_keep": {"SKU": "A-1", "Name": "Café"}},
        {"url": C, "_keep": {"SKU": "007", "Name": ""}},
    ]
    assert "list, line 3: left out, since there is no URL" in notes

    text = json.dumps([{"é": 7, "url": B, "wait": 1, "_keep": {"a": 1}}, {"url": C}])
    assert submit(acme, text, "--keep", "é", "--keep", "a")[0] == [
        {"url": B, "wait": 1, "_keep": {"é": 7, "a": 1}},
        {"url": C},
    ]


def test_a_kept_column_reaches_the_results_and_not_the_scraper(start_jobs, scraper):
    acme = start_jobs(settings={"location": "scrapegate_cost 1; scrapegate_check_only . url;"})
    save(acme, SHEET)

    results = job(acme, "submit list --keep SKU --wait --format csv")

    rows = {row["page"]: row["input.SKU"] for row in csv.DictReader(io.StringIO(results))}
    assert rows == {B: "A-1", C: "007"}
    assert sorted((seen.json for seen in scraper.seen), key=str) == [{"url": B}, {"url": C}]


def test_the_failed_rows_of_a_result_are_submitted_again(start_jobs, scraper):
    acme = start_jobs({"running_jobs": 100})
    scraper.answer = lambda seen: {"url": C} if seen.json["url"] == C else (404, {})
    failed = [{"url": A, "lat": 48.85}, {"url": B, "_keep": {"SKU": 'a "1",\n2'}}]
    name = acme.run([*failed, {"url": C}])
    scraper.delay = 600

    def results(form):
        return acme.get(f"snapshot/{name}?include_errors=true&format={form}").body.decode()

    heading, *rows = csv.reader(io.StringIO(results("csv"), newline=""))
    csv.writer(sheet := io.StringIO(), delimiter=";").writerows(
        [heading, *(row for row in rows if row[heading.index("error_code")])]
    )
    lines = [line for line in results("ndjson").splitlines() if "error_code" in line]

    for text in (sheet.getvalue(), "\n".join(lines), f"[{','.join(lines)}]"):
        assert sorted(submit(acme, text)[0], key=str) == failed, text

    assert sorted(row[heading.index("input.SKU")] for row in rows) == ["", "", 'a "1",\n2']

    for form in ("csv", "json", "ndjson"):
        save(acme, results(form))
        assert "this is a record, which would be paid for again" in job(acme, "submit list", 2)
        inputs = submit(acme, results(form), "--column", "input")[0]
        assert sorted(inputs, key=str) == [*failed, {"url": C}]
