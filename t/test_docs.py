"""The manual's examples work, and it leaves nothing out."""

import re

import pytest

from harness.system import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(language):
    fence = rf"^ *```{language}\n(.*?)^ *```"
    return [x for page in PAGES for x in re.findall(fence, page.read_text(), re.M | re.S)]


def names(path, pattern):
    return set(re.findall(pattern, (ROOT / path).read_text(), re.M))


@pytest.mark.parametrize("text", examples("nginx"), ids=lambda text: text.split()[0])
def test_nginx_examples(new_gate, text):
    text = text.replace("redis.internal", "localhost")
    if "http {" in text:
        inside = text.partition("http {")[2].rpartition("}")[0]
        gate = new_gate(http="", accounts=None, mode=None)
        inside = inside.replace("upstream scrapers", "upstream more").replace(
            ":8080", f":{gate.port}"
        )
        gate.configure(http=inside)
        (gate.directory / "accounts.json").write_text(examples("json")[0])
    else:
        gate = new_gate(**{"server" if "location " in text else "http": text})
    (gate.directory / "redis.password").write_text("password\n")

    assert gate.check() is None


@pytest.mark.parametrize("text", [x for x in examples("json") if '"plans"' in x], ids=len)
def test_accounts_examples(new_gate, text):
    assert new_gate(accounts=text.encode()).check() is None


def test_every_directive_variable_and_code_is_described():
    directives = names("src/http/ngx_http_scrapegate_module.c", r'SG_\w+\("(scrapegate\w*)"')
    variables = names("src/http/sg_variables.c", r'"(scrapegate_\w+)"')
    codes = names("src/core/sg_refusal.h", r"X\(([A-Z_]+), \d")

    assert directives == names("docs/directives.md", r"^### (\w+)") != set()
    assert variables == names("docs/directives.md", r"\$(scrapegate_\w+)") != set()
    assert codes == names("docs/answers.md", r"`([A-Z]+_[A-Z_]+)`") != set()


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", target.read_text(errors="replace"), re.M)
            assert not anchor or anchor in [h.lower().replace(" ", "-") for h in headings], anchor
