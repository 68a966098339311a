"""The quota, a workspace's share of the disk, and a full disk."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.admin import Admin, tool
from harness.disk import MIB, Disk
from harness.gate import OTHER_KEY, PROTOCOLS
from harness.jobs import BASE, Customer, urls
from harness.system import wait_for
from harness.work import Worker, key

REFUSING = {"location": "scrapegate_cost 1; scrapegate_check_only . url;"}


def padded(size, count=1):
    """A body whose inputs take that many bytes in the spool, and which is one byte longer."""
    line = b'{"url":"https://example.com/","pad":"%s"}'
    return b"[" + b",".join([line % (b"x" * (size // count - len(line) + 1))] * count) + b"]"


def table(rows):
    """CSV whose long headings make each row 20 times as large in the spool."""
    heading = ",".join(["url", *(f"{n:064}" for n in range(50))])
    return "\n".join([heading, *["https://example.com/" + ",1" * 50] * rows])


def used(customer, workspace="acme"):
    return Admin(customer.gate).get(f"/workspaces/{workspace}/usage").json["storage"]["used"]


def on_disk(spool):
    files = [*spool.glob("v1/*/inputs"), *spool.glob("v1/*/results.*")]
    return sum(file.stat().st_size for file in files)


@pytest.fixture
def start_idle(start_jobs):
    """Gives a customer, and a worker that does nothing but count as a runner."""

    def start(*args, **options):
        acme = start_jobs(*args, runner=False, **options)
        worker, stopped = Worker(acme.gate), threading.Event()

        def stay_alive():
            while not stopped.wait(0.2):
                worker.claim(0)

        thread = threading.Thread(target=stay_alive)
        thread.start()
        stops.append(lambda: (stopped.set(), thread.join()))
        return acme, worker

    stops = []
    yield start
    for stop in stops:
        stop()


@pytest.fixture
def disk(running, directories):
    return running(Disk(next(directories), 8 * MIB))


def test_a_trigger_past_the_quota_is_refused_until_there_is_room(start_idle):
    acme, _ = start_idle({"storage_bytes": 3001})
    first, _ = acme.trigger(padded(2000)), acme.trigger(padded(1000))
    usage = Admin(acme.gate).get("/workspaces/acme/usage").json
    assert usage["storage"] == {"limit": 3001, "used": on_disk(acme.gate.directory / "spool")}

    for options in [{"chunked": True}, *({"protocol": one} for one in ("1.1", "2"))]:
        refused = acme.post("trigger", padded(100), **options)
        assert (refused.status, refused.code) == (413, "STORAGE_EXCEEDED")
        assert "holds 3000 of its 3001 bytes" in refused.json["error"]["message"]
    assert acme.post("scrape", padded(100)).code == "STORAGE_EXCEEDED"
    assert Customer(acme.gate, OTHER_KEY).post("trigger", padded(3000)).status == 200

    acme.delete(first)
    assert acme.post("trigger", padded(2001)).status == 413
    assert acme.post("trigger", padded(2000)).status == 200


@pytest.mark.parametrize("expect", [{}, {"Expect": "100-continue"}], ids=["plain", "expect"])
def test_a_large_upload_is_refused_before_it_is_sent(start_idle, expect):
    acme, _ = start_idle({"storage_bytes": MIB})
    headers = {"Content-Length": 10**9, "Idempotency-Key": "unused", **expect}
    client = acme.gate.send(f"{BASE}/trigger", headers=headers, method="POST")
    assert client.answer().code == "STORAGE_EXCEEDED"
    assert list(acme.gate.directory.glob("spool/v1/*")) == []


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_connection_serves_on_after_a_refused_upload(start_idle, protocol):
    acme, _ = start_idle({"storage_bytes": 1000})
    client = acme.gate.send(f"{BASE}/trigger", body=padded(30000), protocol=protocol)
    assert client.answer().status == 413
    client.send("POST", f"{BASE}/trigger", [("X-Api-Key", acme.key)], padded(500))
    assert client.answer().status == 200


def test_uploads_at_once_do_not_get_round_the_quota(start_idle):
    """Each has passed the check of its length before any is stored."""
    acme, _ = start_idle({"storage_bytes": 350_000})
    body = padded(100_000)
    headers = {"Content-Length": len(body), "Expect": "100-continue"}
    clients = [acme.gate.send(f"{BASE}/trigger", headers=headers, method="POST") for _ in range(12)]
    assert [client.head().status for client in clients] == [100] * 12

    for client in clients:
        client.sock.sendall(body)
    assert sorted(client.answer().status for client in clients) == [200] * 3 + [413] * 9
    assert used(acme) == on_disk(acme.gate.directory / "spool") == 300_000


def test_a_table_counts_with_the_inputs_that_it_becomes(start_idle):
    acme, _ = start_idle({"storage_bytes": 3 * MIB})

    def post(rows):
        return acme.post("trigger", table(rows), headers={"Content-Type": "text/csv"})

    assert post(5000).code == "STORAGE_EXCEEDED"
    assert on_disk(acme.gate.directory / "spool") <= 3 * MIB
    wait_for(lambda: used(acme) == 0, "the end of the reservation")
    job = post(800).json["snapshot_id"]
    assert (
        used(acme) == (acme.gate.directory / "spool/v1" / job / "inputs").stat().st_size > 2 * MIB
    )


def test_a_report_past_the_quota_is_told_to_wait(start_idle):
    acme, worker = start_idle({"storage_bytes": 1000})
    jobs = [acme.trigger(padded(200)) for _ in range(2)]
    tasks = {task["id"]: task for task in worker.claim()}
    first, second = (tasks[job] for job in jobs)

    assert "waiting" not in worker.report(first, {"segments": [[1, 500], [2, 100]]})
    assert worker.report(second, {"segments": [[1, 1]]})["waiting"]["code"] == "STORAGE_EXCEEDED"
    worker.report(first, {"segments": [[1, 500], [2, 400]]}, end="ready")
    assert used(acme) == 900 + 201
    acme.delete(jobs[0])
    assert "waiting" not in worker.report(second, {"segments": [[1, 1]]})


def test_storage_is_what_the_files_hold_and_ends_with_them(start_jobs):
    acme = start_jobs(options="retention=2s")
    acme.run(urls(20))
    spool = acme.gate.directory / "spool"
    wait_for(lambda: used(acme) == on_disk(spool) > 0, "the removal of the inputs")
    wait_for(lambda: on_disk(spool) == 0, "the job's expiry")
    assert used(acme) == 0


def test_a_recount_reads_a_few_jobs_at_a_time_and_misses_no_change(start_idle, redis):
    """The jobs are put there as by a gate that does not count, or by a restore."""
    acme, worker = start_idle()
    first, last = "s_ffffffff" + "0" * 24, "s_ffffffff" + f"{999:024}"
    model = json.loads(redis.client.hget(key("tasks"), acme.trigger(padded(100))))
    del model["counted"], model["entry"]
    model |= {"status": "ready", "finished": model["created"], "state": '{"segments":[[1,7]]}'}
    ids = [f"s_ffffffff{n:024}" for n in range(1000)]

    with redis.client.pipeline() as writes:
        writes.hset(key("tasks"), mapping={id: json.dumps(model | {"id": id}) for id in ids})
        writes.zadd(key("index"), {f"acme batch {id}": 0 for id in ids})
        writes.zadd(key("due"), dict.fromkeys(ids, 10**13))
        writes.hdel(key("storage"), "acme").execute()

    assert 100 < used(acme) < 7100
    assert acme.delete(first).status == acme.delete(last).status == 200
    wait_for(lambda: worker.claim(0) or not redis.client.exists(key("recounts")), "the recount")
    assert used(acme) == 100 + 998 * 7


def test_small_jobs_are_bounded_by_their_number(start_idle):
    acme, _ = start_idle({"storage_bytes": 70 * 32768})
    for _ in range(70):
        acme.trigger(urls(1))

    refused = acme.post("trigger", urls(1))
    assert (refused.status, "keeps 70 jobs" in refused.json["error"]["message"]) == (413, True)


def test_small_jobs_leave_room_for_others(disk, start_idle):
    acme, _ = start_idle(spool=disk.path)
    codes = [acme.post("trigger", urls(1)).code for _ in range(220)]
    assert set(codes) == {200, "STORAGE_EXCEEDED"}
    Customer(acme.gate, OTHER_KEY).trigger(padded(MIB))


def test_deliveries_count_but_the_first_few_need_no_room(start_jobs):
    acme = start_jobs({"storage_bytes": 5000})
    job = acme.run(urls(1))
    before, hook = used(acme), {"deliver": {"type": "webhook", "endpoint": "http://127.0.0.1:1/"}}

    assert [acme.post(f"deliver/{job}", hook).status for _ in range(5)] == [200] * 4 + [413]
    assert used(acme) == before + 4096
    acme.delete(job)
    assert used(acme) == 0


def test_a_deletion_frees_the_disk_although_a_download_has_the_file_open(start_jobs):
    acme = start_jobs()
    job = acme.run(urls(10))
    [results] = acme.gate.directory.glob("spool/v1/*/results.*")

    with results.open("rb") as download:
        acme.delete(job)
        assert download.read() == b""


def test_the_tool_sets_exports_and_imports_the_quota(admin):
    gate = admin.gate
    tool(gate, "workspace create shop --plan starter --storage-bytes 5000000000")
    assert tool(gate, "usage shop --json")["storage"] == {"limit": 5 * 10**9, "used": 0}
    (gate.directory / "backup.json").write_text(tool(gate, "export"))

    tool(gate, "workspace set shop --unset storage-bytes")
    assert admin.get("/workspaces/shop").json["limits"]["storage_bytes"] is None
    tool(gate, "import backup.json --overwrite")
    assert admin.get("/workspaces/shop").json["limits"]["storage_bytes"] == 5 * 10**9
    for wrong in (-1, 10**15 + 1, "1g"):
        assert admin.patch("/workspaces/shop", {"storage_bytes": wrong}).code == "VALIDATION_FAILED"


def test_without_a_quota_a_workspace_gets_half_of_the_room(disk, start_idle):
    acme, worker = start_idle(spool=disk.path)
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda _: acme.post("trigger", padded(MIB // 2)), range(16)))
    assert {answer.status for answer in answers} == {200, 413}
    while (answer := acme.post("trigger", padded(MIB // 2))).status == 200:
        pass
    assert "share of the disk" in answer.json["error"]["message"]
    assert used(acme) == 7 * MIB // 2

    task = worker.claim()[0]
    Customer(acme.gate, OTHER_KEY).trigger(padded(2 * MIB, 4))
    waiting = wait_for(lambda: worker.report(task).get("waiting"), "the measurement")
    assert waiting["code"] == "STORAGE_EXCEEDED"


@pytest.fixture
def post_during_upload(disk, start_idle, start_jobs, relay):
    """One gate stores `size` bytes while another's `operation` for a body is on its way to Redis.

    Gives the first gate's customer, and the other's answer.
    """

    def post(size, operation, body, kind, plan=None):
        near, _ = start_idle(plan, spool=disk.path)
        far = start_jobs(plan, {"redis": f"{relay.url} timeout=30s"}, runner=False, spool=disk.path)

        with ThreadPoolExecutor(1) as pool:
            relay.hold = f"\r\n{operation}\r\n".encode()
            late = pool.submit(far.post, "trigger", body, headers={"Content-Type": kind})
            wait_for(lambda: relay.has_held, "the question")
            near.trigger(padded(size, 8))
            relay.hold = None

        return near, late.result()

    return post


@pytest.mark.parametrize(
    ("operation", "body", "kind"),
    [("open", padded(200_000), "application/json"), ("reserve", table(60), "text/csv")],
    ids=["list", "table"],
)
def test_the_share_counts_what_was_stored_since_the_disk_was_measured(
    post_during_upload, operation, body, kind
):
    nearly_all = 4 * MIB - 128 * 1024
    near, late = post_during_upload(nearly_all, operation, body, kind)

    assert (late.status, late.code) == (413, "STORAGE_EXCEEDED")
    wait_for(lambda: used(near) == nearly_all, "the end of the reservation")


def test_a_quota_takes_the_place_of_the_share(disk, start_idle):
    acme, _ = start_idle({"storage_bytes": 100 * MIB}, spool=disk.path)
    acme.gate.expect("has no room")
    acme.trigger(padded(6 * MIB, 8))
    assert acme.post("trigger", padded(3 * MIB, 4)).status == 503


def test_what_was_stored_during_an_upload_does_not_make_the_disk_seem_full(post_during_upload):
    quota = {"storage_bytes": 100 * MIB}
    _, late = post_during_upload(5 * MIB, "open", table(60), "text/csv", quota)

    assert late.status == 200


def test_a_workspace_with_one_credit_cannot_fill_the_disk(disk, start_jobs):
    """A rule refuses its inputs, so they cost nothing, and each is stored again as an error."""
    greedy = start_jobs({"monthly_credits": 1}, REFUSING, spool=disk.path)
    Admin(greedy.gate).post("/workspaces/other/credits", {"add": 100})
    for _ in range(20):
        if (answer := greedy.post("trigger", padded(MIB // 2, 2))).status != 200:
            break
        job = answer.json["snapshot_id"]
        wait_for(lambda id=job: (p := greedy.progress(id))["finished"] or p["waiting"], "its end")
    assert answer.code == "STORAGE_EXCEEDED"

    paying = Customer(greedy.gate, OTHER_KEY)
    assert paying.progress(paying.run(urls(100)))["records"] == 100


def test_a_full_disk_refuses_a_trigger_and_lets_a_job_be_deleted(disk, start_idle):
    """nginx could not even keep the body, which is on the same disk."""
    acme, worker = start_idle(spool=disk.path, inside=f"client_body_temp_path {disk.path}/body;")
    acme.gate.expect("has no room")
    job = acme.trigger(padded(MIB, 2))
    (task,) = worker.claim()
    disk.fill()

    refused = acme.post("trigger", urls(1))
    assert (refused.status, refused.code) == (503, "GATE_UNAVAILABLE")
    assert "no room" in refused.json["error"]["message"]
    assert wait_for(lambda: worker.report(task).get("waiting"))["code"] == "DISK_FULL"

    assert acme.delete(job).status == 200
    assert acme.post("trigger", urls(1)).status == 200


def test_a_repeat_gets_its_id_although_its_job_has_taken_the_room(start_idle):
    acme, _ = start_idle({"storage_bytes": 150_000})

    def post(name):
        return acme.post("trigger", padded(100_000), headers={"Idempotency-Key": name})

    with ThreadPoolExecutor(4) as pool:
        answers = [*pool.map(post, ["same"] * 4), post("same")]
    assert len({answer.json["snapshot_id"] for answer in answers}) == 1
    assert (post("other").code, used(acme)) == ("STORAGE_EXCEEDED", 100_000)


def test_a_retry_needs_room_for_its_inputs(start_jobs):
    acme = start_jobs({"storage_bytes": 2_500_000}, REFUSING)
    job = acme.run(padded(700_000, 10))
    for _ in range(2):
        again = acme.post(f"snapshot/{job}/retry").json["snapshot_id"]
        wait_for(lambda id=again: (p := acme.progress(id))["finished"] or p["waiting"], "its end")
    assert acme.post(f"snapshot/{job}/retry").code == "STORAGE_EXCEEDED"


def test_the_sum_is_right_after_redis_has_lost_its_data(start_idle, redis):
    acme, worker = start_idle()
    kept, deleted = acme.trigger(padded(1000)), acme.trigger(padded(500))
    acme.delete(deleted)
    redis.client.flushall()

    cursor = ""
    while cursor is not None:
        cursor = worker.admin.post("/work/recover", {"cursor": cursor}).json["next"]
    assert [one["snapshot_id"] for one in acme.get("snapshots").json["snapshots"]] == [kept]
    assert (acme.get(f"progress/{deleted}").code, used(acme)) == ("JOB_NOT_FOUND", 1000)


def test_a_job_past_the_quota_waits_and_goes_on_after_a_deletion(start_jobs, scraper, redis):
    scraper.answer = lambda seen: {"text": "x" * int(seen.json.get("size", 1000))}
    acme = start_jobs({"storage_bytes": 100_000, "concurrency": 1})
    large = acme.run([urls(1)[0] | {"size": 95_000}])
    scraper.delay = 0.2
    job = acme.trigger(urls(60))

    waiting = wait_for(lambda: acme.progress(job)["waiting"], "the job to wait")
    assert waiting["code"] == "STORAGE_EXCEEDED"
    scraper.delay = 0
    acme.delete(large)
    assert acme.finish(job)["records"] == 60
    assert (len(scraper.seen), redis.credits()) == (61, (61, 0))
