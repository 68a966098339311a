"""The Debian package has the version of the sources."""

import re

from harness.system import ROOT


def test_the_changelog_starts_with_the_version_of_the_sources():
    header = (ROOT / "src/core/base/sg_version.h").read_text()
    version = re.search(r'#define SG_VERSION +"(.+)"', header)[1]
    packaged = re.match(r"scrapegate \((.+?)\)", (ROOT / "debian/changelog").read_text())[1]

    # Debian sorts 0.2.0~dev before 0.2.0.
    assert packaged == version.replace("-", "~")
