"""The package that `make deb` has built, in a fresh Debian system."""

import re
import shutil

import pytest
from common import FETCHED, attempt, check_main_job, files, get, run

from harness.gate import TOKENS
from harness.system import BUILD, ROOT, free_port, kill_group, spawn

PACKAGE = "libnginx-mod-http-scrapegate"


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "root"
    run("cp", "-a", FETCHED / "root-bookworm", root)
    yield root
    shutil.rmtree(root)


def apt(root, *words):
    environment = ["env", "-i", "PATH=/usr/sbin:/usr/bin", "DEBIAN_FRONTEND=noninteractive"]
    run("chroot", root, *environment, "apt-get", "-y", *words)


def install(root):
    (package,) = BUILD.glob(f"deb/{PACKAGE}_*.deb")
    shutil.copy(package, root / "tmp")
    (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
    (root / "usr/sbin/policy-rc.d").chmod(0o755)
    apt(root, "update")
    apt(root, "install", f"/tmp/{package.name}")


def configure(root, port, backend):
    """As docs/install.md says, in place of Debian's default site. Returns a key."""
    site = re.search("```nginx\n(.*?)```", (ROOT / "docs/install.md").read_text(), re.S)[1]
    site = site.replace(":8080", f":{port}").replace(":3000", f":{backend.port}")
    operating = "include /usr/share/nginx/scrapegate/conf/operating.conf;"
    nginx = root / "etc/nginx"

    (nginx / "sites-enabled/default").unlink()
    (nginx / "conf.d/gate.conf").write_text(site.replace("location", f"{operating} location", 1))
    (nginx / "accounts.json").write_text(
        '{"version": 1, "plans": {"p": {"concurrency": 1}}, "workspaces": {"a": {"plan": "p"}}}'
    )
    for name, token in TOKENS.items():
        (nginx / f"{name}.token").write_text(token)

    options = ["--accounts", "/etc/nginx/accounts.json", "--workspace", "a"]
    return run("chroot", root, "/usr/bin/scrapegate", "key", "new", *options).strip()


def test_lintian_has_nothing_to_say():
    (changes,) = BUILD.glob("deb/*.changes")
    result = attempt("lintian", "--info", "--display-info", "--pedantic", changes)

    assert (result.returncode, result.stdout) == (0, "")


def test_from_installation_to_removal(root, backend):
    install(root)
    assert files(root / "usr/share/nginx/scrapegate/conf") == files(ROOT / "conf")
    assert files(root / "usr/share/doc" / PACKAGE / "docs") == files(ROOT / "docs")
    assert (root / "usr/share/man/man1/scrapegate.1.gz").is_file()

    port = free_port()
    key = configure(root, port, backend)
    nginx = spawn("chroot", root, "/usr/sbin/nginx", "-g", "daemon off;")
    try:
        check_main_job(port, backend, key)
        assert get(port, "/scrapegate/", key=None).body == (ROOT / "www/index.html").read_bytes()
    finally:
        kill_group(nginx)

    (root / "etc/nginx/conf.d/gate.conf").unlink()
    apt(root, "remove", PACKAGE)
    assert "scrapegate" not in run("chroot", root, "/usr/sbin/nginx", "-T")
