"""The inputs of a batch as a CSV file, in a form or as the body."""

import json
import subprocess

from harness.gate import KEY
from harness.jobs import BASE, inputs_of

A, B = "https://a.test/café", "https://b.test/?at=48.8,2.3"
ROWS = [{"url": A, "note": 'say "hi"'}, {"url": B}]
PLAIN = f'url,note\n{A},"say ""hi"""\n"{B}",\n'
FORM = "multipart/form-data; boundary=b"

SAME = {
    "plain": PLAIN,
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old mac": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.rstrip(),
    "semicolons": f'sep=;\nURL;note\n{A};"say ""hi"""\n{B}\n',
    "tabs": f'note\turl\n"say ""hi"""\t{A}\n\t{B}\n',
    "title": f'My "pages", from https://example.com/\n,\n\n# note\n{PLAIN}',
    "blank rows and comments": PLAIN.replace("note\n", "note\n,\n\n \n# later, maybe\n") + "#end",
    "empty columns": PLAIN.replace("\n", ",,\n"),
    "row numbers": f',url,note\n0,{A},"say ""hi"""\n1,"{B}",\n',
    "spaces": f' Url\xa0, note\n\u200b{A}\xa0 , "say ""hi""" \n" {B} ",\xa0\n',
}

REFUSED = [
    (f"{A}\n", 'Line 1 must be a heading with a column "url"'),
    ("", "Line 1 must be a heading"),
    ("url\n", "Should be at least 1 inputs"),
    (f"{A}\nurl\n{A}\n", "Line 1 has a URL, but is above the heading"),
    (f"Acme,{A}\nname,url\nZed,{A}\n", "Line 1 has a URL, but is above the heading"),
    (f"v1.2 of a/b\na.test/x\nurl\n{A}\n", "Line 2 has a URL, but is above the heading"),
    (f'url\r\n# a "b\r\n#\r\n{A} later\r\n', "Line 4 has white space inside its URL"),
    ("a\r\nurl,URL\r\n", 'Line 2 has the heading "url" twice'),
    (f"url,{'n' * 65}\n", "Line 1 names column 2 with more than 64 bytes"),
    (f"url\n{A}\n{B}\n", "Line 3 has a value in column 2, which has no heading"),
    (f"url,\n{B}\n", "Line 2 has a value in column 2, which has no heading"),
    (f'url,note\r\n{A},"a\r\nb"\r\n,c\r\n', 'Line 4 has nothing in the column "url"'),
    ("n,url,note\n#1,,c\n", 'Line 2 has nothing in the column "url"'),
    (f"url,n\n{A},1\nTotal,1\n", 'Line 3 has no URL in the column "url"'),
    (f"url\n{A} later\n", "Line 2 has white space inside its URL"),
    (f'url,size\n{A},5" disk\n', "Line 2 has a stray quote"),
    (f'url,note\n{A},"a\n{A},b\n', "Line 2 has a quote that is not closed"),
    (f"url\n{A}{',' * 1000}\n", "Line 2 has more than 1000 cells"),
    (f"url\n{A}{'a' * (1 << 20)}\n", "Line 2 has more than 1 MiB"),
    (PLAIN.encode("cp1252"), "Line 2 is not UTF-8 text"),
    (PLAIN.encode("utf-16"), "Line 1 is not UTF-8 text"),
]


def form(*fields):
    """Takes pairs of a name and its content. Those named "data" are files."""
    body = b""
    for name, content in fields:
        file = '; filename="a.csv"' if name == "data" else ""
        body += f'--b\r\nContent-Disposition: form-data; name="{name}"{file}\r\n\r\n'.encode()
        body += (content if isinstance(content, bytes) else content.encode()) + b"\r\n"
    return body + b"--b--\r\n"


def upload(acme, body, kind=FORM, route="trigger"):
    return acme.post(route, body, headers={"Content-Type": kind})


def stored(acme, answer):
    """The inputs in the spool. They stay there, while the scraper does not answer."""
    assert answer.status == 200, answer.body
    lines = (acme.gate.directory / f"spool/v1/{answer.json['snapshot_id']}/inputs").read_bytes()
    return [json.loads(line) for line in lines.splitlines()]


def start_stalled(start_jobs, scraper, **plan):
    scraper.delay = 600
    return start_jobs({"running_jobs": 100, **plan})


def test_curl_uploads_a_file_as_bright_datas_manual_says(start_jobs, scraper, tmp_path):
    acme = start_jobs()
    (tmp_path / "file.csv").write_text(PLAIN)
    command = ["curl", "-fsS", "--noproxy", "*", "-H", f"Authorization: Bearer {KEY}"]
    command += ["-F", "data=@file.csv", f"http://127.0.0.1:{acme.gate.port}{BASE}/trigger"]

    job = json.loads(subprocess.check_output(command, cwd=tmp_path, timeout=60))["snapshot_id"]

    assert acme.finish(job)["records"] == 2
    assert inputs_of(acme.records(job)) == ROWS
    assert sorted((seen.json for seen in scraper.seen), key=lambda row: row["url"]) == ROWS

    body = form(("limit_per_input", "1"), ("data", f"url\n{A}"), ("custom_output_fields", "page"))
    assert upload(acme, body, route="scrape").json == [{"page": A}]


def test_a_file_as_people_save_it_gives_the_same_inputs(start_jobs, scraper):
    acme = start_stalled(start_jobs, scraper)

    for name, text in SAME.items():
        assert stored(acme, upload(acme, form(("data", text)))) == ROWS, name
        assert stored(acme, upload(acme, text, "text/csv; charset=utf-8")) == ROWS, name

    tagged = upload(acme, f"tag,url\n#a,{A}\n# note\n", "text/csv")
    assert stored(acme, tagged) == [{"tag": "#a", "url": A}]
    for text in (
        f'url\n# the "old" ones\n{A}\n#{"x" * 100000}"',
        f"# columns: name, url\n# from,{A}\nurl\n{A}\n",
        f"name,url\nold,#{A}\n,{A}\nnew,# later\n",
        f"\turl\n0\t{A}\n",
    ):
        assert stored(acme, upload(acme, text, "text/csv")) == [{"url": A}], text[:40]


def test_a_file_that_is_unclear_is_refused_with_its_line(start_jobs):
    acme = start_jobs()

    for text, message in REFUSED:
        answer = upload(acme, form(("data", text)))
        assert answer.code == "VALIDATION_FAILED", message
        assert answer.json["error"]["message"].startswith(message)

    file = ("data", PLAIN)
    for body in (form(("file", PLAIN)), form(file, file), form(file, ("deliver", "{}"))):
        assert 'the field "data"' in upload(acme, body).json["error"]["message"]
    assert upload(acme, form(file)[:-8]).code == "INVALID_BODY"
    assert upload(acme, form(file), "multipart/form-data").code == "INVALID_BODY"
    assert acme.get("snapshots").json["snapshots"] == []


def test_a_file_of_many_pieces_is_read_up_to_the_plans_size(start_jobs, scraper):
    acme = start_stalled(start_jobs, scraper, max_batch_size=5000)
    rows = [{"url": f"{A}/{n}", "note": "a\r\n--" + "é" * (n % 50)} for n in range(5000)]
    text = "url,note\r\n" + "".join(f'{row["url"]},"{row["note"]}"\r\n' for row in rows)

    assert stored(acme, upload(acme, form(("data", text)))) == rows
    assert "one too many" in upload(acme, form(("data", text + A))).json["error"]["message"]
