"""What a job's id promises, as checks of what a customer sees against the scraper's own record.

Each check takes a Workspace, and yields the cases in which the promise is broken.
"""

from collections import Counter
from dataclasses import dataclass, field

PRICE, CRAWL_PRICE = 3, 7

# The kinds of input that deserve an error. All others are healthy.
FAILING = {"missing", "broken", "empty", "refused", "blocked"}


def kind_of(url):
    return url.split("/")[3]


@dataclass(frozen=True, order=True)
class Line:
    """A record or an error. `answer` is a digest of all that a record has from the scraper."""

    url: str
    answer: str = ""
    error: str = ""


@dataclass
class Job:
    id: str
    urls: list
    streamed: bool = False
    # Whether its customer has given it a reason to stop early.
    may_stop: bool = False

    # What the customer finds. `progress` is None if the gate does not know the job.
    progress: dict | None = None
    lines: list = field(default_factory=list)
    pending: list = field(default_factory=list)
    # Each attempt of a webhook that was accepted: its Webhook-Id, and its lines.
    webhooks: list = field(default_factory=list)

    @property
    def ended(self):
        return self.progress is not None and self.progress["status"] != "running"

    @property
    def records(self):
        return [line for line in self.lines if not line.error]


@dataclass
class Workspace:
    name: str
    jobs: list
    # The ids that `snapshots` lists, and the credits used and reserved.
    listed: list
    charged: int
    reserved: int
    # For each answer that the scraper has sent in full, the Line that a record of it has.
    answers: set
    writes_lost: bool = False
    # The credits in its history, summed in several ways; and by job. Empty without a history.
    history: list = field(default_factory=list)
    explained: dict = field(default_factory=dict)
    # What its key has used of its own credits, if it has any.
    key_charged: int | None = None
    # The jobs for which no event job.finished has come.
    unannounced: list = field(default_factory=list)
    # The backend's jobs whose ids it has got, and those that the backend has begun.
    crawls_known: int = 0
    crawls_begun: int = 0

    @property
    def ended(self):
        return [job for job in self.jobs if job.ended]


def differences(found, expected):
    """Of two collections with repeats, in words; empty if they have the same."""
    found, expected = Counter(found), Counter(expected)
    parts = {"missing": expected - found, "too many": found - expected}
    return ", ".join(
        f"{part.total()} {name}, such as {min(part)}" for name, part in parts.items() if part
    )


def a_job_is_gone(workspace):
    yield from (job.id for job in workspace.jobs if job.progress is None)


def a_job_does_not_end(workspace):
    for job in workspace.jobs:
        if job.progress and not job.ended:
            yield f"{job.id} has {job.progress}"


def a_job_stopped_for_no_reason(workspace):
    for job in workspace.ended:
        if job.progress["status"] != "ready" and not job.may_stop:
            yield f"{job.id} has {job.progress['stopped']}"


def the_list_of_jobs_is_wrong(workspace):
    if wrong := differences(workspace.listed, [job.id for job in workspace.jobs]):
        yield wrong


def an_input_has_not_exactly_one_outcome(workspace):
    for job in workspace.ended:
        if wrong := differences([line.url for line in job.lines] + job.pending, job.urls):
            yield f"{job.id} has {wrong}"
        elif job.pending and job.progress["status"] == "ready":
            yield f"{job.id} is ready with {len(job.pending)} pending"


def progress_disagrees_with_the_download(workspace):
    for job in workspace.ended:
        counted = len(job.urls), len(job.lines), len(job.records), len(job.lines) - len(job.records)
        shown = tuple(job.progress[name] for name in ("inputs", "done", "records", "errors"))
        if shown != counted:
            yield f"{job.id} shows {shown} for {counted}"


def a_healthy_input_became_an_error(workspace):
    for job in workspace.ended:
        for line in job.lines:
            if line.error and kind_of(line.url) not in FAILING:
                yield f"{job.id} has {line}"


def a_record_is_not_what_the_scraper_sent(workspace):
    for job in workspace.ended:
        yield from (f"{job.id} has {line}" for line in job.records if line not in workspace.answers)


def _owed(workspace, crawls):
    return PRICE * sum(len(job.records) for job in workspace.jobs) + CRAWL_PRICE * crawls


def more_was_charged_than_was_recorded(workspace):
    if workspace.charged > (owed := _owed(workspace, workspace.crawls_begun)):
        yield f"{workspace.charged} credits for records of {owed}"


def a_record_was_not_charged(workspace):
    owed = _owed(workspace, workspace.crawls_known)
    if workspace.charged < owed and not workspace.writes_lost:
        yield f"{workspace.charged} credits for records of {owed}"


def the_history_does_not_add_up(workspace):
    if any(credits != workspace.charged for credits in workspace.history):
        yield f"{workspace.history} for {workspace.charged} credits"


def a_job_does_not_explain_its_charge(workspace):
    owed = {job.id: PRICE * len(job.records) for job in workspace.jobs}
    for job, cost in workspace.explained.items():
        if cost != owed.get(job, CRAWL_PRICE) and not workspace.writes_lost:
            yield f"{job} shows {cost} for {owed.get(job, CRAWL_PRICE)}"


def the_key_has_another_charge_than_its_workspace(workspace):
    if workspace.key_charged not in (None, workspace.charged):
        yield f"{workspace.key_charged} for {workspace.charged} credits"


def the_end_of_a_job_had_no_event(workspace):
    if not workspace.writes_lost:
        yield from workspace.unannounced


def credits_are_still_reserved(workspace):
    if workspace.reserved:
        yield str(workspace.reserved)


def the_cost_is_not_that_of_the_records(workspace):
    for job in workspace.ended:
        if job.progress.get("cost") != PRICE * len(job.records):
            yield f"{job.id} shows {job.progress.get('cost')} for {len(job.records)} records"


def a_webhook_id_has_two_contents(workspace):
    for job in workspace.ended:
        first = {}
        for name, lines in job.webhooks:
            if first.setdefault(name, lines) != lines:
                yield f"{name} of {job.id}"


def the_webhooks_differ_from_the_download(workspace):
    for job in workspace.ended:
        received = [line for lines in dict(reversed(job.webhooks)).values() for line in lines]
        if job.streamed and (wrong := differences(received, job.lines)):
            yield f"{job.id} has {wrong}"


CHECKS = [
    a_job_is_gone,
    a_job_does_not_end,
    a_job_stopped_for_no_reason,
    the_list_of_jobs_is_wrong,
    an_input_has_not_exactly_one_outcome,
    progress_disagrees_with_the_download,
    a_healthy_input_became_an_error,
    a_record_is_not_what_the_scraper_sent,
    more_was_charged_than_was_recorded,
    a_record_was_not_charged,
    the_history_does_not_add_up,
    a_job_does_not_explain_its_charge,
    the_key_has_another_charge_than_its_workspace,
    the_end_of_a_job_had_no_event,
    credits_are_still_reserved,
    the_cost_is_not_that_of_the_records,
    a_webhook_id_has_two_contents,
    the_webhooks_differ_from_the_download,
]


def findings(workspaces):
    """One line for each check that fails, with the number of its cases and the first."""
    found = []
    for check in CHECKS:
        cases = [f"{one.name}: {case}" for one in workspaces for case in check(one)]
        if cases:
            found.append(f"{check.__name__.replace('_', ' ')} ({len(cases)}): {cases[0]}")
    return found
