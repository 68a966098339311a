"""Customers who use jobs as the manual says, and remember every id that they were given."""

import functools
import http.client
import itertools
import json
import random
import threading
import time

from chaos.billing import explained_cost, history_sums
from chaos.outside import line_of
from chaos.promise import PRICE, Job, Workspace
from harness.gate import SECRET
from harness.jobs import BASE

MIB = 1 << 20

# No fault lasts for half of this.
PATIENCE = 90


def key_of(name):
    return f"sk_{SECRET}_{name}"


def eventually(condition, within=PATIENCE):
    """Whether it holds within that time."""
    deadline = time.monotonic() + within
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return result


class Customer(threading.Thread):
    """A workspace with its `plan`. A subclass has `act()`, which is called again and again."""

    plan = {"concurrency": 8}
    pause = 0.1

    # Whether the jobs that have stopped early are run to their end at last.
    resumes = True

    def __init__(self, name, site, seed):
        super().__init__(name=name, daemon=True)
        self.site, self.random = site, random.Random(f"{seed} {name}")
        self.jobs, self.running, self.stopped, self.complaints = [], [], [], []
        self.leaving, self._numbers = threading.Event(), itertools.count()

    def run(self):
        try:
            while not self.leaving.wait(self.pause):
                self.act()
        except Exception as error:
            self.complaints.append(f"a customer gave up: {self.name}: {error!r}")

    def leave(self):
        self.leaving.set()
        self.join()

    def ask(self, method, path, body=None, headers=()):
        """The status and the JSON of the first answer that is whole, and no 5xx or 429."""
        path = path if path.startswith("/") else f"{BASE}/{path}"
        headers = {
            "X-Api-Key": key_of(self.name),
            "Content-Type": "application/json",
            **dict(headers),
        }
        deadline, last = time.monotonic() + PATIENCE, None
        while time.monotonic() < deadline:
            client = http.client.HTTPConnection("127.0.0.1", self.site.gate.port, timeout=PATIENCE)
            try:
                client.request(method, path, body and json.dumps(body).encode(), headers)
                answer = client.getresponse()
                last = answer.status, answer.read()
                if answer.status < 500 and answer.status != 429:
                    return answer.status, json.loads(last[1])
            except (OSError, http.client.HTTPException) as error:
                last = error
            finally:
                client.close()
            time.sleep(0.1)
        raise AssertionError(f"{method} {path} still gets {last}")

    def url(self, kind="json", delay=0, size=200, host="example.com"):
        return f"https://{host}/{kind}/{delay}/{size}/{self.name}/{next(self._numbers)}"

    def _stream(self, streamed):
        query = f"endpoint={self.site.receiver.url}/hook&stream_max_lines=10&include_errors=true"
        return query if streamed else ""

    def trigger(self, urls, streamed=False, query="", fields=(), refusals=()):
        """Returns the job, or None for one of the `refusals`."""
        inputs = [{"url": url, **dict(fields)} for url in urls]
        once = {"Idempotency-Key": str(next(self._numbers))}
        status, shown = self.ask("POST", f"trigger?{query or self._stream(streamed)}", inputs, once)
        if status in refusals:
            return None
        assert status == 200, f"trigger gets {shown}"
        job = Job(shown["snapshot_id"], urls, streamed)
        self.jobs.append(job)
        self.running.append(job)
        return job

    def cancel(self, job):
        job.may_stop = True
        self.ask("POST", f"snapshot/{job.id}/cancel")

    def resume(self, job):
        """A 409 is fine: the first of two attempts has got through, or nothing is pending."""
        status, shown = self.ask("POST", f"snapshot/{job.id}/resume?{self._stream(job.streamed)}")
        if status not in (200, 409):
            self.complaints.append(f"a job cannot be resumed: {self.name}: {job.id} gets {shown}")
        self.running.append(job)

    def look(self, job):
        status, shown = self.ask("GET", f"progress/{job.id}")
        job.progress = shown if status == 200 else None
        return job.progress

    def watch(self):
        """Moves the jobs that have ended out of `running`. Returns whether none is left."""
        for job in list(self.running):
            if self.look(job) is None:
                self.complaints.append(f"a job was not found: {self.name}: {job.id}")
                self.running.remove(job)
            elif job.ended:
                self.running.remove(job)
                self.stopped += [job] * (job.progress["status"] == "failed")
        return not self.running

    def is_idle(self):
        """Whether every job has ended, with its event and its streamed webhooks."""
        for job in self.jobs:
            if self.look(job) and not job.ended:
                return False
            for delivery in job.progress["delivery_ids"] if job.progress and job.streamed else ():
                if self.ask("GET", f"delivery/{delivery}")[1].get("status") == "pending":
                    return False
        return self.site.writes_lost or not self.unannounced()

    def resume_all(self):
        for job in self.jobs if self.resumes else ():
            job.may_stop = False
            if job.ended and job.progress["status"] == "failed":
                self.resume(job)
                job.may_stop = not job.pending

    def _list(self):
        listed, cursor = [], ""
        while cursor is not None:
            page = self.ask("GET", "snapshots?limit=1000" + (cursor and f"&cursor={cursor}"))[1]
            listed += [job["snapshot_id"] for job in page["snapshots"]]
            cursor = page["next"]
        return listed

    def _found(self, path):
        status, shown = self.ask("GET", path)
        return shown if status == 200 else []

    def wait_for_reservations(self):
        """One that has lost its worker or its release lasts for the lease TTL."""
        eventually(lambda: not self.site.credits(self.name)[1], 15)

    def unannounced(self):
        """The jobs whose end the operator has not been told of."""
        if self.site.released:
            return []
        events = self.site.events.events(self.name, "job.finished")
        return sorted(set(self.job_ids()) - {event["data"]["job"] for event in events})

    def evidence(self):
        self.wait_for_reservations()
        listed = self._list()
        for job in self.jobs:
            if self.look(job) and job.ended:
                records = self._found(f"snapshot/{job.id}?include_errors=true")
                pending = self._found(f"snapshot/{job.id}/inputs?state=pending")
                job.lines = [line_of(record) for record in records]
                job.pending = [one["url"] for one in pending]
                job.webhooks = list(self.site.receiver.webhooks[job.id])
        charged, reserved = self.site.credits(self.name)
        answers, writes_lost = self.site.scraper.answers, self.site.writes_lost
        found = Workspace(self.name, self.jobs, listed, charged, reserved, answers, writes_lost)
        if not self.site.released:
            found.history = history_sums(self.site.gate, self.name)
            found.unannounced = self.unannounced()
            if own := self.ask("GET", "/scrapegate/usage")[1].get("key_credits"):
                found.key_charged = own["used"]
            found.explained = {
                job: explained_cost(self.site.gate, self.name, job) for job in self.job_ids()
            }
        return found

    def job_ids(self):
        return [job.id for job in self.jobs]


class Crawler(Customer):
    """Starts jobs that the backend runs."""

    pause = 0.5

    def __init__(self, *args):
        super().__init__(*args)
        self.crawls = []

    def act(self):
        status, shown = self.ask("POST", "/crawl", {"url": self.url("crawl")})
        assert status == 200, f"a crawl gets {shown}"
        self.crawls.append(shown["id"])

    def job_ids(self):
        return self.crawls

    def wait_for_reservations(self):
        """A job whose start or task was lost keeps its reservation until its timeout."""
        eventually(lambda: not self.site.credits(self.name)[1], 45)

    def evidence(self):
        found = super().evidence()
        found.reserved = 0
        found.crawls_known, found.crawls_begun = len(self.crawls), self.site.scraper.crawls
        return found


class Busy(Customer):
    """Keeps a few jobs running, and cancels and resumes some. A few of its inputs always fail."""

    KINDS = {"json": 60, "html": 36, "missing": 2, "empty": 2}

    def inputs(self):
        count = self.random.choice([1, 1, 3, 12, 40, 100])
        kinds = self.random.choices(list(self.KINDS), list(self.KINDS.values()), k=count)
        return [self.url(kind, self.random.randrange(150)) for kind in kinds]

    def act(self):
        self.watch()
        choice = self.random.random()
        if choice < 0.1 and self.running:
            self.cancel(self.random.choice(self.running))
        elif choice < 0.2 and self.stopped:
            self.resume(self.stopped.pop(self.random.randrange(len(self.stopped))))
        elif len(self.running) < 4:
            self.trigger(self.inputs(), streamed=self.random.random() < 0.4)


class Heavy(Busy):
    """Its pages have 1 to 9 MiB, and 400 MiB in all."""

    plan = {"concurrency": 20}
    left = 400

    def inputs(self):
        sizes = self.random.choices([1, 2, 2, 9], k=12)
        self.left -= sum(sizes)
        return [
            self.url(self.random.choice(["json", "html", "html"]), 500, mib * MIB) for mib in sizes
        ]

    def act(self):
        if self.left > 0 and self.watch():
            self.trigger(self.inputs(), streamed=self.random.random() < 0.3)
            self.leaving.wait(3)


class Poor(Busy):
    """Runs out of credits, which it gets only for the last resumes."""

    plan = {"concurrency": 8, "monthly_credits": 100 * PRICE}

    def act(self):
        if len(self.jobs) < 3:
            urls = [self.url(delay=self.random.randrange(1000)) for _ in range(60)]
            if job := self.trigger(urls, streamed=not self.jobs, refusals=[402]):
                job.may_stop = True


class Sorted(Busy):
    """Its lists begin with slow sites, which block a few inputs and throttle a few once."""

    KINDS = {"json": 190, "blocked": 5, "empty": 4, "throttled": 1}

    def inputs(self):
        hosts = [f"w{n}.paced.test" for n in range(30)] + ["narrow.test"] * 30
        hosts += ["example.com"] * 60
        kinds = self.random.choices(list(self.KINDS), list(self.KINDS.values()), k=len(hosts))
        return [
            self.url(kind, self.random.randrange(100), host=host)
            for kind, host in zip(kinds, hosts, strict=True)
        ]


class Stuck(Customer):
    """Its lists begin with a site that takes hours. It cancels each once the others are done."""

    STUCK, OTHERS = 600, 150

    def act(self):
        if self.watch():
            urls = [self.url(host="stuck.test") for _ in range(self.STUCK)]
            self.trigger(urls + [self.url(delay=300) for _ in range(self.OTHERS)], streamed=True)
        elif self._is_past_the_others(self.running[0]):
            self.cancel(self.running[0])

    def _is_past_the_others(self, job):
        return self.look(job) and job.progress["done"] >= self.OTHERS

    def leave(self):
        super().leave()
        for job in self.running:
            if not eventually(functools.partial(self._is_past_the_others, job)):
                self.complaints.append(f"a slow site holds up others: {job.progress}")
            self.cancel(job)


class Unlucky(Customer):
    """Has one input that the scraper always answers with 500, alone and among others."""

    def act(self):
        if not self.jobs:
            self.trigger([self.url("broken")])
            self.trigger([self.url("broken"), *(self.url(delay=100) for _ in range(30))])


class Quiet(Customer):
    """Has one small job at a time, and waits for its webhook."""

    served = 0

    def act(self):
        if self.watch() and (not self.jobs or self.site.receiver.webhooks[self.jobs[-1].id]):
            self.served = len(self.jobs)
            self.trigger([self.url(delay=20) for _ in range(3)], streamed=True)


class Steady(Customer):
    """Has one batch at a time, which could use all of its slots."""

    def act(self):
        if self.watch():
            self.trigger([self.url(delay=500) for _ in range(40)])


class Neighbour(Customer):
    """Makes trouble that lasts until it leaves, and then cancels its jobs."""

    resumes = False

    def act(self):
        if not self.jobs:
            self.crowd()
            self.site.crowding.add(self.name)

    def leave(self):
        super().leave()
        for job in self.jobs:
            self.cancel(job)


class Greedy(Neighbour):
    """Has more slots than the runners have places, and hours of work in many batches."""

    plan = {"concurrency": 500}

    def crowd(self):
        for _ in range(60):
            self.trigger([self.url(delay=1500) for _ in range(500)])


class Deaf(Neighbour):
    """Its webhooks hang."""

    def crowd(self):
        for n in range(5):
            self.trigger([self.url()], query=f"endpoint={self.site.receiver.url}/hang/{n}")


class Hoarder(Neighbour):
    """Submits large inputs that a rule refuses, and that so cost nothing, up to its quota."""

    plan = {"concurrency": 8, "storage_bytes": 30 * MIB}

    def crowd(self):
        for _ in range(20):
            urls = [self.url("refused") for _ in range(10)]
            if not self.trigger(urls, fields={"script": "x" * 500000}, refusals=[413]):
                return
        self.complaints.append(f"a quota did not hold: {self.name} has stored 100 MB")
