"""Builds from a clone of the last commit, away from this checkout."""

import os
import shutil

import pytest
from common import FETCHED, check_egress, check_main_job, dead_links, files, run

from harness import gate as harness
from harness.dns import Dns
from harness.egress import Proxy, stream
from harness.system import ROOT

MODULE = "ngx_http_scrapegate_module.so"
PROXY = "ngx_stream_scrapegate_module.so"

# Nothing that an outer make has set may help.
ENVIRONMENT = {"PATH": os.environ["PATH"]}


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", "--depth", 1, ROOT.as_uri(), tmp_path / "clone")
    return tmp_path / "clone"


def build_nginx(directory, *options):
    directory.mkdir()
    run("tar", "-xf", FETCHED / "source/source.tar.gz", "--strip-components=1", cwd=directory)
    run("./configure", *options, cwd=directory, env=ENVIRONMENT)
    run("make", f"-j{os.cpu_count()}", cwd=directory, env=ENVIRONMENT)
    return directory / "objs"


@pytest.fixture
def check(monkeypatch, start_node, backend, redis):
    """Runs the main job with Redis. Without `modules`, nginx has the module built in."""

    def check(nginx, modules=None):
        monkeypatch.setattr(harness, "NGINX", nginx)
        if modules:
            monkeypatch.setattr(harness, "BUILD", modules)
        else:
            template = harness.TEMPLATE.replace("{modules}", "")
            monkeypatch.setattr(harness, "TEMPLATE", template)
        gate = start_node(location="scrapegate_response_limit 1k;")

        check_main_job(gate.port, backend)
        assert len(gate.get("/?size=5000").body) == 1024
        assert redis.client.keys("sg:{acme}:*")

    return check


@pytest.fixture
def check_proxy(start, running, backend):
    """Runs on the nginx and the modules that `check` was given."""

    def check_proxy():
        proxy = Proxy()
        route = f"{proxy.via} proxy_set_header X-Egress-Proxy $scrapegate_egress_url;"
        check_egress(start(stream=stream(running(Dns()), proxy), location=route).port, backend)

    return check_proxy


def test_make_install(clone, tmp_path, check, check_proxy):
    staged = tmp_path / "staged files"
    run("make", "install", f"DESTDIR={staged}", "PREFIX=/opt/gate", cwd=clone, env=ENVIRONMENT)
    prefix = (staged / "opt/gate").rename(tmp_path / "gate")

    assert run("git", "status", "--porcelain", cwd=clone) == ""
    assert files(prefix / "share/nginx/scrapegate/conf") == files(clone / "conf")
    assert files(prefix / "share/doc/scrapegate/docs") == files(clone / "docs")
    assert (prefix / "share/doc/scrapegate/CHANGELOG.md").is_file()
    assert dead_links(prefix / "share/doc/scrapegate") == []
    assert files(clone / "www").items() <= files(prefix / "share/nginx/scrapegate").items()
    assert (prefix / "share/man/man1/scrapegate.1").is_file()
    assert "key new" in run(prefix / "bin/scrapegate", "--help")
    check(harness.NGINX, prefix / "lib/nginx/modules")
    check_proxy()


def test_add_dynamic_module(clone, tmp_path, check):
    options = ["--with-http_ssl_module", "--with-http_v2_module", f"--add-dynamic-module={clone}"]
    objs = build_nginx(tmp_path / "nginx", *options)

    assert not (objs / PROXY).exists()
    check(objs / "nginx", objs)


def test_add_module_to_an_nginx_without_tls(clone, tmp_path, check, check_proxy):
    options = ["--with-http_v2_module", "--with-stream", f"--add-module={clone}"]
    objs = build_nginx(tmp_path / "nginx", *options)

    assert not (objs / MODULE).exists()
    check(objs / "nginx")
    check_proxy()


def test_a_source_without_stream_gives_only_the_gate(clone, tmp_path, check):
    source = shutil.copytree("/usr/share/nginx/src", tmp_path / "nginx")
    shutil.rmtree(source / "src/stream")
    options = [f"NGINX_SRC={source}", f"PREFIX={tmp_path}", "CFLAGS=-O0"]

    said = run("make", "install", *options, cwd=clone, env=ENVIRONMENT)

    assert "the egress proxy is not built" in said
    assert [path.name for path in tmp_path.glob("lib/nginx/modules/*")] == [MODULE]
    check(harness.NGINX, tmp_path / "lib/nginx/modules")


def test_an_nginx_without_threads_has_all_but_batches(clone, tmp_path, check, new_gate):
    options = ["--with-compat", "--with-http_ssl_module", "--with-http_v2_module"]
    objs = build_nginx(tmp_path / "nginx", *options)
    run("make", "module", f"NGINX_SRC={objs.parent}", cwd=clone, env=ENVIRONMENT)

    check(objs / "nginx", clone / "build")
    assert "--with-threads" in new_gate(server="location /j/ { scrapegate_jobs spool=s; }").check()
