"""Which target a host belongs to, and the deny list."""

import pytest

from harness.admin import OPERATING
from harness.gate import accounts
from harness.system import ROOT

DENIED = "TARGET_DENIED"
ROUTE = "scrapegate_target url urls[]; client_max_body_size 30m;"


def limits(*lines):
    return "".join(f"scrapegate_target_limit {line};\n" for line in lines)


def denied(answer):
    """The domain that a refusal names, or else the status."""
    if answer.code != DENIED:
        return answer.status
    assert answer.status == 403
    message = answer.json["error"]["message"]
    return message.removeprefix("The site ").removesuffix(" may not be scraped.")


def test_what_the_target_of_a_host_is(start):
    gate = start(http=limits("* deny"), location=ROUTE + "scrapegate_private_targets allow;")
    targets = {
        "https://a.b.example.com/page": "example.com",
        "HTTP://me@WWW.Example.COM.:8443": "example.com",
        "http://.example.com": "example.com",
        "shop.example.co.uk": "example.co.uk",
        "co.uk": "co.uk",
        "me.github.io": "me.github.io",
        "a.b.unlisted": "b.unlisted",
        "www.bücher.de": "xn--bcher-kva.de",
        "www.例.公司.cn": "xn--fsq.xn--55qx5d.cn",
        "http://intranet/": "intranet",
        "http://0xc0.0.2.1:81/": "192.0.2.1",
        "http://[2001:DB8:0::1]/": "2001:db8::1",
        "about:blank": "url must name a site that may be scraped.",
    }

    assert {url: denied(gate.post({"url": url})) for url in targets} == targets


def test_a_name_that_backends_read_in_two_ways_counts_as_both(start):
    gate = start(
        http=limits("glass.test deny", "xn--fu-hia.test deny", "* rate=1/h"), location=ROUTE
    )
    urls = ["glaß.test", "http://www.gla%C3%9F.test/", "fuß.test", "xn--gla-7ka.test"]

    assert [denied(gate.post({"url": url})) for url in urls] == [
        "glass.test",
        "glass.test",
        "xn--fu-hia.test",
        200,
    ]

    urls = ["press.test", "preß.test", "bücher.test"]
    assert [gate.post({"url": url}).code for url in urls] == [200, "TARGET_BUSY", 200]


def test_the_most_specific_name_applies(start):
    named = ["ok.test", "no.ok.test deny", "yes.no.ok.test backoff=off", "org", "192.0.2.1"]
    gate = start(
        http=limits("* deny", *named), location=ROUTE + "scrapegate_private_targets allow;"
    )
    targets = {
        "ok.test": 200,
        "www.ok.test": 200,
        "nook.test": "nook.test",
        "ok.test.else.test": "else.test",
        "a.no.ok.test": "no.ok.test",
        "a.yes.no.ok.test": 200,
        "any.org": 200,
        "192.0.2.1": 200,
        "192.0.2.2": "192.0.2.2",
    }

    assert {url: denied(gate.post({"url": url})) for url in targets} == targets


def test_domains_as_people_type_them(start):
    typed = {
        "A.Test.": "a.test",
        "*.b.test": "b.test",
        ".c.test": "c.test",
        "HTTPS://d.test/": "d.test",
        '" e.test "': "e.test",
        "BÜCHER.test": "xn--bcher-kva.test",
        "2001:db8:0::1": "[2001:db8::1]",
        "http://[2001:db8::2]/": "[2001:db8::2]",
    }
    http = limits(*(f"{name} deny" for name in typed))
    gate = start(http=http, location=ROUTE + "scrapegate_private_targets allow;")

    for host in typed.values():
        assert denied(gate.post({"url": f"http://{host}/"})) == host.strip("[]")


def test_mistakes_are_named(new_gate):
    gate = new_gate()
    mistakes = {
        "https://a.test/shop deny": "a whole host",
        "192.0.2.0/24 deny": "range of addresses",
        "a.test:8080 deny": "leave the port out",
        "[2001:db8::1]:80 deny": "leave the port out",
        "www.*.test deny": '"*" stands alone',
        "a.test,b.test deny": "one host name",
        "a..test deny": "one host name",
        '"" deny': "one host name",
        "192.168 deny": "four numbers",
        "a.test b.test deny": "one domain comes first",
        "deny": 'a domain or "*" comes first',
        "rate=1/s": 'a domain or "*" comes first',
        "* concurrency=0": "from 1 to 1000000",
        "* rate=5": "COUNT/TIME",
        "* wait=soon": "must be a time",
        "* backoff=yes": "backoff=on or",
        "* deny rate=1/s": "no other options",
        "* rate=1/s rate=9/m": "given twice",
        "a.test; scrapegate_target_limit *.A.test deny": 'duplicate for "a.test"',
    }

    for line, cause in mistakes.items():
        gate.configure(http=limits(line))
        assert cause in gate.check(), line


def test_no_copy_that_the_backend_may_read_slips_past(start, backend):
    both = "location /both { scrapegate on; scrapegate_fields_in json query;"
    both += "scrapegate_target url; scrapegate_check_url script; proxy_pass http://scrapers; }"
    path = "location ~ ^/path/(?<site>.*) { scrapegate on; scrapegate_target $site;"
    path += "proxy_pass http://scrapers; }"
    gate = start(
        http=limits("no.test deny"),
        server=both + path,
        location=ROUTE + "scrapegate_fields_in json;",
    )
    fine = {"url": "ok.test"}

    refused = [
        gate.post(fine | {"URL": "no.test"}),
        gate.post(fine, "/both?url=no.test"),
        gate.get("/both?url=ok.test&url=no.test"),
        gate.post(fine | {"script": "no.test/a.js"}, "/both"),
        gate.get("/path/no.test"),
    ]

    assert [denied(answer) for answer in refused] == ["no.test"] * 5
    assert backend.seen == []
    assert gate.post(fine, "/?url=no.test").status == 200


def test_the_last_of_50000_urls_is_denied_for_free(start_node, backend):
    http = limits("* concurrency=5", *(f"no{n}.test deny" for n in range(30000)))
    gate = start_node(
        http=http, accounts=accounts(monthly_credits=10), location=ROUTE + "scrapegate_cost 1;"
    )
    urls = [f"https://www.site{n}.test/" for n in range(49999)] + ["https://a.no29999.test/"]

    answer = gate.post({"urls": urls})

    assert (denied(answer), backend.seen) == ("no29999.test", [])
    assert answer.json["error"]["details"] == {"field": "urls[]", "index": 49999}
    assert gate.post({"url": "ok.test"}).headers["x-credits-remaining"] == "9"


def test_only_sites_with_a_limit_count_toward_the_maximum(start):
    named = [f"site{n}.test" for n in range(101)]
    gate = start(http=limits(*named), location=ROUTE)
    others = [f"other{n}.test" for n in range(500)]

    assert gate.post({"urls": named[:100] * 2 + others}).status == 200
    answer = gate.post({"urls": named})
    assert answer.code == "VALIDATION_FAILED"
    assert "at most 100 sites" in answer.json["error"]["message"]


@pytest.mark.parametrize("kind", ["limits", "all"])
def test_a_dry_run_only_notes_it(start, kind):
    gate = start(http=limits("no.test deny"), location=f"{ROUTE} scrapegate_dry_run {kind};")

    assert gate.post({"url": "no.test"}).status == 200
    assert gate.logged(1)[0]["gate"] == DENIED


def test_in_a_batch_it_is_that_inputs_error(start_jobs, scraper, redis):
    settings = {"http": limits("no.test deny"), "location": "scrapegate_cost 1; " + ROUTE}
    customer = start_jobs(settings=settings)

    job = customer.run([{"url": "https://a.test/"}, {"url": "https://www.no.test/"}])

    good, bad = customer.records(job)
    assert (good["page"], bad["error_code"]) == ("https://a.test/", DENIED)
    assert "no.test" in bad["error"]
    assert (len(scraper.seen), redis.credits()) == (1, (1, 0))


def test_no_job_of_a_backend_starts(start_operated, backend, redis):
    preset = f'set $scraper_token "own"; include {ROOT}/conf/presets/firecrawl.conf;'
    gate = start_operated(
        mode=None,
        http=limits("no.test deny"),
        server=OPERATING + preset,
        accounts=accounts(monthly_credits=100),
    )

    crawl = gate.post({"url": "https://no.test/", "limit": 10}, "/v2/crawl")
    batch = gate.post({"urls": ["https://a.test/", "https://no.test/"]}, "/v2/batch/scrape")

    assert [(answer.status, answer.json["code"]) for answer in (crawl, batch)] == [
        (403, DENIED)
    ] * 2
    assert (backend.seen, redis.leases(), redis.credits()) == ([], 0, (0, 0))
