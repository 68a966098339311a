"""The images of docker/Dockerfile, and the services of docker/compose.yaml."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from urllib.parse import unquote

import pytest
from common import (
    ACCOUNTS,
    FETCHED,
    attempt,
    check_batch,
    check_egress,
    check_main_job,
    check_page,
    get,
    run,
)
from images import Container, Store

from harness.dns import Dns
from harness.egress import PRIVATE, Target, echo
from harness.gate import KEY, SECRET, TOKENS
from harness.system import ROOT, free_port, kill_group, listening, spawn, wait_for

PRESETS = sorted(path.stem for path in ROOT.glob("conf/presets/*.conf"))
COMPOSE = [os.environ.get("SCRAPEGATE_COMPOSE", "docker-compose")]
COMPOSE += ["-f", ROOT / "docker/compose.yaml", "config", "--format", "json"]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    directory = tmp_path_factory.mktemp("images")
    yield Store(directory)
    shutil.rmtree(directory)


@pytest.fixture(scope="module")
def image(store):
    return store.build(store.base("bookworm"), "debian")


@pytest.fixture
def new(image, running, directories, backend):
    usual = {"UPSTREAM": f"127.0.0.1:{backend.port}", "ACCOUNTS": ACCOUNTS}
    return lambda image=image, **settings: running(
        Container(image, next(directories), **usual | settings)
    )


@pytest.fixture
def egress(running):
    """The settings of a proxy that knows one name, and may reach this machine's 127.0.0.1."""
    dns = running(Dns({"site.example": ["127.0.0.1"]}))
    return lambda: {
        "EGRESS": f"127.0.0.1:{free_port()}",
        "EGRESS_OPTIONS": "allow=127.0.0.1/32 ports=any",
        "RESOLVER": f"127.0.0.1:{dns.port} ipv6=off",
    }


def test_main_job_without_root(new, backend):
    gate = new()
    assert not gate.healthy()
    gate.start()

    check_main_job(gate.port, backend)
    assert gate.healthy()
    assert gate.uid() == 10001
    assert get(gate.port, "/api/v1/scrape?url=http://127.0.0.1/").status == 400
    assert get(gate.port, "/scrapegate/", key=None).status == 401, "no console without a token"
    assert "ngx_stream" not in gate.execute("scrapegate-start", "-T").stdout

    gate.stop()
    assert gate.process.returncode == 0
    assert re.search(r' 200 \w+ acme "GET /\w+/keyed', gate.log.read_text())
    assert SECRET not in gate.log.read_text()


def test_the_egress_proxy(new, backend, egress):
    gate = new(**egress()).start()

    check_egress(gate.port, backend, site_name="site.example")

    wait_for(lambda: 'egress PRIVATE_ADDRESS "127.0.0.2:' in gate.log.read_text(), "the log")
    assert list(gate.image.config["ExposedPorts"]) == ["8080/tcp"]


def test_the_proxy_asks_the_systems_name_servers(new):
    """nginx only checks its configuration, so nothing is sent to them."""
    gate = new(EGRESS=f"127.0.0.1:{free_port()}")
    system = re.findall(
        r"^nameserver\s+(\S+)", gate.execute("cat", "/etc/resolv.conf").stdout, re.M
    )
    result = gate.execute("scrapegate-start", "-T")

    assert result.returncode == 0, result.stderr
    used = re.search(r"^ +resolver +(.*);", result.stdout, re.M)[1].split()
    assert [server.strip("[]") for server in used] == [x for x in system if "%" not in x]


def test_a_base_that_has_nginx_but_no_headers(store, new, backend, egress):
    """As the official image is: trixie, and NGINX_VERSION. The source is given as a file."""
    base = store.base("trixie")
    inside = ["run", "--isolation", "chroot", base, "--", "sh", "-c"]
    packages = "nginx libnginx-mod-stream curl"
    store(*inside, f"apt-get update && apt-get install -y --no-install-recommends {packages}")
    version = store(*inside, "nginx -v 2>&1").partition("/")[2]
    store("config", "--env", f"NGINX_VERSION={version}", base)
    store("copy", base, FETCHED / "source/source.tar.gz", f"/srv/nginx-{version}.tar.gz")
    image = store.build(base, "official", "--build-arg", "NGINX_DOWNLOADS=file:///srv")
    gate = new(image, **egress()).start()

    check_main_job(gate.port, backend)
    check_egress(gate.port, backend)
    assert gate.healthy()


@pytest.mark.parametrize("preset", PRESETS)
def test_presets(new, backend, preset):
    gate = new(PRESET=preset, METRICS_TOKEN=TOKENS["metrics"]).start()

    assert gate.healthy()
    assert get(gate.port, "/scrapegate/usage").json["workspace"] == "acme"
    assert f"/presets/{preset}.conf:" in gate.execute("scrapegate-start", "-T").stdout


def test_a_preset_gets_tickets(new, backend, egress):
    settings = egress()
    gate = new(PRESET="splash", **settings).start()

    assert get(gate.port, "/render.html?url=https://example.com/").status == 200
    assert f"@{settings['EGRESS']}" in unquote(backend.seen[0].target)


def test_the_scrapers_own_token(new, backend):
    gate = new(PRESET="splash", SCRAPER_TOKEN_FILE="/etc/scrapegate/token")
    (gate.etc / "token").write_bytes(b"a;b} #'c=\r\n")
    gate.start()

    assert get(gate.port, "/render.html?url=https://example.com/").status == 200
    assert backend.seen[0].headers["authorization"] == "Basic a;b} #'c="


def test_one_token_does_not_open_the_other_service(new):
    port = new(METRICS_TOKEN=TOKENS["metrics"]).start().port

    assert b"scrapegate_slots_in_use" in get(port, "/scrapegate/metrics", TOKENS["metrics"]).body
    assert get(port, "/scrapegate/admin/workspaces", TOKENS["metrics"]).status == 401
    check_page(port)


def test_mounted_files_and_a_reload(new):
    gate = new(ACCOUNTS="", ACCOUNTS_FILE="/etc/scrapegate/accounts.json")
    (gate.etc / "accounts.json").write_text(ACCOUNTS)
    for level, text in ("http", "map 1 $site { default a; }"), ("server", "add_header S $site;"):
        (gate.etc / level).mkdir()
        (gate.etc / level / "own.conf").write_text(text)
    assert get(gate.start().port).headers["s"] == "a"

    suspended = json.loads(ACCOUNTS)
    suspended["workspaces"]["acme"]["suspended"] = True
    (gate.etc / "accounts.json").write_text(json.dumps(suspended))
    os.kill(gate.pid, signal.SIGHUP)
    wait_for(lambda: get(gate.port).status == 403, "the reload")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("UPSTREAM", ""),
        ("UPSTREAM", "http://127.0.0.1:1"),
        ("UPSTREAM", "127.0.0.1:1; keepalive 1"),
        ("UPSTREAM", "127.0.0.1:1\n127.0.0.1:2"),
        ("LISTEN", "127.0.0.1:1; autoindex on"),
        ("EGRESS", "127.0.0.1:1; proxy_pass 127.0.0.1:2"),
        ("EGRESS", "0.0.0.0:3128"),
        ("EGRESS_OPTIONS", "ports=any; deny all"),
        ("EGRESS_OPTIONS", "ports=any"),
        ("RESOLVER", "127.0.0.1:1; deny all"),
        ("PRESET", "../operating"),
        ("PRESET", "*"),
        ("REDIS_URL", f"redis://:{SECRET}@127.0.0.1:1; autoindex on"),
        ("REDIS_URL", "redis://127.0.0.1:1 #"),
        ("SCRAPER_TOKEN", f'{SECRET}"; autoindex "on'),
        ("SCRAPER_TOKEN", f"{SECRET}$host"),
        ("SCRAPER_TOKEN", f"{SECRET}\\"),
        ("ADMIN_TOKEN", SECRET),
        ("ADMIN_TOKEN_FILE", "/missing"),
        ("ADMIN_TOKEN_FILE", "/dev/null"),
        ("ACCOUNTS", ""),
        ("ACCOUNTS_FILE", "/etc/hostname"),
    ],
)
def test_bad_settings_are_named_and_not_shown(new, name, value):
    result = new(**{name: value}).execute("scrapegate-start", "-t")

    assert result.returncode == 2
    assert re.search(f"^scrapegate-start: .*SCRAPEGATE_{name}", result.stderr, re.M)
    assert SECRET not in result.stderr


def test_compose_needs_a_token():
    result = attempt(*COMPOSE, env=os.environ | {"SCRAPEGATE_ADMIN_TOKEN": ""})

    assert result.returncode != 0
    assert "SCRAPEGATE_ADMIN_TOKEN" in result.stderr


def test_the_compose_scraper_has_no_way_out_but_the_proxies():
    config = json.loads(run(*COMPOSE, env=os.environ | {"SCRAPEGATE_ADMIN_TOKEN": TOKENS["admin"]}))
    services = config["services"]
    (network,) = services["scraper"]["networks"]
    neighbours = {name for name, service in services.items() if network in service["networks"]}

    assert config["networks"][network]["internal"]
    assert neighbours == {"scraper", "gate1", "gate2"}
    for gate in services["gate1"], services["gate2"]:
        (alias,) = gate["networks"][network]["aliases"]
        assert gate["environment"]["SCRAPEGATE_EGRESS"] == f"{alias}:3128"
        assert [port["target"] for port in gate["ports"]] == [8080]


def test_the_compose_services_work_together(request, new, start_redis, backend, egress, running):
    """Each has the file's command or environment, with loopback in place of the networks."""
    config = run(*COMPOSE, env=os.environ | {"SCRAPEGATE_ADMIN_TOKEN": TOKENS["admin"]})
    services = json.loads(config)["services"]
    redis = start_redis(*services["redis"]["command"][1:])
    assert redis.client.info()["aof_enabled"] == 1

    port = free_port()
    code = services["scraper"]["command"][-1].replace('"0.0.0.0", 3000', f'"127.0.0.1", {port}')
    scraper = spawn(sys.executable, "-c", code, cwd=services["scraper"]["volumes"][0]["source"])
    request.addfinalizer(lambda: kill_group(scraper))
    wait_for(lambda: listening(port), "the scraper")

    first_port = free_port()
    first = f"127.0.0.1:{first_port}"

    def start(service, **settings):
        text = json.dumps(service["environment"]).replace("SCRAPEGATE_", "")
        text = text.replace("scraper:3000", f"127.0.0.1:{port}")
        text = text.replace("redis://redis:6379", f"{redis.url} timeout=10s")
        text = text.replace("gate1:8080", first)
        gate = new(ACCOUNTS="", **json.loads(text) | egress(), **settings)
        shutil.copy(service["volumes"][0]["source"], gate.etc)
        (gate.etc / "http").mkdir()
        (gate.etc / "http/loopback.conf").write_text("scrapegate_private_targets allow;")
        return gate.start()

    one, two = start(services["gate1"], port=first_port), start(services["gate2"])
    admin = f"--admin=http://127.0.0.1:{one.port}/scrapegate/admin"
    created = one.execute("scrapegate", "workspace", "create", "shop", "--plan", "starter", admin)
    assert created.returncode == 0, created.stderr
    key = one.execute("scrapegate", "key", "new", "shop", admin).stdout.strip()

    scrape = f"/?url=http://127.0.0.1:{backend.port}/"
    assert [get(gate.port, scrape, key).status for gate in (one, two)] == [200, 200]
    assert get(two.port, scrape, KEY).status == 401
    wait_for(lambda: redis.credits("shop") == (2, 0), "both charges")
    private = f"/?url=http://{PRIVATE}:{running(Target(echo, PRIVATE)).port}/"
    assert b"private address" in get(two.port, private, key).body

    variables = [f"{name}={value}" for name, value in services["runner"]["environment"].items()]
    command = [word.replace("gate1:8080", first) for word in variables]
    runner = spawn(*one.command(*command, *services["runner"]["command"]), stdin=subprocess.DEVNULL)
    request.addfinalizer(lambda: kill_group(runner))
    check_batch(two.port, key, f"http://127.0.0.1:{backend.port}/")
