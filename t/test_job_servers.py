"""A backend's job is on one server, whatever ids the backend makes and however it forgets them."""

import re

import pytest

from harness.admin import Admin
from harness.gate import KEY, OTHER_KEY
from harness.json_backend import JsonBackend
from harness.system import certify, free_port, wait_for

ROUTES = """location = {base}/start {{
    scrapegate on;
    scrapegate_cost 10;
    scrapegate_job_start id=id "status=/jobs/{{id}}" done=status:completed,null cost=pages slots=1
                         {options};
    proxy_pass {to};
}}
location ~ ^{base}/jobs/(?<job>\\w+) {{
    scrapegate lookup;
    scrapegate_job_owner $job;
    proxy_set_header Connection $http_connection;
    proxy_set_header Upgrade $http_upgrade;
    proxy_pass {to};
    location ~ /cancel$ {{ scrapegate_job_owner $job cancel; proxy_pass {to}; }}
}}"""


class JobServer(JsonBackend):
    """Numbers its jobs from `first`. A job's status is the body that has started it.

    `script` has lists of answers by id, which come first.
    """

    def __init__(self, first=1, jobs=None):
        super().__init__()
        self.next, self.jobs = first, {} if jobs is None else jobs
        self.script = {}
        self.address, self.answer = f"127.0.0.1:{self.port}", self._job

    def _job(self, seen):
        if seen.target.endswith("/start"):
            name, self.next = str(self.next), self.next + 1
            self.jobs[name] = {"status": "running", **seen.json}
            return {"id": name}
        name = re.search(r"/jobs/(\w+)", seen.target)[1]
        if seen.target.endswith("/cancel") and name in self.jobs:
            before, self.jobs[name] = self.jobs[name]["status"], {"status": None}
            return {"before": before}
        if self.script.get(name):
            return self.script[name].pop(0)
        return self.jobs.get(name, (404, {}))

    async def _answer(self, seen, query, releases, reader, writer):
        if "upgrade" in seen.headers:
            return await self._echo(f"X-Server: {self.address}\r\n", reader, writer)
        return await super()._answer(seen, query, releases, reader, writer)

    def polls(self, name):
        return sum(seen.target == f"/jobs/{name}" for seen in self.seen)

    def wait_for_report(self, name):
        """A poll follows the report of the one before it."""
        count = self.polls(name)
        wait_for(lambda: self.polls(name) >= count + 2, "two polls")


def routes(to="http://pool", options="", base=""):
    return ROUTES.format(**locals())


def pool(*servers, name="pool", before="", after=""):
    lines = "".join(f"server {getattr(server, 'address', server)}; " for server in servers)
    return f"upstream {name} {{ {before} {lines} {after} }}"


@pytest.fixture
def server(running):
    return lambda *args: running(JobServer(*args))


@pytest.fixture
def start_pool(start_jobs):
    """One worker, so that starts go to the servers in turn."""

    def start(http, server=None, **options):
        settings = {"http": http, "workers": 1}
        return start_jobs({"concurrency": 20}, settings, server=server or routes(), **options).gate

    return start


def begin(gate, note, key=KEY, base="", **status):
    return gate.post({"note": note, **status}, f"{base}/start", key=key).json["id"]


def reads(gate, name, key=KEY, base=""):
    """What four lookups give: a job's note, or a code."""
    answers = [gate.get(f"{base}/jobs/{name}/items", key) for _ in range(4)]
    return {one.json.get("note") or (one.code if one.json else one.status) for one in answers}


def balance(gate, workspace="acme"):
    credits = Admin(gate).get(f"/workspaces/{workspace}/credits").json
    return credits["used"], credits["reserved"]


def test_an_id_that_a_server_uses_again_belongs_to_the_new_job(start_pool, server, redis):
    a = server()
    gate = start_pool(pool(a))
    assert [begin(gate, "acme's", pages=3), begin(gate, "done", status="completed")] == ["1", "2"]
    a.wait_for_report("1")

    a.next = 1
    assert [begin(gate, "other's", OTHER_KEY, pages=8) for _ in range(2)] == ["1", "2"]

    for name in "12":
        assert (reads(gate, name), reads(gate, name, OTHER_KEY)) == ({"JOB_NOT_FOUND"}, {"other's"})
    wait_for(lambda: (redis.leases(), balance(gate)) == (0, (13, 0)), "the first job's end")
    assert balance(gate, "other") == (0, 20)


def test_a_workspace_that_gets_an_id_twice_pays_for_each_job(start_pool, server):
    a = server()
    gate = start_pool(pool(a))
    begin(gate, "first")
    a.next = 1
    begin(gate, "second", pages=4, status="completed")

    assert reads(gate, "1") == {"second"}
    wait_for(lambda: balance(gate) == (14, 0), "both ends")


@pytest.mark.parametrize(
    ("before", "after", "to"),
    [
        ("", "", "http://pool"),
        ("zone pool 64k; least_conn;", "keepalive 4;", "http://pool"),
        ("hash $http_x_server;", "keepalive 4;", "http://$pool"),
    ],
    ids=["plain", "zone", "variable"],
)
def test_two_servers_each_have_a_job_of_one_id(start_pool, server, before, after, to):
    a, b = server(), server()
    http = pool(a, b, before=before, after=after) + "map $host $pool { default pool; }"
    gate = start_pool(http, routes(to))
    assert (begin(gate, "acme's"), begin(gate, "other's", OTHER_KEY)) == ("1", "1")

    assert (reads(gate, "1"), reads(gate, "1", OTHER_KEY)) == ({"acme's"}, {"other's"})
    upgrade = {"Connection": "upgrade", "Upgrade": "websocket"}
    for key, own in ((KEY, a), (KEY, a), (OTHER_KEY, b), (OTHER_KEY, b)):
        assert gate.get("/jobs/1/watch", key, upgrade).headers["x-server"] == own.address
    assert gate.post({}, "/jobs/1/cancel", key=OTHER_KEY).status == 200
    assert (a.jobs["1"]["status"], b.jobs["1"]["status"]) == ("running", None)


def test_a_lookup_reaches_its_server_over_tls(start_pool, server, directories):
    directory, ports = next(directories), [free_port(), free_port()]
    directory.mkdir()
    certify(directory, "relay")
    http = pool(*(f"127.0.0.1:{port}" for port in ports), after="keepalive 4;")
    for port in ports:
        http += f"""server {{
            listen 127.0.0.1:{port} ssl;
            ssl_certificate {directory}/relay.crt; ssl_certificate_key {directory}/relay.key;
            location / {{ proxy_pass http://{server().address}; }}
        }}"""
    gate = start_pool(http, routes("https://pool"))
    begin(gate, "acme's"), begin(gate, "other's", OTHER_KEY)

    assert (reads(gate, "1"), reads(gate, "1", OTHER_KEY)) == ({"acme's"}, {"other's"})


def test_another_node_finds_the_server_whatever_its_list(start_pool, start_node, server):
    a, b, c = server(), server(), server()
    gate = start_pool(pool(a, b))
    begin(gate, "acme's"), begin(gate, "other's", OTHER_KEY)

    http = pool(c, f"{b.address} backup", f"{a.address} down")
    node = start_node(http=http, server=routes(), accounts=gate.settings["accounts"])
    assert (reads(node, "1"), reads(node, "1", OTHER_KEY)) == ({"acme's"}, {"other's"})

    node.reload(http=pool(b))
    assert (reads(node, "1"), reads(node, "1", OTHER_KEY)) == (
        {"UPSTREAM_UNAVAILABLE"},
        {"other's"},
    )


def test_a_failed_server_is_not_replaced_by_one_with_anothers_job(start_pool, server):
    a, b = server(), server()
    gate = start_pool(pool(a, b) + "proxy_next_upstream error http_404 non_idempotent;")
    gate.expect("connect.. failed")
    admin = Admin(gate)
    begin(gate, "acme's"), begin(gate, "new's", admin.customer())
    admin.delete("/workspaces/new")

    a.jobs.clear()
    assert reads(gate, "1") == {404}
    a.stop()
    assert reads(gate, "1") == {"UPSTREAM_UNAVAILABLE"}
    assert gate.post({}, "/jobs/1/cancel").status == 502
    assert b.jobs["1"]["status"] == "running"


@pytest.mark.parametrize(("shared", "found"), [(True, "acme's"), (False, "UPSTREAM_UNAVAILABLE")])
def test_other_servers_are_asked_for_an_id_that_only_one_job_has(start_pool, server, shared, found):
    a = server()
    b = server(100, a.jobs if shared else None)
    gate = start_pool(pool(a, b, after="keepalive 4;"))
    gate.expect("connect.. failed", "temporarily disabled")
    begin(gate, "acme's")

    a.stop()
    assert reads(gate, "1") == {found}
    gate.reload(http=pool(b))
    assert reads(gate, "1") == {"acme's" if shared else 404}


def test_in_a_shared_store_an_id_names_one_job(start_pool, server):
    a = server()
    b = server(1, a.jobs)
    gate = start_pool(pool(a, b), routes(options="store=shared"))
    begin(gate, "acme's"), begin(gate, "other's", OTHER_KEY)

    assert (reads(gate, "1"), reads(gate, "1", OTHER_KEY)) == ({"JOB_NOT_FOUND"}, {"other's"})
    assert [sum("items" in seen.target for seen in one.seen) for one in (a, b)] == [2, 2]


@pytest.mark.parametrize("way", ["upstream", "shared", "address", "variable"])
def test_two_backends_each_have_a_job_of_one_id(start_pool, server, way):
    x, y = server(), server()
    http = pool(x, name="x") + pool(y, name="y") + "map $host $none { default ''; }"
    to = {"address": "http://{1}", "variable": "http://${{none}}{1}"}.get(way, "http://{0}")
    options = "store=shared" * (way == "shared")
    gate = start_pool(
        http,
        "".join(
            routes(f'"{to.format(name, one.address)}"', options, f"/{name}")
            for name, one in (("x", x), ("y", y))
        ),
    )
    begin(gate, "acme's", KEY, "/x"), begin(gate, "other's", OTHER_KEY, "/y")

    for key, own, note, foreign in (
        (KEY, "/x", "acme's", "/y"),
        (OTHER_KEY, "/y", "other's", "/x"),
    ):
        assert reads(gate, "1", key, own) == {note}
        assert reads(gate, "1", key, foreign) == {"JOB_NOT_FOUND"}
        assert gate.post({}, f"{foreign}/jobs/1/cancel", key=key).code == "JOB_NOT_FOUND"
    assert x.jobs["1"]["status"] == y.jobs["1"]["status"] == "running"

    x.next, y.next = 7, 7
    begin(gate, "on x", KEY, "/x"), begin(gate, "on y", KEY, "/y")
    assert (reads(gate, "7", KEY, "/x"), reads(gate, "7", KEY, "/y")) == ({"on x"}, {"on y"})


def test_a_job_ends_when_its_server_has_forgotten_it_and_not_before(start_pool, server, redis):
    a = server()
    gate = start_pool(pool(a), routes(options="grace=1s"))
    missing, running = (404, {}), {"pages": 4}
    a.script = {
        "1": [{"pages": 1}] + [missing] * 99,
        "2": [{"pages": 2}] + [(410, {})] * 99,
        "3": [missing, running, missing, running],
        "4": [missing, (503, {}), missing] + [(503, {})] * 99,
    }
    assert [begin(gate, "") for _ in range(4)] == list(a.script)

    wait_for(lambda: balance(gate) == (3, 20), "the end of two jobs")
    wait_for(lambda: min(a.polls("3"), a.polls("4")) >= 4, "the others' polls")
    assert (redis.leases(), balance(gate)) == (2, (3, 20))
    assert gate.get("/jobs/1").json == {}


def test_only_a_job_that_was_cancelled_before_it_began_is_free(start_pool, server, redis):
    a = server()
    gate = start_pool(pool(a), routes(options="unstarted=before:pending"))
    at_once, later, begun, unseen, shown = (begin(gate, "", status="pending") for _ in range(5))
    assert gate.post({}, f"/jobs/{at_once}/cancel").json == {"before": "pending"}
    wait_for(lambda: a.polls(unseen), "a poll")

    a.jobs[begun]["status"] = "running"
    a.jobs[shown] = {"status": "completed", "before": "pending"}
    a.jobs[unseen] = {"status": None}
    gate.get(f"/jobs/{shown}"), gate.post({}, f"/jobs/{shown}/items")
    for name in (later, begun):
        gate.post({}, f"/jobs/{name}/cancel")

    wait_for(lambda: (redis.leases(), balance(gate)) == (0, (30, 0)), "three charges")
    wait_for(lambda: gate.log().count("was charged 10") == 3, "the log")
    assert set(re.findall(r"charged 10 for job (\d)", gate.log())) == {begun, unseen, shown}


def test_the_owner_is_checked_once_the_body_has_come(start_pool, server):
    a = server()
    gate = start_pool(pool(a))
    begin(gate, "acme's")
    slow = gate.send("/jobs/1/cancel", method="POST", headers={"Content-Length": "2"})
    assert reads(gate, "1") == {"acme's"}

    a.next = 1
    begin(gate, "other's", OTHER_KEY)
    slow.sock.sendall(b"{}")

    assert (slow.answer().code, reads(gate, "1", OTHER_KEY)) == ("JOB_NOT_FOUND", {"other's"})


def test_the_job_of_a_deleted_workspace_stays_out_of_reach(start_pool, server):
    a, b = server(), server()
    gate = start_pool(pool(a, b))
    gate.expect("connect.. failed")
    admin = Admin(gate)
    begin(gate, "new's", admin.customer())
    admin.delete("/workspaces/new")
    assert begin(gate, "acme's") == "1"

    (b if b.jobs["1"]["note"] == "acme's" else a).stop()

    assert reads(gate, "1") == {"UPSTREAM_UNAVAILABLE"}


def test_slices_cannot_reach_a_namesake(start_pool, server):
    a, b = server(), server()
    gate = start_pool(
        pool(a, b),
        routes().replace("lookup;", "lookup; slice 1; proxy_set_header Range $slice_range;"),
    )
    gate.expect('"slice" cannot be used')
    begin(gate, "acme's"), begin(gate, "other's", OTHER_KEY)

    async def first_byte(seen, query, releases, reader, writer):
        return b"HTTP/1.1 206 X\r\nContent-Range: bytes 0-0/9\r\nContent-Length: 1\r\n\r\nx"

    a._answer = b._answer = first_byte

    assert gate.get("/jobs/1/items").status == 500
