"""Every released directive, variable, route, field, code, metric and flag is still there."""

import json
import re

import pytest
import yaml
from released import NEW, OLD, commands, find, help_text, lost, read

from harness.gate import TOKENS, accounts
from harness.system import certify, wait_for

MANUAL = "docs/directives.md"

# The released manual gives the names of the options, and these forms give them values.
GATE_FORMS = """
    scrapegate_accounts accounts.json redis stale=1m
    scrapegate_memory 2m
    scrapegate_redis redis://127.0.0.1:1 prefix=p timeout=1s user=u password_file=admin.token db=2
    scrapegate_redis rediss://127.0.0.1:1 ca=gate.crt cert=gate.crt key=gate.key cluster
    scrapegate_redis redis://127.0.0.1:1 sentinel=main sentinel_password_file=admin.token
    scrapegate_redis_failure local|deny|allow
    scrapegate_lease_ttl 1s
    scrapegate_address_rate 1/1s 9/1m
    scrapegate_lockout off|1/1s for=1m
    scrapegate_ban off|1/1s for=1m|1/1s for=forever
    scrapegate_domain_pause off|1/1s for=1m
    scrapegate_exempt ::1 192.0.2.0/24"""
ROUTE_FORMS = """
    scrapegate on|lookup|public|off
    scrapegate_dry_run off|limits|all
    scrapegate_key_from header=a bearer basic query=a websocket|bearer=sk_
    scrapegate_key_pass on|off
    scrapegate_scope a|""
    scrapegate_concurrency reject|drop|off|queue timeout=1s size=1
    scrapegate_capacity off|pool 1
    scrapegate_response_limit off|1m exceed=cut|1m exceed=error
    scrapegate_headers off|rate concurrency cost timing
    scrapegate_error_format nested|flat
    scrapegate_paused_status 422
    scrapegate_rate off|a 1/1s 9/1m per=caller|b 1/1s per=address
    scrapegate_user off|$arg_a workspace=$arg_b
    scrapegate_cors off|*|https://a.test https://b.test
    scrapegate_fields_in json query form
    scrapegate_check_number a min=1 max=9 default=2|a required
    scrapegate_check_count a min=1 max=9|. max=plan
    scrapegate_check_product a=1 b=2 max=9
    scrapegate_check_absent a b
    scrapegate_check_text a b c
    scrapegate_target off|a b[]|$arg_a
    scrapegate_private_targets allow|deny
    scrapegate_rendered off|1m if=a if=b
    scrapegate_deadline off|1s field=a
    scrapegate_cost $arg_a|1 rendered=5 per=a[] header=x-cost
    scrapegate_charge_on 2xx 404
    scrapegate_jobs spool=spool sync_wait=1s retention=1d max_download=1g max_file=1g \
        webhook_max=1g webhook_timeout=1s deliver_allow=192.0.2.0/24
    scrapegate_dataset b scrape=http://127.0.0.1:1/ min_inputs=2
    scrapegate_job_start id=a "status=/{id}" done=a:b,null slots=1 cost=c timeout=1h \
        authorization=$arg_a
    scrapegate_job_owner off|a|$arg_a
    scrapegate_usage
    scrapegate_metrics public|token_file=metrics.token
    scrapegate_admin token_file=admin.token runner_token_file=runner.token"""
BESIDE = {
    "scrapegate_jobs": "scrapegate_dataset a scrape=http://127.0.0.1:1/;",
    "scrapegate_dataset": "scrapegate_jobs spool=spool;",
    "scrapegate_cost": "scrapegate_rendered 1m;",
    "scrapegate_job_start": "scrapegate on;",
}


def forms(table):
    """Each directive with each of its lists of arguments, which have | between them."""
    for line in table.strip().splitlines():
        name, _, choices = line.strip().partition(" ")
        yield from ((name, arguments) for arguments in choices.split("|"))


def sections():
    """The released manual's text for each directive."""
    return dict(find(MANUAL, r"^### (\w+)\n((?:(?!#).*\n)*)"))


def test_the_forms_have_every_released_directive_and_option():
    every = [*forms(GATE_FORMS), *forms(ROUTE_FORMS)]

    for name, text in sections().items():
        syntax = re.search(r"^\| Syntax (.*)", text, re.M)[1].replace("<br>", " ")
        options = re.findall(r"^\| (`[^|]*`) \|", text, re.M)
        words = set(re.findall(r"(?<![$\w])[a-z_]+\b", " ".join([syntax, *options])))
        used = " ".join(f"{name} {arguments}" for each, arguments in every if each == name)
        assert words - {"option"} <= set(re.findall(r"\w+", used)), name


@pytest.mark.parametrize("build", [OLD, NEW], ids=["old", "new"])
def test_every_form_of_every_directive_loads(new_gate, build):
    gate = new_gate(build=build)
    certify(gate.directory, "gate")
    usual = {"redis": "redis://127.0.0.1:1", "accounts": accounts()}

    for name, arguments in forms(GATE_FORMS):
        replaced = {"scrapegate_redis": {"redis": ""}, "scrapegate_accounts": {"accounts": None}}
        gate.configure(**usual | replaced.get(name, {}), http=f"{name} {arguments};")
        assert gate.check() is None

    locations = (
        f"location /{n}/ {{ {name} {arguments}; {BESIDE.get(name, '')} }}\n"
        for n, (name, arguments) in enumerate(forms(ROUTE_FORMS))
    )
    gate.configure(**usual, http="", server="".join(locations))
    assert gate.check() is None


@pytest.mark.parametrize("level", ["http", "server"])
def test_the_directives_of_routes_may_stand_where_they_could(new_gate, level):
    names = [name for name, text in sections().items() if "| http, server, location |" in text]
    first = dict(reversed([*forms(ROUTE_FORMS)]))

    gate = new_gate(**{level: "".join(f"{name} {first[name]};" for name in names)})

    assert names and gate.check() is None


def test_variables_have_the_same_values(start_build, start_redis):
    names = set(find(MANUAL, r"\$(scrapegate_\w+)"))
    line = ",".join(f'"{name}":"${name}"' for name in names)
    settings = {
        "http": f"log_format variables '{{{line}}}';",
        "location": """access_log variables.log variables;
            scrapegate_cost 7; scrapegate_response_limit 5; scrapegate_target url;""",
    }

    def values(build):
        gate = start_build(build, start_redis().url, **settings)
        gate.post({"url": "https://A.test/"}, "/?size=9")
        logged = json.loads(wait_for(lambda: gate.log("variables.log"), "the log"))
        assert re.fullmatch(r"\d+\.\d{3}", logged.pop("scrapegate_queue_time"))
        return logged

    old = values(OLD)
    assert all(old.values()) and values(NEW) == old


def shape(value):
    """JSON with each value replaced by its type, and each list by its first element."""
    if isinstance(value, dict):
        return {name: shape(item) for name, item in value.items()}
    if isinstance(value, list):
        return [shape(item) for item in value[:1]]
    return "number" if type(value) in (int, float) else type(value).__name__


def outline(answer):
    """What a client may depend on, without the values that differ from run to run."""
    headers = dict.fromkeys(answer.headers.keys() - {"content-length", "transfer-encoding"})
    is_json = answer.headers.get("content-type") == "application/json"
    return {"status": answer.status, "headers": headers, "body": is_json and shape(answer.json)}


def test_routes_error_codes_fields_and_headers(tour, start_redis):
    old, new = (tour(build, start_redis().url) for build in (OLD, NEW))

    # The routes under /work are the runner's, which test_mixed_programs.py covers.
    paths = yaml.safe_load(read("docs/openapi.yaml"))["paths"]
    routes = {(method, path) for path in paths for method in paths[path] if method != "parameters"}
    assert {path for _, path in routes - set(old.routes)} == {"/work", "/work/{task}"}
    codes = {*find("docs/answers.md", r"`([A-Z]+_[A-Z_]+)`")}
    codes |= {*find("docs/jobs.md", r"^\| `([A-Z_]+)`")}
    assert codes <= old.answers.keys()

    outlines = ({name: outline(x) for name, x in each.answers.items()} for each in (old, new))
    assert lost(*outlines) == []
    for code, message in find("docs/answers.md", r"^\| `([A-Z_]+)` \| `(.*)` \|"):
        assert new.answers[code].json["error"]["message"] == message


def test_metrics_keep_their_names_labels_and_types(start_build, redis):
    def exported(build):
        bearer = {"Authorization": f"Bearer {TOKENS['metrics']}"}
        text = start_build(build, redis.url).get("/scrapegate/metrics", None, bearer).body.decode()
        return set(re.findall(r"^# TYPE .*|^\w\S*", text, re.M))

    old, new = exported(OLD), exported(NEW)

    described = set(find("docs/monitoring.md", r"^\| `(scrapegate_\w+)"))
    assert {line.split()[2] for line in old if line.startswith("#")} == described
    assert old - new == set()


def test_the_tool_keeps_its_commands_flags_and_environment_variables():
    def names(build, command):
        return set(re.findall(r"--[a-z0-9-]+|SCRAPEGATE_\w+", help_text(build, command)))

    for command in commands():
        assert help_text(NEW, command).startswith(f"usage: scrapegate {command} ")
        assert set() < names(OLD, command) <= names(NEW, command), command
