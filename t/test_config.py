"""Mistakes in nginx.conf and in the accounts file fail `nginx -t` with place and cause."""

import json
import re
import subprocess

import pytest

from harness.admin import OPERATING
from harness.gate import KEY, NGINX, SECRET, accounts, key_entry
from harness.system import BUILD

JOBS = "location /j/ { scrapegate_jobs spool=s; scrapegate_dataset a scrape=http://127.0.0.1/; }"
MISTAKES = [
    ("http", "scrapegate_accounts accounts.json;", "is duplicate"),
    ("http", "scrapegate_memory 4k;", "1m or more"),
    ("http", "scrapegate_lease_ttl 500ms;", "1s or more"),
    ("http", "scrapegate_address_rate 500;", "COUNT/TIME"),
    ("http", "scrapegate_address_rate 0/1s;", "from 1 to"),
    ("http", "scrapegate_lockout 5/1x;", "such as 10s"),
    ("http", "scrapegate_lockout 5/1s until=1s;", "for=TIME"),
    ("http", "scrapegate_exempt 10.0.0.0/33;", "not an address or a CIDR"),
    ("http", "scrapegate_redis_failure open;", "local, deny, allow"),
    ("redis", "127.0.0.1:6379", 'must start with "redis://"'),
    ("redis", f"redis://:{SECRET}@127.0.0.1:99999", "invalid port"),
    ("redis", f"redis://:{SECRET}@127.0.0.1/x", "database must be a number"),
    ("redis", f"redis://127.0.0.1 password={SECRET}", "password_file="),
    ("redis", "redis://127.0.0.1 timeout=0", "from 1ms to 60s"),
    ("redis", "redis://127.0.0.1 timeout=soon", "from 1ms to 60s"),
    ("redis", "redis://127.0.0.1 'prefix=a{b}'", "a prefix is"),
    ("redis", "redis://127.0.0.1 password_file=none", "No such file"),
    ("redis", "redis://127.0.0.1 user=gate", "has no password"),
    ("redis", f"redis://{SECRET}@127.0.0.1", "has no password"),
    ("redis", "redis://127.0.0.1 speed=fast", "unknown option"),
    ("redis", "redis://127.0.0.1:1 redis://127.0.0.1:2", "several Redis URLs need"),
    ("redis", "redis://127.0.0.1 rediss://127.0.0.2 cluster", "same scheme"),
    ("redis", "redis://127.0.0.1/1 cluster", "only database 0"),
    ("redis", "redis://127.0.0.1 ca=ca.pem", 'need a "rediss://"'),
    ("redis", "rediss://127.0.0.1 ca=none.pem", "cannot load the certificates"),
    ("location", "scrapegate_concurrency reject size=5;", "has options"),
    ("location", "scrapegate_concurrency reject batch_wait=soon;", "batch_wait=TIME"),
    ("location", "scrapegate_concurrency reject batch_wait=;", "batch_wait=TIME"),
    ("location", "scrapegate_concurrency queue batch_wait=1s;", "must be timeout=TIME"),
    ("location", "scrapegate_concurrency drop batch_wait=1s;", "have options"),
    ("location", "scrapegate_concurrency queue size=0;", "from 1 to 100000"),
    ("location", "scrapegate_capacity browsers many;", "a number of slots"),
    ("location", "scrapegate_set_field a.b 1;", "top-level member"),
    ("location", "scrapegate_set_field a[] 1;", "top-level member"),
    ("location", "scrapegate_set_field a 1 always;", "if_absent or number"),
    ("location", "scrapegate_set_field a from=b if_absent if_egress;", "as its one option"),
    ("location", "scrapegate_set_field a one number;", "must be a number"),
    ("location", """scrapegate_set_field a '{"n":$arg_n}';""", "inside a string"),
    ("location", "scrapegate_set_field a from=b;", '"if_absent" as its one option'),
    ("location", "scrapegate_set_field a 1; scrapegate_set_field a 2;", "is duplicate"),
    ("location", "scrapegate_fields_in form; scrapegate_set_field a 1;", "not in a form"),
    ("location", "".join(f"scrapegate_set_field a{n} 1;" for n in range(17)), "16 fields"),
    ("location", "scrapegate_check_without a if=b;", "names no text"),
    ("location", "scrapegate_check_only . '';", "from 1 to 128"),
    ("location", "scrapegate_unchecked_types application/json;", "has no fields"),
    ("location", "scrapegate_target $host inline=raw:;", "needs fields"),
    ("location", "scrapegate_cost 1 per=a[] per=b[] per=c[];", "more than two"),
    ("mode", "yes", "on, lookup, public, off"),
    ("location", "scrapegate_key_from cookie;", "a source is"),
    ("location", "scrapegate_key_from header=;", "a source is"),
    ("location", "scrapegate_scope 'a b';", "a scope is"),
    ("location", "scrapegate_response_limit 10MB;", "such as 10m"),
    ("location", "scrapegate_response_limit 1m exceed=drop;", "exceed=cut or exceed=error"),
    ("location", "scrapegate_headers rate off;", "the choices are"),
    ("location", "scrapegate_memory 8m;", "not allowed here"),
    ("http", "scrapegate_ban 25/5m;", "for=TIME"),
    ("http", "scrapegate_ban 25/5m for=forever;", 'needs "scrapegate_redis"'),
    ("http", "scrapegate_domain_pause 101/1h;", "100 cuts at most"),
    ("accounts", accounts(monthly_credits=5), 'need "scrapegate_redis"'),
    ("location", "scrapegate_fields_in json json;", "each once"),
    ("location", "scrapegate_check_number a..b max=1;", "a field is a path"),
    ("location", "scrapegate_check_number body:a max=1;", "a field is a path"),
    ("location", "scrapegate_check_number . max=1;", "only a count"),
    ("location", "scrapegate_check_number a max=10,000;", "min=N, max=N"),
    ("location", "scrapegate_check_number a min=2 max=1;", "above its"),
    ("location", "scrapegate_check_number a max=1 default=2;", "outside its bounds"),
    ("location", "scrapegate_check_count a required;", "max=plan"),
    ("location", "scrapegate_check_product a b=1 max=2;", "FIELD=DEFAULT"),
    ("location", f"scrapegate_check_absent {' a' * 65};", "64 fields at most"),
    ("location", "scrapegate_rendered 20m js;", "if=FIELD"),
    ("location", "scrapegate_deadline soon;", "such as 180s"),
    ("location", "scrapegate_cost 1.5;", "whole number"),
    ("location", "scrapegate_cost 1 rendered=5;", 'needs "scrapegate_rendered"'),
    ("location", "scrapegate_check_number n max=9; scrapegate_cost 1 per=n;", '"default="'),
    ("location", "scrapegate_charge_on 6xx;", "such as 404"),
    ("location", "scrapegate_rate 10/1m;", "name comes first"),
    ("location", "scrapegate_rate login per=address;", "needs a rate"),
    ("location", "scrapegate_user admin;", "must be a variable"),
    ("location", "scrapegate_cors app.example.com;", "must be an origin"),
    ("location", "scrapegate_paused_status 200;", "between 400 and 599"),
    ("server", "satisfy any;", '"satisfy any" would let requests past'),
    ("server", "location /j/ { scrapegate_jobs sync_wait=1s; }", "needs spool="),
    ("server", "location /j/ { scrapegate_jobs spool=s deliver_allow=a; }", "CIDR"),
    ("server", "location /j/ { scrapegate_dataset a scrape=/b; }", "URL"),
    ("server", JOBS, 'needs "scrapegate_redis"'),
    ("location", "scrapegate_job_start id=id slots=1;", "needs id=, status=, done="),
    ("location", "scrapegate_job_start status=/jobs;", "with {id} in it"),
    ("location", "scrapegate_job_start unstarted=pending;", "must be FIELD:VALUE"),
    ("location", "scrapegate_job_start failed=state;", "must be FIELD:VALUE"),
    ("location", "scrapegate_job_start store=both;", "store=server"),
    ("location", "scrapegate_job_start slots=1001;", "1000 slots at most"),
    ("location", f"scrapegate_check_text a {' b' * 100};", "200 bytes"),
    ("accounts", None, 'needs "scrapegate_accounts"'),
]


@pytest.mark.parametrize(("where", "text", "cause"), MISTAKES)
def test_a_mistake_in_nginx_conf(new_gate, where, text, cause):
    gate = new_gate(**{where: text})

    objection = gate.check()

    assert cause in objection and SECRET not in objection
    number = int(re.search(r"nginx\.conf:(\d+)", objection)[1])
    assert "scrapegate" in (gate.directory / "nginx.conf").read_text().splitlines()[number - 1]


def test_a_mistake_in_the_accounts_file_names_the_file_and_the_path(new_gate):
    objection = new_gate(accounts=accounts(key={"expire": "2030-01-01"})).check()

    assert 'accounts.json": workspaces.acme.keys[0].expire: unknown field' in objection


def test_batches_need_the_admin_api_and_a_dataset(new_gate):
    def objection(server):
        return new_gate(redis="redis://127.0.0.1:1", server=server).check()

    assert '"scrapegate_admin"' in objection(JOBS)
    assert "beside it" in objection(OPERATING + "location /j/ { scrapegate_jobs spool=s; }")
    assert objection(OPERATING + JOBS) is None


def test_a_missing_accounts_file(new_gate):
    gate = new_gate()
    (gate.directory / "accounts.json").unlink()

    assert 'accounts.json": No such file' in gate.check()


def test_an_accounts_file_as_windows_saves_it(start):
    data = accounts()
    entry = data["workspaces"]["acme"]["keys"][0]
    entry["sha256"] = entry["sha256"].upper()
    text = "\ufeff" + json.dumps(data, indent="\t").replace("\n", "\r\n")

    assert start(accounts=text.encode()).get().status == 200


def test_150000_keys(start):
    data = accounts()
    for n in range(15000):
        keys = [key_entry(f"sk_{n}_{k}", f"k{k}") for k in range(10)]
        data["workspaces"][f"w{n}"] = {"plan": "starter", "keys": keys}

    gate = start(accounts=data)

    assert [gate.get(key=key).status for key in (KEY, "sk_14999_9", "sk_15000_0")] == [
        200,
        200,
        401,
    ]


def test_the_module_is_harmless_where_it_is_not_used(start, tmp_path):
    assert start(accounts=None, mode="off").get(key=None).status == 200

    module = BUILD / "ngx_http_scrapegate_module.so"
    (tmp_path / "nginx.conf").write_text(f"load_module {module}; pid pid; events {{}}")
    subprocess.run([NGINX, "-t", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"], check=True)


def test_the_modules_export_only_what_nginx_and_the_egress_proxy_need():
    def symbols(module, which):
        command = ["nm", "-D", which, BUILD / f"ngx_{module}_scrapegate_module.so"]
        lines = subprocess.check_output(command, text=True).splitlines()
        return {line.split()[-1] for line in lines}

    gate, proxy = symbols("http", "--defined-only"), symbols("stream", "--defined-only")
    needed = {name for name in symbols("stream", "--undefined-only") if name.startswith("sg_")}

    assert "ngx_modules" in gate & proxy
    assert {name for name in gate if not name.startswith("ngx_")} == needed
    assert {name for name in proxy if not name.startswith("ngx_")} == set()
