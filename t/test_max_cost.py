"""X-Max-Cost: a request is never charged more than it says."""

from harness.gate import accounts
from harness.jobs import urls
from harness.system import wait_for

TOO_HIGH = "COST_TOO_HIGH"
PRICED = """scrapegate_fields_in query json;
    scrapegate_check_number limit min=1 max=1000 default=1000;
    scrapegate_rendered 20m if=render;
    scrapegate_cost 2 rendered=10 per=limit;
    scrapegate_cors https://app.test;"""
OTHERS = """
location /stated { scrapegate on; scrapegate_cost 1 header=X-Cost; proxy_pass http://scrapers; }
location /free { scrapegate lookup; proxy_pass http://scrapers; }
location /moved { scrapegate on; scrapegate_cost 3; try_files /none /?limit=50; }
"""
JOB = """location = /{} {{
    scrapegate on;
    scrapegate_check_number limit min=1 max=1000 default=1000;
    scrapegate_cost {};
    scrapegate_job_start id=id "status=/jobs/{{id}}" done=status:completed slots=1 {};
    proxy_pass http://scrapers;
}}"""


def most(credits):
    return {"X-Max-Cost": str(credits)}


def test_a_dearer_request_is_refused_and_takes_nothing(start_node, backend, redis):
    gate = start_node(location=PRICED, server=OTHERS, accounts=accounts(monthly_credits=1000))

    answer = gate.get("/?limit=5", headers=most(9))
    assert (answer.status, answer.headers["x-request-cost"]) == (402, "0")
    assert answer.json["error"] == {
        "code": TOO_HIGH,
        "message": "The request could cost more than its X-Max-Cost. "
        "It may cost 10, because limit counts as 5.",
        "details": {"cost": 10, "max_cost": 9, "field": "limit"},
    }
    assert gate.get("/", headers=most(1999)).json["error"]["details"]["cost"] == 2000
    assert gate.get("/?limit=1&render=true", headers=most(9)).code == TOO_HIGH
    assert gate.get("/?limit=1", headers=most(0)).code == TOO_HIGH
    for size in 1, 100000:
        assert gate.post({"limit": 5, "x": "x" * size}, headers=most(9)).code == TOO_HIGH

    unknown = gate.get("/stated", headers=most(10**12)).json["error"]
    assert (unknown["code"], "details" in unknown) == (TOO_HIGH, False)

    for bad in "", "-1", "1.5", "1e3", "ten", "1,000", "5, 6", "1000000000001", "9" * 30:
        error = gate.get("/?limit=1", headers=most(bad)).json["error"]
        assert (error["code"], error["message"][:10]) == ("VALIDATION_FAILED", "X-Max-Cost"), bad
    assert gate.get("/?limit=1", headers=[("X-Max-Cost", "5"), ("x-max-cost", "5")]).status == 400
    assert (backend.seen, redis.leases(), redis.credits()) == ([], 0, (0, 0))

    assert gate.get("/?limit=5", headers=most(10)).headers["x-request-cost"] == "10"
    assert gate.post({"limit": 5, "x": "x" * 100000}, headers=most(10)).code == 200
    assert gate.get("/moved", headers=most(3)).headers["x-request-cost"] == "3"
    assert gate.get("/free", headers=most(0)).code == 200
    assert redis.credits() == (23, 0)

    asked = {
        "Origin": "https://app.test",
        "Access-Control-Request-Method": "GET",
        "Access-Control-Request-Headers": "x-api-key,x-max-cost",
    }
    allowed = gate.get("/", None, asked, method="OPTIONS").headers["access-control-allow-headers"]
    assert "x-max-cost" in allowed


def test_it_needs_no_metering(start):
    gate = start(location=PRICED)
    assert [gate.get("/?limit=5", headers=most(n)).code for n in (9, 10)] == [TOO_HIGH, 200]


def test_jobs(start_jobs, scraper, redis):
    routes = [
        ("sized", "1 per=limit", "cost=pages"),
        ("open", "5", "cost=pages"),
        ("flat", "5", ""),
    ]
    acme = start_jobs(server="".join(JOB.format(*route) for route in routes))
    gate = acme.gate

    done = acme.run(urls(1))
    for path in "trigger", "scrape", f"snapshot/{done}/resume", f"snapshot/{done}/retry":
        answer = acme.post(path, b"" if done in path else urls(1), headers=most(1000))
        assert (answer.status, answer.code) == (402, TOO_HIGH), path

    assert gate.post({"limit": 11}, "/sized", most(10)).code == TOO_HIGH
    assert gate.post({}, "/open", most(1000)).code == TOO_HIGH
    assert gate.post({}, "/flat", most(4)).code == TOO_HIGH
    assert (len(scraper.seen), redis.credits()) == (1, (1, 0))

    scraper.answer = lambda _: {"id": f"j{len(scraper.seen)}", "status": "completed", "pages": 70}
    assert gate.post({"limit": 10}, "/sized", most(12)).code == 200
    assert gate.post({"limit": 10}, "/sized", most(100)).code == 200
    assert gate.post({}, "/flat", most(5)).code == 200
    wait_for(lambda: redis.credits() == (1 + 12 + 70 + 5, 0), "the charges")
