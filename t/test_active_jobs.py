"""Usage names the server's other locations, and the jobs that are running."""

import uuid

import jsonschema

from harness.admin import OPERATING, USAGE, Admin
from harness.gate import KEY, OTHER_KEY, SECOND_KEY, accounts
from harness.jobs import Customer, Runner, routes, urls
from harness.system import free_port, wait_for

START = """location = /start {
    scrapegate on;
    scrapegate_scope crawl;
    scrapegate_cost 10;
    scrapegate_job_start id=id "status=/jobs/{id}" done=status:completed slots=1
        authorization=hidden;
    proxy_pass http://scrapers;
}"""


def usage(gate, key=KEY):
    shown = gate.get("/scrapegate/usage", key).json
    jsonschema.validate(shown, USAGE)
    return shown


def test_links(start_node, tmp_path):
    def jobs(location, more=""):
        return f"""location {location} {{
            scrapegate_jobs spool={tmp_path}; scrapegate_dataset a scrape=http://a.test/; {more}
        }}"""

    server = OPERATING + jobs('"/a b"') + jobs("/scoped/", "scrapegate_scope jobs;")
    server += jobs("/inner/", "internal;") + jobs("/closed/", "return 404;") + jobs("/taken/")
    server += "location ~ ^/taken { scrapegate on; proxy_pass http://scrapers; }"
    other = f"server {{ listen 127.0.0.1:{free_port()}; {jobs('/elsewhere/')} }}"
    gate = start_node(server=server, http=other, accounts=accounts({"scopes": ["scrape"]}))

    assert usage(gate)["links"] == {"account": "/scrapegate/account/", "jobs": ["/a%20b/"]}
    assert usage(gate, SECOND_KEY)["links"]["jobs"] == ["/a%20b/", "/scoped/"]
    assert gate.get("/a%20b/snapshots").json["snapshots"] == []
    assert "links" not in Admin(gate).get("/workspaces/acme/usage").json


def test_a_server_with_usage_alone(start):
    shown = usage(start(server="location = /scrapegate/usage { scrapegate_usage; }"))

    assert (shown["links"], shown["jobs"]["active"]) == ({"account": None, "jobs": []}, [])


def test_running_jobs(new_gate, shared_cluster, scraper, running):
    plan = {"concurrency": 50, "monthly_credits": 1000, "rate": "100000/10s"}
    gate = new_gate(
        redis=f"{shared_cluster.url} timeout=10s prefix={uuid.uuid4().hex}",
        backend=scraper.port,
        accounts=accounts({"scopes": ["scrape"]}, **plan),
    )
    gate.configure(server=routes(gate, inside="scrapegate_scope jobs;", server=START))
    runner = running(Runner(gate.start()))
    acme = Customer(gate, SECOND_KEY)

    def active(key=SECOND_KEY):
        return usage(gate, key)["jobs"]["active"]

    acme.run(urls(2))
    assert active() == []

    # The last input of a batch, and the backend's job, never end.
    def answer(seen):
        if seen.target != "/scrape":
            return {"id": "crawl-1", "status": "scraping"}
        if seen.json["url"].endswith("/2"):
            return 429, {}, {"Retry-After": 300}
        return {}

    scraper.answer = answer
    job = acme.trigger(urls(3))
    assert gate.get("/start", SECOND_KEY).status == 200
    wait_for(lambda: active()[0]["done"] == 2, "two records")
    wait_for(lambda: active()[0] == acme.progress(job) | {"type": "batch"}, "the same progress")
    crawl = active()[1]
    assert crawl.pop("created")
    assert crawl == {"type": "backend", "id": "crawl-1", "status": "running", "slots": 1,
                     "reserved": 10}  # fmt: skip
    assert active(KEY) == active(OTHER_KEY) == []
    assert len(Admin(gate).get("/workspaces/acme/usage").json["jobs"]["active"]) == 2

    more = [acme.trigger(urls(3)[2:]) for _ in range(12)]
    runner.signal("SIGSTOP")
    deleted, *newest = sorted([job, *more], reverse=True)
    assert acme.delete(deleted).status < 300
    assert [shown["snapshot_id"] for shown in active()] == newest[:10]


def test_a_restricted_key_learns_only_its_own_backend_jobs(start_jobs, scraper):
    scraper.answer = lambda seen: {"id": seen.target.partition("?")[2], "status": "scraping"}
    gate = start_jobs({"concurrency": 9}, server=START).gate
    keys = {"owner": {"manage": True, "monthly_credits": 50}, "agent": {"monthly_credits": 50}}
    admin = Admin(gate)
    secrets = {"plain": admin.customer("shop")}
    for name, fields in keys.items():
        secrets[name] = admin.post("/workspaces/shop/keys", {"id": name, **fields}).json["key"]

    for name, secret in secrets.items():
        assert gate.get(f"/start?{name}", secret).status == 200

    def seen(name):
        jobs = usage(gate, secrets[name])["jobs"]
        return jobs["running"], sorted(job["id"] for job in jobs["active"])

    assert seen("plain") == seen("owner") == (3, ["agent", "owner", "plain"])
    assert seen("agent") == (3, ["agent"])
