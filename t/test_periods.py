"""Redis's clock decides the billing period, and no change of plan costs a top-up."""

import ctypes
import json
from datetime import UTC, datetime

import pytest

from harness.admin import OPERATING, Admin, tool
from harness.clock import Clock, shared_library
from harness.jobs import Runner
from harness.system import ROOT, wait_for

EXHAUSTED = "CREDITS_EXHAUSTED"
STORED = "sg:{new}:v1:credits"
CREDITS = "/workspaces/new/credits"
JOB = """location = /start {
    scrapegate on;
    scrapegate_job_start id=id "status=/jobs/{id}" done=status:completed slots=1;
    proxy_pass http://scrapers;
}"""


@pytest.fixture
def redis_clock(directories):
    clock = Clock(next(directories))
    clock.set("2031-01-27")
    return clock


@pytest.fixture
def node_clock(directories):
    return Clock(next(directories))


@pytest.fixture
def redis(start_redis, redis_clock):
    with redis_clock.given():
        return start_redis()


class Account:
    """The workspace "new", on a plan of 100 credits."""

    def __init__(self, gate, redis, clock, **fields):
        self.gate, self.redis, self.clock, self.admin = gate, redis, clock, Admin(gate)
        self.key = self.admin.customer(**{"monthly_credits": 100, **fields})

    def spend(self, credits):
        return self.gate.get(f"/?c={credits}", self.key)

    def change(self, **fields):
        assert self.admin.patch("/workspaces/new", fields).status == 200

    def add(self, credits):
        assert self.admin.post(CREDITS, {"add": credits}).status == 200

    def shown(self):
        credits = self.admin.get(CREDITS).json
        taken = credits["used"] + credits["reserved"]
        assert credits["remaining"] == max(credits["limit"] - taken, 0)
        return credits

    def left(self):
        return self.shown()["remaining"]

    def period(self):
        """What is left, and the days on which the period starts and ends."""
        credits = self.shown()
        return credits["remaining"], credits["period_start"][:10], credits["resets_at"][:10]

    def travel(self, moment):
        """Moves Redis's clock. The gate reads it anew, and renews its leases, as it reconnects."""
        self.gate.expect("needs reconnecting", "LATE the call")
        self.clock.set(moment)
        self.redis.client.client_kill_filter(_type="normal")
        wait_for(lambda: self.admin.get(CREDITS).status == 200, "Redis")


@pytest.fixture
def open_account(start_operated, redis, redis_clock, node_clock):
    def start(server="", url=redis.url, **fields):
        with node_clock.given():
            gate = start_operated(
                workers=1,
                redis=f"{url} timeout=10s",
                http="scrapegate_cost $arg_c;",
                server=OPERATING + server,
            )
        return Account(gate, redis, redis_clock, **fields)

    return start


@pytest.fixture
def account(open_account):
    return open_account()


def resets_at(answer):
    assert answer.code == EXHAUSTED
    return answer.json["error"]["details"]["resets_at"]


def seconds(day):
    return int(datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp())


def test_the_calendars_of_lua_and_c_agree(redis, tmp_path):
    class Period(ctypes.Structure):
        _fields_ = [("start", ctypes.c_int64), ("end", ctypes.c_int64)]

    sources = (f"src/core/base/sg_{name}.c" for name in ("calendar", "str", "assert"))
    in_c = ctypes.CDLL(shared_library(tmp_path / "calendar.so", *sources)).sg_billing_period
    in_c.argtypes, in_c.restype = (ctypes.c_int64, ctypes.c_int), Period
    in_lua = (
        (ROOT / "src/store/limits/calendar.lua").read_text()
        + """
        local found = {}
        for i = 2, #ARGV do found[i - 1] = { billing_month(ARGV[i] + 0, ARGV[1] + 0) } end
        return cjson.encode(found)"""
    )
    years = (1969, 2000, 2027, 2028, 2100, 2400)
    midnights = [seconds(f"{year}-01-01") + n * 86400 for year in years for n in range(366)]
    moments = midnights + [midnight - 1 for midnight in midnights]

    for day in (1, 2, 15, 28, 29, 30, 31):
        periods = [in_c(moment, day) for moment in moments]
        found = json.loads(redis.client.eval(in_lua, 0, day, *moments))
        assert found == [[period.start, period.end] for period in periods]


def test_a_nodes_clock_changes_no_balance_and_no_date(open_account, node_clock, running):
    account = open_account(JOB)
    running(Runner(account.gate))
    wait_for(lambda: account.admin.get("/health").json["runner"], "the runner")
    account.spend(100)

    for moment in ("2031-03-03", "2030-12-23", "2041-01-01"):
        node_clock.set(moment)
        usage = account.gate.get("/scrapegate/usage", account.key)

        assert usage.headers["date"].split()[3] == moment[:4]
        assert resets_at(account.spend(1)) == "2031-02-01T00:00:00Z"
        assert resets_at(account.gate.post({}, "/start", key=account.key)) == "2031-02-01T00:00:00Z"
        assert account.period() == (0, "2031-01-01", "2031-02-01")
        assert usage.json["credits"] == account.shown()


def test_a_node_alone_keeps_to_rediss_clock(open_account, node_clock, relay, redis):
    account = open_account(url=relay.url)
    account.gate.expect("scrapegate: .*Redis")
    account.spend(90)
    relay.stop()
    wait_for(lambda: "is unavailable" in account.gate.log())

    node_clock.set("2031-03-03")
    assert account.spend(10).status == 200
    assert resets_at(account.spend(1)) == "2031-02-01T00:00:00Z"

    relay.start()
    wait_for(lambda: redis.credits("new") == (100, 0), "the charge")


def test_periods_follow_the_calendar(open_account):
    account = open_account(billing_day=31)

    for moment, left, starts, ends in [
        ("2031-01-30 23:00", 100, "2030-12-31", "2031-01-31"),
        ("2031-01-31", 100, "2031-01-31", "2031-02-28"),
        ("2031-02-27 23:00", 0, "2031-01-31", "2031-02-28"),
        ("2031-02-28", 100, "2031-02-28", "2031-03-31"),
        ("2031-08-15", 100, "2031-07-31", "2031-08-31"),
        ("2032-02-28", 100, "2032-01-31", "2032-02-29"),
    ]:
        account.travel(moment)
        assert account.period() == (left, starts, ends)
        assert account.spend(left).status == 200
        assert resets_at(account.spend(1)) == f"{ends}T00:00:00Z"


@pytest.mark.parametrize(
    ("old", "new", "periods"),
    [
        (1, 15, ["2031-01-01", "2031-02-01", "2031-03-15", "2031-04-15"]),
        (15, 1, ["2031-01-15", "2031-02-15", "2031-04-01", "2031-05-01"]),
        (28, 27, ["2030-12-28", "2031-01-28", "2031-02-27", "2031-03-27"]),
    ],
)
def test_a_billing_day_applies_from_the_next_period_on(open_account, old, new, periods):
    account = open_account(billing_day=old)
    account.spend(100)

    account.change(billing_day=new)

    assert account.period() == (0, *periods[:2])
    for starts, ends in zip(periods[1:], periods[2:], strict=False):
        account.travel(datetime.fromtimestamp(seconds(starts) - 3600, UTC).isoformat())
        assert resets_at(account.spend(1)) == f"{starts}T00:00:00Z"
        account.travel(starts)
        assert account.period() == (100, starts, ends)
        account.spend(100)


def test_moving_the_billing_day_every_day_gains_nothing(account):
    served = []

    for n in range(40):
        today = datetime.fromtimestamp(seconds("2031-01-27") + n * 86400, UTC)
        account.travel(today.isoformat())
        account.change(billing_day=today.day % 28 + 1)
        if account.spend(100).status == 200:
            served.append(today.date().isoformat())

    assert served == ["2031-01-27", "2031-02-01", "2031-03-04"]


@pytest.mark.parametrize("ahead", ["2031-03-01", "2041-01-01"])
def test_a_stored_period_in_the_future_ends_with_the_real_one(account, redis, ahead):
    redis.client.hset(STORED, mapping={"period": seconds(ahead), "used": 70, "monthly": 100})

    assert account.period() == (30, "2031-01-01", "2031-02-01")
    account.travel("2031-02-01")
    assert account.period() == (100, "2031-02-01", "2031-03-01")


def test_a_stored_period_that_is_about_to_start_does_not_start_twice(account, redis):
    account.travel("2031-01-31 23:59")
    redis.client.hset(STORED, mapping={"period": seconds("2031-02-01"), "used": 70})

    assert account.left() == 30
    account.travel("2031-02-01")
    assert account.period() == (30, "2031-02-01", "2031-03-01")


def test_an_import_keeps_to_rediss_period(account, node_clock):
    node_clock.set("2031-03-03")

    for start, left in [(None, 40), ("2031-01-01", 40), ("2031-03-01", 40), ("2030-12-01", 100)]:
        figures = {"used": 60, "added": 0} | ({"period_start": start} if start else {})
        account.admin.put(CREDITS, figures)
        assert account.period() == (left, "2031-01-01", "2031-02-01")


@pytest.mark.parametrize(
    ("steps", "left"),
    [
        ("spend 60, add 30, plan 20", 30),
        ("spend 60, plan 20, add 30", 30),
        ("add 30, spend 60, plan 20, plan 0, spend 30", 0),
        ("add 30, spend 10, plan 20", 40),
        ("add 30, spend 110, plan 20", 20),
        ("add 30, spend 60, plan 20, spend 10, plan 100", 60),
        ("add 30, spend 60, plan 20, spend 10, month", 40),
        ("add 30, spend 60, plan 20, month", 50),
        ("add 30, spend 60, month, plan 20, spend 25", 25),
        ("add 30, spend 60, plan 20, month, spend 45, month", 25),
        ("add 30, spend 60, plan none, spend 500, plan 20", 30),
        ("add 30, spend 60, plan 20, restore", 30),
        ("add 30, hold 60, plan 20", 30),
        ("add 30, hold 60, plan 20, look, charge", 30),
        ("add 30, hold 60, plan 20, look, charge, month", 50),
        ("add 30, hold 60, plan 20, look, fail", 50),
        ("add 30, hold 60, plan 20, month, look, charge", 30),
        ("add 30, spend 60, plan 0, hold 30, month, look, charge", 0),
    ],
)
def test_a_top_up_pays_only_for_what_no_plan_has(account, backend, steps, left):
    held, months = None, iter(["2031-02-01", "2031-03-01"])

    for step in steps.split(", "):
        match step.split():
            case "spend", credits:
                assert account.spend(credits).status == 200
            case "add", credits:
                account.add(int(credits))
            case "plan", credits:
                account.change(monthly_credits=None if credits == "none" else int(credits))
            case "hold", credits:
                status = 500 if "fail" in steps else 200
                held = account.gate.send(f"/?hold&c={credits}&status={status}", account.key)
                backend.wait_active(1)
            case ["charge" | "fail"]:
                backend.release()
                held.answer()
            case ["month"]:
                account.travel(next(months))
            case ["look"]:
                account.shown()
            case ["restore"]:
                (account.gate.directory / "backup").write_text(tool(account.gate, "export"))
                account.admin.delete("/workspaces/new")
                tool(account.gate, "import backup")
            case _:
                pytest.fail(step)

    assert account.left() == left
    assert account.spend(left + 1).code == EXHAUSTED
    assert account.spend(left).status == 200
