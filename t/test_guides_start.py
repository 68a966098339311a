"""The pages that a new user follows first, as they stand in the manual."""

import pytest

from harness.guide import blocks, matches


@pytest.mark.parametrize(
    ("expected", "printed", "same"),
    [
        ("a…c\n", "abc\r\n", True),
        ("a\n…\nd\n", "a\nb\nc\nd", True),
        ("a…c\n", "a\nc\n", False),
        ("a\n", "a\nb\n", False),
        ("a.\n", "ab\n", False),
        ("a\n", "", False),
    ],
)
def test_what_counts_as_the_output_that_a_page_shows(expected, printed, same):
    assert matches(expected, printed) == same


def test_files_commands_and_output_are_told_apart():
    page = "# A\nTo `a.txt`:\n```text\n1\n```\n```sh\n# B\n```\nIt says:\n```text\n2\n```\n"

    found = [(block.section, block.path, block.text, block.output) for block in blocks(page)]

    assert found == [("A", "a.txt", "1\n", None), ("A", None, "# B\n", "2\n")]


def test_protect(open_guide, scraper):
    guide = open_guide("docs/guides/protect.md", ports={3000: scraper.port})

    guide.follow("Describe your customers", "Configure nginx", "Try it")
    assert [seen.json for seen in scraper.seen] == [{"url": "https://example.com/"}]
    assert guide.gate.get("/admin", key=guide.environment["KEY"]).status == 404

    scraper.delay = 1
    guide.follow("Fill the slots")
