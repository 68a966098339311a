"""The console's files are served to anyone, by nginx and by the admin API."""

import pytest

from harness.admin import OPERATING, PREFIX, metrics

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
)
SERVED = {
    "main.js": ("text/javascript", b"export const a = 1;\n" * 9000),
    "views/job_list-2.js": ("text/javascript", b"export const b = 2;\n"),
    "empty.js": ("text/javascript", b""),
    "page.css": ("text/css", b"a {}\n"),
    "icon.svg": ("image/svg+xml", b"<svg/>\n"),
}
HIDDEN = [
    "index.html",
    "notes.txt",
    "Main.js",
    "main.min.js",
    ".js",
    "a/b/deep.js",
    "main.js.bak",
    "main",
]
OPERATORS = r"""
    scrapegate on;
    types { text/plain html js css svg; }
    expires 1y;
    location ~ \.(js|css|svg|html|txt)$ { proxy_pass http://scrapers; }
    location ~ ^/scrapegate/?$ { proxy_pass http://scrapers; }
"""


@pytest.fixture
def www(tmp_path):
    contents = {name: content for name, (_, content) in SERVED.items()}
    for name, content in (dict.fromkeys([*HIDDEN, "../outer.js"], b"<p>") | contents).items():
        path = tmp_path / "console" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return tmp_path


def check_files(gate, base, **options):
    for name, (kind, content) in SERVED.items():
        answer = gate.get(base + name, None, **options)
        assert (answer.status, answer.body, answer.headers["content-type"]) == (200, content, kind)
        assert [value for field, value in answer.fields if field == "cache-control"] == ["no-cache"]
        assert answer.headers["x-content-type-options"] == "nosniff"
        again = gate.get(base + name, None, {"If-None-Match": answer.headers["etag"]}, **options)
        assert (again.status, again.body) == (304, b"")
    for name in [*HIDDEN, "none.js", "main.js/a.js", "a" * 300 + ".js", "views/"]:
        assert gate.get(base + name, None, **options).status == 404, name


def test_nginx_serves_them_beside_an_operators_settings(start, backend, www):
    gate = start(server=OPERATORS + OPERATING, www=www)
    gate.expect(r"open\(\) .* failed \((2|20|36): ")
    page = gate.get("/scrapegate/", None)
    moved = gate.get("/scrapegate", None)

    assert (page.body, page.headers["content-type"]) == (b"<p>", "text/html; charset=utf-8")
    assert page.headers["content-security-policy"] == POLICY
    assert page.headers["cache-control"] == "no-cache"
    assert page.headers["x-content-type-options"] == "nosniff"
    assert (moved.status, moved.headers["location"]) == (301, "scrapegate/")
    check_files(gate, "/scrapegate/console/")
    assert backend.seen == []


def test_the_admin_api_serves_them_uncounted_and_without_redis(start_operated, redis, www):
    strict = "scrapegate_lockout 1/1h; scrapegate_address_rate 1/1h; scrapegate_ban 1/1h for=1h;"
    gate = start_operated(www=www, http=strict + "scrapegate_redis_failure deny;")
    gate.expect("Redis")
    base = f"{PREFIX}/console/"

    check_files(gate, base)
    assert gate.get(base + "main.js", None, {"Authorization": "Bearer sk_a"}).status == 200
    assert gate.get(base + "main.js", None, method="HEAD").headers["content-length"] == "180000"
    assert metrics(gate)["refused_tokens_total"] == 0
    assert [gate.get(key=None).status, gate.get().status] == [401, 200]

    redis.stop()
    check_files(gate, base, protocol="2")

    gate.expect("without a token was refused")
    for name in ("../console/main.js", "views/../main.js", "%2e%2e/outer.js", "..%2fouter.js"):
        assert gate.get(base + name, None).status == 401, name
