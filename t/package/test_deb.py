"""The packages that `make deb` has built, in a fresh Debian system."""

import re
import shutil

import pytest
from common import (
    FETCHED,
    attempt,
    check_batch,
    check_egress,
    check_main_job,
    check_page,
    dead_links,
    files,
    run,
)

from harness.dns import Dns
from harness.gate import TOKENS
from harness.system import BUILD, ROOT, free_port, kill_group, spawn

PACKAGE = "libnginx-mod-http-scrapegate"
PROXY = "libnginx-mod-stream-scrapegate"
UNIT = "scrapegate-runner.service"


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "root"
    run("cp", "-a", FETCHED / "root-bookworm", root)
    yield root
    shutil.rmtree(root)


def apt(root, *words):
    environment = ["env", "-i", "PATH=/usr/sbin:/usr/bin", "DEBIAN_FRONTEND=noninteractive"]
    run("chroot", root, *environment, "apt-get", "-y", *words)


def install(root, name=PACKAGE):
    (package,) = BUILD.glob(f"deb/{name}_*.deb")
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


def test_the_links_of_the_installed_manual_lead_somewhere(tmp_path):
    (package,) = BUILD.glob(f"deb/{PACKAGE}_*.deb")
    run("dpkg-deb", "--extract", package, tmp_path)

    assert dead_links(tmp_path / "usr/share/doc" / PACKAGE) == []


def test_the_unit_runs_jobs(root, scraper, redis, request):
    """Without a running systemd: it checks the unit, whose command is then run as its user."""
    install(root)
    apt(root, "install", "--no-install-recommends", "systemd")
    assert run("systemctl", f"--root={root}", "is-enabled", UNIT).strip() == "enabled"
    checked = attempt("systemd-analyze", "verify", "--man=no", f"--root={root}", UNIT)
    assert (checked.returncode, checked.stderr) == (0, "")

    port = free_port()
    key = configure(root, port, scraper)
    site = root / "etc/nginx/conf.d/gate.conf"
    jobs = re.search("location /datasets.*?}", (ROOT / "docs/jobs.md").read_text(), re.S)[0]
    text = site.read_text().replace("location", f"{jobs} location", 1).replace(":8080", f":{port}")
    site.write_text(f"scrapegate_redis {redis.url} timeout=10s; {text}")

    unit = dict(re.findall("^(\\w+)=(.*)", (root / "lib/systemd/system" / UNIT).read_text(), re.M))
    shutil.copy(root / unit["LoadCredential"].removeprefix("token:/"), root / "tmp/token")
    command = f"env {unit['Environment']} {unit['ExecStart']}"
    command = command.replace(":8080", f":{port}").replace("%d", "/tmp").split()
    for process in (
        spawn("chroot", root, "/usr/sbin/nginx", "-g", "daemon off;"),
        spawn("chroot", f"--userspec={unit['User']}", root, *command),
    ):
        request.addfinalizer(lambda process=process: kill_group(process))

    check_batch(port, key)


def test_from_installation_to_removal(root, backend):
    install(root)
    assert files(root / "usr/share/nginx/scrapegate/conf") == files(ROOT / "conf")
    assert files(ROOT / "www").items() <= files(root / "usr/share/nginx/scrapegate").items()
    assert files(root / "usr/share/doc" / PACKAGE / "docs") == files(ROOT / "docs")
    assert (root / "usr/share/doc" / PACKAGE / "CHANGELOG.md").is_file()
    assert (root / "usr/share/man/man1/scrapegate.1.gz").is_file()
    assert not list(root.glob("usr/lib/nginx/modules/*stream*")), "the gate needs no stream module"

    port = free_port()
    key = configure(root, port, backend)
    nginx = spawn("chroot", root, "/usr/sbin/nginx", "-g", "daemon off;")
    try:
        check_main_job(port, backend, key)
        check_page(port)
    finally:
        kill_group(nginx)

    (root / "etc/nginx/conf.d/gate.conf").unlink()
    apt(root, "remove", PACKAGE)
    assert "scrapegate" not in run("chroot", root, "/usr/sbin/nginx", "-T")


@pytest.mark.parametrize("valid", [True, False])
def test_an_upgrade_replaces_nginx_if_its_configuration_is_valid(root, valid):
    """With namespaces of its own, in which Debian's default site can have port 80."""
    install(root)
    (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 0\n")
    script = f"""
        service nginx start
        cp /run/nginx.pid /tmp/old.pid
        echo '{"" if valid else "mistake;"}' >>/etc/nginx/nginx.conf
        dpkg -i /tmp/{PACKAGE}_*.deb 2>&1
    """
    apart = ["unshare", "--net", "--pid", "--fork", f"--root={root}", "--mount-proc"]
    printed = run(*apart, "env", "-i", "PATH=/usr/sbin:/usr/bin", "sh", "-ec", script)

    old, new = ((root / name).read_text() for name in ("tmp/old.pid", "run/nginx.pid"))
    assert (new != old) == valid
    assert ("still runs the old version" in printed) != valid


def test_the_proxy_is_added_and_removed(root, backend, running):
    """With the lines of docs/install.md."""
    install(root)
    install(root, PROXY)
    port, nginx = free_port(), root / "etc/nginx"
    key = configure(root, port, backend)
    page = (
        (ROOT / "docs/install.md").read_text().replace("10.0.0.5:3128", f"127.0.0.1:{free_port()}")
    )
    stream, route = re.search(
        r"^(stream {.*?^})\n.*?^(scrapegate_egress_via.*?)```", page, re.S | re.M
    ).groups()
    stream = stream.replace("10.0.0.2", f"127.0.0.1:{running(Dns()).port}")
    stream = stream.replace("scrapegate_egress;", "scrapegate_egress allow=127.0.0.1 ports=any;")
    main, site = ((nginx / name).read_text() for name in ("nginx.conf", "conf.d/gate.conf"))
    (nginx / "nginx.conf").write_text(main + stream)
    (nginx / "conf.d/gate.conf").write_text(
        site.replace("scrapegate on;", f"scrapegate on; {route}")
    )

    process = spawn("chroot", root, "/usr/sbin/nginx", "-g", "daemon off;")
    try:
        check_egress(port, backend, key)
    finally:
        kill_group(process)

    (nginx / "nginx.conf").write_text(main)
    (nginx / "conf.d/gate.conf").write_text(site)
    apt(root, "remove", "libnginx-mod-stream")
    loaded = re.findall("^load_module .*/(.*);", run("chroot", root, "/usr/sbin/nginx", "-T"), re.M)
    assert loaded == ["ngx_http_scrapegate_module.so"]


def test_the_proxy_needs_the_gate_of_its_own_version():
    (package,) = BUILD.glob(f"deb/{PROXY}_*.deb")
    version, depends = (run("dpkg-deb", "-f", package, name) for name in ("Version", "Depends"))

    assert f"{PACKAGE} (= {version.strip()})" in depends
