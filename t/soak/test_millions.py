"""A million requests at a time: floods stay within their bounds, and memory stays flat."""

import re
import subprocess
from pathlib import Path

import pytest

from harness.admin import OPERATING, Admin, metrics
from harness.client import load
from harness.clock import Clock
from harness.gate import KEY, SECOND_KEY, WRONG_KEY, accounts
from harness.redis_server import TIMED_TAGS
from harness.system import free_port, wait_for

BEHIND_PROXY = "set_real_ip_from 127.0.0.1; real_ip_header X-Forwarded-For; scrapegate_memory 4m;"

# wrk ends by the clock only, so the script counts the answers and leaves by itself.
SCRIPT = """
local sent, answered, statuses = 0, 0, {{}}
function request()
    sent = sent + 1
    return {request}
end
function response(status)
    answered, statuses[status] = answered + 1, (statuses[status] or 0) + 1
    if answered == {count} then
        for code, n in pairs(statuses) do print("status", code, n) end
        os.exit(0)
    end
end
"""
STRANGERS = """wrk.format(nil, nil, {
    ["X-Api-Key"] = "sk_made_up_" .. sent,
    ["X-Forwarded-For"] = ("2001:db8:%x:%x::1"):format(sent / 65536, sent % 65536) })"""
CUSTOMER = f"""wrk.format("POST", ({{"/", "/queue", "/cut", "/"}})[sent % 4 + 1],
    {{ ["X-Api-Key"] = sent % 50 == 0 and "{WRONG_KEY}" or "{KEY}" }},
    ('{{"url": "h%d.test", "n": %d}}'):format(sent, sent % 11))"""


def flood(gate, request, count):
    script = gate.directory / "flood.lua"
    script.write_text(SCRIPT.format(request=request, count=count))
    command = ["wrk", "-t1", "-c64", "-d10m", "--timeout=30s", "-s", script]
    output = subprocess.check_output([*command, f"http://127.0.0.1:{gate.port}"], text=True)
    assert "status" in output, f"wrk did not get {count} answers in time:\n{output}"
    return {int(code): int(n) for code, n in re.findall(r"status\t(\d+)\t(\d+)", output)}


def private_kib(gate):
    texts = [Path(f"/proc/{pid}/status").read_text() for pid in gate.workers()]
    return sum(int(re.search(r"RssAnon:\s*(\d+)", text)[1]) for text in texts)


@pytest.mark.parametrize("store", ["memory", "redis"])
def test_a_million_strangers_evict_nothing_of_a_customers(start, redis, backend, store):
    gate = start(
        accounts=accounts(rate="2/1h", concurrency=1),
        redis=f"{redis.url} timeout=10s" if store == "redis" else "",
        http=BEHIND_PROXY + "scrapegate_address_rate 9/1h; scrapegate_lockout 1/1h;",
        location="access_log off; proxy_read_timeout 10m;",
    )
    gate.get()
    gate.send("/?hold")
    backend.wait_active(1)

    assert flood(gate, STRANGERS, 1000000) == {401: 1000000}

    assert gate.get().code == "RATE_LIMIT_EXCEEDED"
    assert gate.get(key=SECOND_KEY).code == "CONCURRENCY_LIMIT_EXCEEDED"
    used = redis.client.info("memory")["used_memory"] >> 20
    print(f"\n{store}: Redis has {used} MiB, the workers {private_kib(gate)} KiB")
    if store == "redis":
        sizes = [redis.client.zcard(f"sg:{{~}}:v1:{name}") for name in ("budgets:ends", "blocks")]
        keys = [x for x in redis.client.keys("*") if not any(tag in x for tag in TIMED_TAGS)]
        assert sizes == [100000, 100000] and len(keys) < 10 and used < 80


def test_worker_memory_is_flat_over_a_million_requests(start_node):
    port = free_port()
    gate = start_node(
        backend=port,
        upstream="keepalive 64;",
        accounts=accounts(rate="9999999/1h", concurrency=32, monthly_credits=10**9),
        http=f"""
            server {{ listen 127.0.0.1:{port}; access_log off; return 200 0123456789; }}
            scrapegate_lockout off;
            scrapegate_address_rate 9999999/1h;""",
        server="""
            access_log off;
            proxy_set_header Connection "";
            scrapegate on;
            scrapegate_target url;
            scrapegate_deadline 1m;
            scrapegate_check_number n max=9;
            location /queue { scrapegate_concurrency queue; proxy_pass http://scrapers; }
            location /cut { scrapegate_response_limit 5; proxy_pass http://scrapers; }""",
    )
    flood(gate, CUSTOMER, 50000)
    before = private_kib(gate)

    statuses = flood(gate, CUSTOMER, 1000000)

    print(f"\n{statuses}: the workers had {before} KiB, and have {private_kib(gate)} KiB")
    assert statuses[200] > 300000 and set(statuses) <= {200, 400, 401, 429}
    assert private_kib(gate) - before < 1024


# Every tenth request has a URL of one of five busy sites.  All other URLs are of new ones.
NEW_SITES = f"""(function()
    local urls = {{}}
    for i = 1, 10 do urls[i] = ('"www.s%d-%d.test"'):format(sent, i) end
    if sent % 10 == 0 then urls[1] = ('"busy%d.test"'):format(sent / 10 % 5) end
    return wrk.format("POST", "/", {{ ["X-Api-Key"] = "{KEY}" }},
        '{{"urls":[' .. table.concat(urls, ",") .. ']}}')
end)()"""


@pytest.mark.parametrize("store", ["start", "start_node", "start_on_cluster"])
def test_the_busiest_targets_stay_right_among_a_million(request, store, redis, directories):
    port, start = free_port(), request.getfixturevalue(store)
    clock = Clock(next(directories))
    clock.set("2031-01-27 12:00")  # the counts then last for ten minutes
    with clock.given():
        gate = start(
            backend=port,
            upstream="keepalive 64;",
            accounts=accounts(rate="9999999/1h", concurrency=100),
            http=f"""
                server {{ listen 127.0.0.1:{port}; access_log off; return 200 0123456789; }}
                scrapegate_target_limit * backoff=off;""",
            server=OPERATING,
            location='access_log off; proxy_set_header Connection ""; scrapegate_target urls[];',
        )
    admin = Admin(gate)
    for n in range(20):
        gate.post({"urls": [f"early{n}.test"] * (50 + n)})
    flood(gate, NEW_SITES.replace("sent % 10 == 0", "false").replace("www.s", "www.w"), 2000)
    before = private_kib(gate)

    assert flood(gate, NEW_SITES, 102000) == {200: 102000}

    def busiest():
        targets = admin.get("/targets?limit=25").json["targets"]
        found = {target["domain"]: target["requests"] for target in targets}
        busy = [found.pop(f"busy{n}.test", 0) for n in range(5)]
        # wrk may have sent 64 more requests than it has seen answered.
        return all(2038 <= count <= 2043 for count in busy) and found

    grown = private_kib(gate) - before
    assert wait_for(busiest, "the counts") == {f"early{n}.test": 50 + n for n in range(20)}
    assert sum(len(page) for page in admin.pages("/targets", 1000)) <= 2048
    assert grown < 1024
    if store == "start_node":
        used = redis.client.info("memory")["used_memory"]
        print(f"\nRedis has {used >> 10} KiB, and the workers have grown by {grown} KiB")
        assert used < 8 << 20 and len(redis.client.keys("*{~targets}*")) <= 6


@pytest.mark.parametrize("store", ["start", "start_node"])
def test_the_paces_of_a_million_targets_take_bounded_room(request, store, redis):
    port = free_port()
    gate = request.getfixturevalue(store)(
        backend=port,
        upstream="keepalive 64;",
        accounts=accounts(rate="9999999/1h", concurrency=100),
        http=f"""
            server {{ listen 127.0.0.1:{port}; access_log off; return 200 0123456789; }}
            scrapegate_target_limit * rate=1/h;
            scrapegate_target_limit named.test rate=1/m;""",
        location='access_log off; proxy_set_header Connection ""; scrapegate_target urls[];',
    )
    only_new = NEW_SITES.replace("sent % 10 == 0", "false")
    flood(gate, only_new.replace("www.s", "www.w"), 2000)
    before = private_kib(gate)

    assert flood(gate, only_new, 100000) == {200: 100000}

    assert [gate.post({"urls": ["named.test"]}).code for _ in range(2)] == [200, "TARGET_BUSY"]
    assert private_kib(gate) - before < 1024
    if store == "start_node":
        used = redis.client.info("memory")["used_memory"]
        print(f"\nRedis has {used >> 20} MiB")
        assert redis.client.hlen("sg:{~shared}:v1:permits") <= 100000 and used < 64 << 20


FILL = """
for n = ARGV[1], ARGV[1] + 99999 do
    local digest = redis.sha1hex(n) .. ('0'):rep(24)
    redis.call('HSET', KEYS[1], digest, 'new {"id":"k' .. n .. '"}')
    redis.call('ZADD', KEYS[2], 0, 'new k' .. n .. ' ' .. digest)
end"""


def test_a_million_keys_in_redis_add_no_work_to_a_request(admin, redis):
    def commands(key):
        """What Redis runs for each request of a key that no node has seen yet."""
        redis.client.config_resetstat()
        assert load([admin.gate], 1, 2000, key=key) == {200: 2000}
        return redis.client.info("stats")["total_commands_processed"] / 2000

    few = commands(admin.customer(rate="9999/1s"))
    for start in range(0, 1000000, 100000):
        redis.client.eval(FILL, 2, "sg:{~accounts}:v1:keys", "sg:{~accounts}:v1:keys:ids", start)
    many = commands(admin.post("/workspaces/new/keys").json["key"])

    print(f"\nRedis commands per request: {few:.2f} with one key, {many:.2f} with a million")
    assert many < few * 1.1 and metrics(admin.gate)["redis_lookups_total"] < 9
    assert len(admin.get("/workspaces/new/keys?cursor=k5").json["keys"]) == 100
