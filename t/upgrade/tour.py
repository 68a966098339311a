"""Uses every released feature of a gate, and keeps one answer of each route and refusal."""

import math

from harness.admin import Admin, metrics
from harness.gate import OTHER_KEY, SECOND_KEY, TOKENS, WRONG_KEY
from harness.jobs import Customer, urls
from harness.system import free_port, wait_for

HTTP = """
    scrapegate_lease_ttl 3s;
    scrapegate_lockout 2/1h;
    scrapegate_ban 1/1h for=forever;
    scrapegate_exempt 127.0.0.1;
    scrapegate_domain_pause 1/1h;"""
LOCATIONS = {
    "/scoped": "scrapegate_scope b;",
    "/rules": "scrapegate_check_number n min=1 max=2;",
    "/flat": "scrapegate_error_format flat;",
    "/small": "client_max_body_size 1;",
    "/capped": "scrapegate_target urls[]; scrapegate_response_limit 5;",
    "/dear": "scrapegate_cost 1000000;",
    "/rare": "scrapegate_rate rare 1/1h;",
    "/user": "scrapegate_user $arg_user;",
    "/pool": "scrapegate_capacity pool 1;",
    "/queue": "scrapegate_concurrency queue;",
    "/late": "scrapegate_deadline 50ms;",
}
RUNNER_API = (
    "location /runner/ { scrapegate_admin token_file=admin.token runner_token_file=runner.token; }"
)


class Tour:
    """`answers` has them by name, and `routes` the method and path of each admin call."""

    def __init__(self, start_build, start_runner, backend, receiver, build, store):
        server = RUNNER_API + "".join(
            f"location {path} {{ scrapegate on; {inside} proxy_pass http://scrapers; }}"
            for path, inside in LOCATIONS.items()
        )
        server += f"location /down {{ scrapegate on; proxy_pass http://127.0.0.1:{free_port()}; }}"
        ungated = f"scrapegate_dataset ungated scrape=http://127.0.0.1:{backend.port}/scrape;"
        self.gate = start_build(build, store, http=HTTP, server=server, datasets=ungated)
        self.gate.expect("too large body", "Connection refused", "timed out")
        self.gate.expect("token was refused", "token does not open")
        self.start_runner = lambda **options: start_runner(self.gate, build, **options)
        self.backend, self.receiver = backend, receiver
        self.answers, self.routes = {}, []

        self._operate()
        self._refuse()
        self._contend()
        self._run_jobs()
        self._look()

    def _keep(self, name, answer, code=200):
        assert answer.code == code, (name, answer.body)
        self.answers[name] = answer
        return answer

    def _refused(self, code, answer):
        self._keep(code, answer, code)

    def _admin(self, method, path, body=None, code=200, headers=(), **parts):
        self.routes.append((method.lower(), path))
        answer = Admin(self.gate).call(method, path.format(id="shop", **parts), body, headers)
        return self._keep(f"{method} {path} {code}", answer, code)

    def _operate(self):
        admin, shop = self._admin, "/workspaces/{id}"
        admin("GET", "/plans")
        admin("POST", "/workspaces", {"id": "shop", "plan": "starter"}, 201)
        admin("PUT", shop, {"plan": "starter", "concurrency": 1, "billing_day": 9})
        admin("PATCH", shop, {"running_jobs": 3})
        admin("GET", shop)
        admin("GET", "/workspaces")

        fields = {"scopes": ["a"], "allow": ["127.0.0.1"], "rate": "999/1h"}
        admin("POST", shop + "/keys", {"id": "k", "expires": "2100-01-01", **fields}, 201)
        rotation = shop + "/keys/{key_id}/rotate", {"id": "k2", "grace": "1h"}
        self.key = admin("POST", *rotation, 201, key_id="k").json["key"]
        admin("GET", shop + "/keys")
        admin("DELETE", shop + "/keys/{key_id}", code=204, key_id="k")

        admin("PUT", shop + "/credits", {"used": 1, "added": 2})
        admin("POST", shop + "/credits", {"add": 5}, headers={"Idempotency-Key": "1"})
        admin("GET", shop + "/credits")
        admin("GET", shop + "/webhook_secret")
        admin("POST", shop + "/webhook_secret")

        admin("PUT", "/blocks/{address}", {"for": "1h"}, address="192.0.2.7")
        admin("GET", "/blocks")
        admin("DELETE", "/blocks/{address}", code=204, address="192.0.2.7")

        again = Admin(self.gate).post("/workspaces", {"id": "shop", "plan": "starter"})
        self._refused("STATE_CONFLICT", again)
        admin("POST", "/workspaces", {"id": "a", "plan": "none"}, "VALIDATION_FAILED")
        self._refused("DEFINED_IN_FILE", Admin(self.gate).delete("/workspaces/acme"))
        self._refused("NOT_FOUND", Admin(self.gate).get("/workspaces/nobody"))
        self._refused("METHOD_NOT_ALLOWED", Admin(self.gate).delete("/plans"))
        self._refused("TOKEN_INVALID", Admin(self.gate, "wrong").get("/plans"))
        runner = Admin(self.gate, TOKENS["runner"], "/runner")
        self._refused("TOKEN_INSUFFICIENT", runner.get("/plans"))

    def _refuse(self):
        gate, refused = self.gate, self._refused
        # Without a delay the mean time may be 0, and the sizing in the usage is then null.
        self._keep("a scrape", gate.get("/?delay=20", self.key))
        refused("CREDENTIALS_CONFLICT", gate.get(headers={"Authorization": f"Bearer {OTHER_KEY}"}))
        refused("INVALID_BODY", gate.post("{", "/rules"))
        refused("VALIDATION_FAILED", gate.post({"n": 3}, "/rules"))
        refused("API_KEY_MISSING", gate.get(key=None))
        refused("CREDITS_EXHAUSTED", gate.get("/dear"))
        refused("SCOPE_MISSING", gate.get("/scoped", self.key))
        refused("IP_NOT_ALLOWED", gate.get(key=self.key, source="127.0.0.2"))
        refused("ORIGIN_NOT_ALLOWED", gate.get(key=None, headers={"Sec-Fetch-Site": "cross-site"}))
        refused("WORKSPACE_REQUIRED", gate.get("/user?user=me", None))
        refused("REQUEST_TOO_LARGE", gate.post({"n": 1}, "/small"))
        refused("UPSTREAM_UNAVAILABLE", gate.get("/down"))
        refused("UPSTREAM_TIMEOUT", gate.get("/late?hold"))
        refused("JOB_NOT_FOUND", gate.get("/jobs/none"))
        suspended = Admin(gate).customer("idle", suspended=True)
        refused("WORKSPACE_SUSPENDED", gate.get(key=suspended))
        self.answers["a flat refusal"] = gate.get("/flat", None)

        self._keep("a cut answer", gate.post({"urls": ["a.test"]}, "/capped?size=9", key=self.key))
        paused = gate.post({"urls": ["a.test", "b.test"]}, "/capped", key=self.key)
        refused("TARGET_RESPONSE_TOO_LARGE", paused)

        for _ in range(2):
            refused("API_KEY_INVALID", gate.get(key=WRONG_KEY, source="127.0.0.3"))
        self._keep("a lockout", gate.get(source="127.0.0.3"), "RATE_LIMIT_EXCEEDED")
        gate.get("/rare", SECOND_KEY)
        refused("RATE_LIMIT_EXCEEDED", gate.get("/rare", SECOND_KEY, source="127.0.0.4"))
        wait_for(lambda: gate.get(source="127.0.0.4").status == 403, "the ban")
        refused("IP_BLOCKED", gate.get(source="127.0.0.4"))

    def _contend(self):
        gate, leases = self.gate, "/workspaces/{id}/leases"
        self.backend.wait_active(0)
        # It is held until the jobs have run, so that its leases are renewed.
        self.held = gate.send("/pool?hold")
        self.backend.wait_active(1)
        self._refused("CAPACITY_EXCEEDED", gate.get("/pool"))

        lease = self._admin("POST", leases, {"ttl": "1h"}, 201).json["id"]
        self._admin("PUT", leases + "/{lease}", {"ttl": "2h"}, lease=lease)
        self._admin("GET", leases)
        self._refused("CONCURRENCY_LIMIT_EXCEEDED", gate.get(key=self.key))
        waiting = gate.send("/queue", self.key)
        wait_for(lambda: metrics(gate)["queued_requests"] == 1, "the queue")
        self._admin("DELETE", leases + "/{lease}", code=204, lease=lease)
        self._keep("a queued scrape", waiting.answer())

    def _run_jobs(self):
        acme, keep, hook = Customer(self.gate), self._keep, self.receiver.url
        pages = "dataset_id=pages"
        self._refused("GATE_UNAVAILABLE", acme.post(f"trigger?{pages}", urls(1)))
        runner = self.start_runner(wrapper=["prlimit", "--fsize=20000"])
        limited = Customer(self.gate, Admin(self.gate).customer("few", running_jobs=0))
        self._refused("TOO_MANY_RUNNING_JOBS", limited.post(f"trigger?{pages}", urls(1)))

        crawl = keep("a backend's job", self.gate.post({}, "/start")).json["id"]
        self.backend.jobs[crawl] = {"status": "completed", "pages": 7}
        keep("its status", self.gate.get(f"/jobs/{crawl}"))

        self.receiver.status = 500
        job = keep("trigger", acme.post(f"trigger?{pages}&endpoint={hook}", urls(3)))
        job = job.json["snapshot_id"]
        [delivery] = acme.finish(job)["delivery_ids"]
        wait_for(lambda: acme.get(f"delivery/{delivery}").json["errors"], "a failed attempt")
        self.receiver.status = 200
        for path in (
            "progress/{}",
            "snapshot/{}",
            "snapshot/{}/parts?batch_size=1000",
            "snapshots",
        ):
            keep(path, acme.get(path.format(job)))
        keep("scrape", acme.post(f"scrape?{pages}", urls(1)))
        webhook = {"deliver": {"type": "webhook", "endpoint": hook}}
        again = keep("deliver", acme.post(f"deliver/{job}", webhook)).json["delivery_id"]
        keep("the webhook secret", acme.get("webhook_secret"))
        keep("a new webhook secret", acme.post("webhook_secret"))

        large = [{"url": f"https://a.test/{'x' * 30000}"}]
        self._disk_full(acme.trigger(large, pages))
        self._stopped("DATASET_INVALID", acme.trigger(urls(1), "dataset_id=ungated"))
        assert [acme.delivered(one)["status"] for one in (delivery, again)] == ["done", "done"]
        keep("delivery", acme.get(f"delivery/{delivery}"))

        self.backend.permits = 2
        job = acme.trigger(urls(20), pages)
        wait_for(lambda: acme.progress(job)["done"] == 2, "the first records")
        runner.kill()
        keep("a running snapshot", acme.get(f"snapshot/{job}"), 202)
        keep("cancel", acme.post(f"snapshot/{job}/cancel"))
        self.start_runner()
        self._stopped("CANCELLED", job)
        self.backend.permits = math.inf
        self.backend.release()
        assert self.held.answer().status == 200

    def _stopped(self, code, job):
        assert Customer(self.gate).finish(job)["stopped"]["code"] == code
        self._keep(code, Customer(self.gate).get(f"progress/{job}"))

    def _disk_full(self, job):
        """A released runner stops the job. A later one lets it wait, with the same code."""
        acme = Customer(self.gate)
        reason = wait_for(lambda: (p := acme.progress(job))["stopped"] or p.get("waiting"))
        assert reason["code"] == "DISK_FULL"
        acme.post(f"snapshot/{job}/cancel")
        self._keep("DISK_FULL", acme.get(f"progress/{acme.finish(job)['snapshot_id']}"))

    def _look(self):
        def usage(workspace):
            return Admin(self.gate).get(f"/workspaces/{workspace}/usage").json

        wait_for(lambda: usage("shop")["requests"]["scraped"] == 3, "the usage")
        wait_for(lambda: usage("acme")["jobs"]["running"] == 0, "the backend's job")
        self._admin("GET", "/health")
        self._admin("GET", "/workspaces/{id}/usage")
        self._keep("usage", self.gate.get("/scrapegate/usage", self.key))
        self._admin("DELETE", "/workspaces/{id}/pauses/{host}", code=204, host="a.test")
        self._admin("DELETE", "/workspaces/{id}", code=204)
