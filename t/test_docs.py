"""The manual's examples work, and it leaves nothing out."""

import re

import pytest

from harness.admin import OPERATING
from harness.events import EVENTS_SECRET
from harness.guide import blocks
from harness.system import ROOT, certify, free_port

GUIDES = sorted(ROOT.glob("docs/guides/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md")), *GUIDES]


def examples(language):
    """Without the files of the guides, which the test of each guide runs together."""
    fence = rf"^ *```{language}\n(.*?)^ *```"
    found = [x for page in PAGES for x in re.findall(fence, page.read_text(), re.M | re.S)]
    files = {block.text for page in GUIDES for block in blocks(page.read_text()) if block.path}
    return [text for text in found if text not in files]


def names(path, pattern):
    return set(re.findall(pattern, (ROOT / path).read_text(), re.M))


@pytest.mark.parametrize("text", examples("nginx"), ids=lambda text: text.split()[0])
def test_nginx_examples(new_gate, text):
    text = text.replace("redis.internal", "localhost")
    text = text.replace("/usr/share/nginx/scrapegate/conf", f"{ROOT}/conf")
    text = re.sub(r"listen +[\d.:]+", lambda _: f"listen 127.0.0.1:{free_port()}", text)
    text = text.replace("upstream scrapers", "upstream more")
    stream = re.search(r"^stream \{\n(.*?)^\}\n", text, re.M | re.S)
    text = text.replace(stream[0], "") if stream else text
    if "http {" in text:
        text = text.partition("http {")[2].rpartition("}")[0]
    text = text.replace("/var/spool/scrapegate", "spool").replace("/var/cache/nginx/", "")
    lacks_redis = "scrapegate_jobs" in text and "scrapegate_redis" not in text
    needs = {"redis": "redis://127.0.0.1:1"} if lacks_redis else {}
    text += OPERATING if needs else ""
    if "scrapegate_events" in text and "scrapegate_redis" not in text:
        needs = {"redis": "redis://127.0.0.1:1", "server": OPERATING}
    needs |= {"accounts": None} if "scrapegate_accounts" in text else {}
    needs |= {"stream": stream[1]} if stream else {}
    level = "server" if "location " in text and "server {" not in text else "http"
    gate = new_gate(**{level: text}, **needs)
    (gate.directory / "accounts.json").write_text(examples("json")[0])
    (gate.directory / "redis.password").write_text("password\n")
    (gate.directory / "events.secret").write_text(EVENTS_SECRET)
    if "ssl_certificate" in text:
        certify(gate.directory, "api")

    assert gate.check() is None


@pytest.mark.parametrize("text", [x for x in examples("json") if '"plans"' in x], ids=len)
def test_accounts_examples(new_gate, text):
    assert new_gate(accounts=text.encode()).check() is None


def test_every_directive_variable_and_code_is_described():
    directives = names("src/module/ngx_http_scrapegate_module.c", r'SG_\w+\("(scrapegate\w*)"')
    variables = names("src/gate/sg_variables.c", r'"(scrapegate_\w+)"')
    directives |= names("src/egress/ngx_stream_scrapegate_module.c", r'"(scrapegate_\w+)"')
    variables |= names("src/egress/sg_egress_variables.c", r'"(scrapegate_\w+)"')
    egress_codes = names("src/core/limits/sg_egress_code.h", r"X\(([A-Z_]+), \d")
    codes = names("src/core/limits/sg_refusal.h", r"X\(([A-Z_]+), \d")
    customers = (
        (ROOT / "src/core/limits/sg_refusal.h").read_text().partition("SG_ADMIN_REFUSALS")[0]
    )
    gates_codes = set(re.findall(r"X\(([A-Z_]+), \d", customers))

    assert directives == names("docs/directives.md", r"^### (\w+)") != set()
    assert variables == names("docs/directives.md", r"\$(scrapegate_\w+)") != set()
    assert codes == names("docs/answers.md", r"`([A-Z]+_[A-Z_]+)`") != set()
    assert egress_codes == names("docs/egress.md", r"`([A-Z]+_[A-Z_]+)`") != set()
    assert gates_codes <= names("docs/clients.md", r"`([A-Z]+_[A-Z_]+)`")


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", target.read_text(errors="replace"), re.M)
            anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert not anchor or anchor in anchors, f"{page.name}: {path}#{anchor}"


def test_a_test_follows_each_guide_that_has_files():
    tests = "".join(path.read_text() for path in ROOT.glob("t/test_*.py"))
    for page in GUIDES:
        if any(block.path for block in blocks(page.read_text())):
            assert f'"docs/guides/{page.name}"' in tests, page.name


def test_the_readme_links_to_every_page():
    pages = {str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md")}

    assert pages <= names("README.md", r"\]\((docs/[\w/-]+\.md)")
