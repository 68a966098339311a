"""The Crawl4AI preset, with the requests that Crawl4aiDockerClient 0.9 sends."""

import base64
import json
import re
from urllib.parse import urlsplit

import pytest

from harness.crawl4ai import TOKEN, Crawl4ai
from harness.gate import KEY, OTHER_KEY, accounts
from harness.jobs import urls
from harness.system import ROOT, wait_for

FILE = ROOT / "conf/presets/crawl4ai.conf"
PRESET = f'set $scraper_token "{TOKEN}"; include {FILE};'
URL = "https://a.test/"


def typed(name, **params):
    return {"type": name, "params": params}


def plain(**value):
    return {"type": "dict", "value": value}


# What the client sends for CrawlerRunConfig() and BrowserConfig().
DEFAULTS = {
    "crawler_config": {
        "scraping_strategy": typed("LXMLWebScrapingStrategy"),
        "table_extraction": typed("DefaultTableExtraction"),
        "exclude_social_media_domains": ["facebook.com", "twitter.com"],
    },
    "browser_config": {"headers": plain(**{"sec-ch-ua": '"Chromium";v="116"'})},
}
CLASSES = {"crawler_config": "CrawlerRunConfig", "browser_config": "BrowserConfig"}
SCHEMA = plain(baseSelector="body", fields=[plain(name="title", selector="h1", type="text")])


def markdown(content_filter):
    return typed("DefaultMarkdownGenerator", content_filter=content_filter)


HARMLESS = {
    "crawler_config": [
        {},
        {"cache_mode": {"type": "CacheMode", "params": "bypass"}, "wait_for": "css:h1"},
        {"cache_mode": "bypass", "page_timeout": 30000, "stream": False},
        {"extraction_strategy": typed("JsonCssExtractionStrategy", schema=SCHEMA)},
        {"markdown_generator": markdown(typed("PruningContentFilter", threshold=0.4))},
        {"markdown_generator": markdown(typed("BM25ContentFilter", user_query="page"))},
        {"virtual_scroll_config": typed("VirtualScrollConfig", scroll_count=20)},
        {"virtual_scroll_config": {"container_selector": "#feed", "wait_after_scroll": 1}},
        {"scan_full_page": True, "scroll_delay": 0.5, "max_retries": 1},
        {"screenshot": True, "screenshot_wait_for": 1, "pdf": True},
        {"geolocation": typed("GeolocationConfig", latitude=48.85, longitude=2.35)},
        {"link_preview_config": None, "session_id": None},
    ],
    "browser_config": [
        {"viewport_width": 1280, "viewport": plain(width=1280, height=720)},
        {"viewport": {"width": 1280, "height": 720}, "headless": True},
        {"user_agent": "Mine/1", "text_mode": True, "browser_mode": "dedicated"},
    ],
}
HARMFUL = {
    "crawler_config": [
        {"link_preview_config": typed("LinkPreviewConfig")},
        {"deep_crawl_strategy": typed("BFSDeepCrawlStrategy", max_depth=1)},
        {"user_agent": "Mine/1"},
        {"user_agent_mode": "random"},
        {"session_id": "shared"},
        {"fetch_ssl_certificate": True},
        {"proxy_config": {"server": URL}},
        {"a_later_setting": 1},
        {"page_timeout": 0},
        {"delay_before_return_html": 31},
        {"screenshot_wait_for": 31},
        {"screenshot_height_threshold": 1},
        {"cache_validation_timeout": 31},
        {"scroll_delay": 3},
        {"max_retries": 3},
        *(
            {"virtual_scroll_config": wrap(**scroll)}
            for scroll in ({"scroll_count": 101}, {"wait_after_scroll": 3})
            for wrap in (dict, plain, lambda **params: typed("VirtualScrollConfig", **params))
        ),
        {
            "virtual_scroll_config": {
                "type": "VirtualScrollConfig",
                "params": [["scroll_count", 101]],
            }
        },
        {"extraction_strategy": typed("CosineStrategy", model_name="a/b")},
        # The backend unwraps this, and then builds it as if its operator had asked.
        {"extraction_strategy": plain(**typed("LLMExtractionStrategy"))},
        {"markdown_generator": plain(**markdown(None))},
        {"markdown_generator": markdown(typed("LLMContentFilter"))},
        {"table_extraction": typed("LLMTableExtraction")},
        {"scraping_strategy": typed("PDFContentScrapingStrategy", image_save_dir="/tmp")},
    ],
    "browser_config": [
        {"cdp_url": "ws://a.test/"},
        {"accept_downloads": True},
        {"browser_mode": "builtin"},
        {"device_scale_factor": 4},
        {"viewport_width": 4001},
        {"viewport_height": 4001},
        *(
            {"viewport": wrap(**{side: 4001})}
            for side in ("width", "height")
            for wrap in (dict, plain)
        ),
        {"viewport": plain(**plain(width=4001))},
    ],
}


def bodies(table):
    """Each setting as the client sends it, and with no wrapper."""
    for config, cases in table.items():
        for settings in cases:
            yield {"urls": [URL], config: typed(CLASSES[config], **DEFAULTS[config] | settings)}
            yield {"urls": [URL], config: settings}


@pytest.fixture
def crawl4ai(running):
    return running(Crawl4ai())


@pytest.fixture
def start_gate(start, crawl4ai):
    def started(**settings):
        plan = accounts(rate="100000/10s")
        return start(mode=None, backend=crawl4ai.port, server=PRESET, accounts=plan, **settings)

    return started


@pytest.fixture
def acme(start_jobs, crawl4ai):
    settings = {"mode": None, "backend": crawl4ai.port}
    return start_jobs(settings=settings, server=PRESET, scrape="/crawl")


def test_harmless_settings_reach_the_backend_as_they_came(start_gate, crawl4ai):
    gate = start_gate()
    calls = [("/crawl", body) for body in bodies(HARMLESS)]
    calls += [
        ("/crawl", {"urls": [URL], "priority": 10}),
        ("/crawl", {"urls": ["raw:<h1>Mine</h1>", "raw://<p>" + "text " * 1000]}),
        ("/crawl/stream", {"urls": [URL], "browser_config": {}, "crawler_config": {}}),
        *(("/md", {"url": URL, "f": f, "q": "page", "c": "0"}) for f in ("fit", "raw", "bm25")),
        ("/html", {"url": "raw:<h1>Mine</h1>"}),
        ("/screenshot", {"url": URL, "screenshot_wait_for": 2, "wait_for_images": True}),
    ]

    for path, body in calls:
        assert gate.post(body, path).status == 200, body
    assert [(seen.target, seen.json) for seen in crawl4ai.seen] == calls


def test_other_settings_do_not_in_any_shape(acme, crawl4ai):
    refused = [
        *bodies(HARMFUL),
        *({"urls": [URL], config: plain()} for config in CLASSES),
        *({"urls": [URL], config: typed("CosineStrategy")} for config in CLASSES),
        {"urls": [URL], "crawler_config": {"type": "CrawlerRunConfig", "params": [["a", 1]]}},
        {"urls": [URL], "crawler_configs": [{}]},
        {"urls": [URL], "hooks": {"code": {}, "timeout": 30}},
        {"urls": [URL], "webhook_config": {"webhook_url": URL}},
        {"urls": ["raw:<p>", "http://127.0.0.1:1/"]},
        {"urls": ["RAW:x@127.0.0.1:1/"]},
        {"url": "http://127.0.0.1:1/"},
    ]
    calls = [(path, body) for path in ("/crawl", "/crawl/stream", "/crawl/job") for body in refused]
    calls += [("/md", {"url": URL, "f": "llm"}), ("/md", {"url": URL, "provider": "a/b"})]
    # This route decodes the URL once more.
    calls += [("/md", {"url": f"http://127.0.0.1{end}@a.test/"}) for end in ("%2F", "%3F", "%23")]

    for path, body in calls:
        assert acme.gate.post(body, path).code == "VALIDATION_FAILED", (path, body)
    assert crawl4ai.seen == []


@pytest.mark.parametrize("config", CLASSES)
def test_both_shapes_have_the_same_rules(config):
    pattern = rf"(scrapegate_check_\w+) +{config}\b([^;]*);"
    rules = {
        " ".join((name + rest).split()) for name, rest in re.findall(pattern, FILE.read_text())
    }
    rules.remove(f"scrapegate_check_text.type {CLASSES[config]}")

    wrapped = {rule for rule in rules if re.match(r"\w+\.params", rule)}
    bare = {rule.replace(" type params ", " ") for rule in rules - wrapped}
    assert bare and bare == {rule.replace(".params", "", 1) for rule in wrapped}


def test_the_client_authenticates_with_its_key_in_the_base_url(start_gate):
    gate = start_gate()
    basic = {"Authorization": "Basic " + base64.b64encode(f"{KEY}:".encode()).decode()}

    token = gate.post({"email": "a@a.test"}, "/token", basic, key=None).json["access_token"]

    assert [gate.get(path, None, basic).status for path in ("/health", "/schema")] == [200, 200]
    assert gate.post({"urls": [URL]}, "/crawl", basic, key=None).status == 200
    bearer = {"Authorization": f"Bearer {token}"}
    assert gate.post({"urls": [URL]}, "/crawl", bearer, key=None).status == 401


def test_an_artifact_is_found_on_either_server(start_gate, crawl4ai, running):
    second = running(Crawl4ai())
    gate = start_gate(upstream=f"server 127.0.0.1:{second.port};", workers=1)

    links = [gate.post({"url": URL}, path).json["url"] for path in ("/screenshot", "/pdf")]

    assert crawl4ai.artifacts and second.artifacts
    assert [gate.get(link).body for link in links for _ in range(2)] == [b"PNG"] * 4
    assert gate.get(links[0], None).status == 401
    assert gate.get("/artifacts/" + "0" * 32).json == {"detail": "Artifact not found"}


@pytest.mark.parametrize(("count", "slots"), [(2, 2), (100, 5)])
def test_a_crawl_takes_a_slot_for_each_url_up_to_the_plans(acme, crawl4ai, redis, count, slots):
    crawl4ai.held = "/crawl"
    body = json.dumps({"urls": [URL] * count}).encode()
    crawl = acme.gate.send("/crawl", KEY, {"Content-Type": "application/json"}, body)
    crawl4ai.wait_active(1)

    assert redis.leases() == slots
    crawl4ai.release()
    assert len(crawl.answer().json["results"]) == count
    wait_for(lambda: (redis.leases(), redis.credits()) == (0, (count, 0)), "the charge")


def test_a_job_may_have_more_urls_than_slots_and_its_link_works(acme, crawl4ai, redis):
    gate = acme.gate
    job = gate.post({"urls": [URL] * 6}, "/crawl/job").json["task_id"]
    assert (redis.leases(), redis.credits()) == (5, (0, 6))

    status = gate.get(f"/crawl/job/{job}", headers={"X-Forwarded-Proto": "ftp"}).json
    link = urlsplit(status["_links"]["self"]["href"])
    assert link.scheme == "http"
    assert gate.get(link.path).json == status
    assert gate.get(link.path, OTHER_KEY).code == "JOB_NOT_FOUND"
    assert gate.get(f"/llm/{URL}?q=a").code == "NOT_FOUND"

    crawl4ai.jobs[job] = "completed"
    wait_for(lambda: (redis.leases(), redis.credits()) == (0, (6, 0)), "the job's end")


def test_crawl_is_a_dataset(acme, redis):
    records = acme.records(acme.run(urls(3)))

    assert [{"url": record["results"][0]["url"]} for record in records] == urls(3)
    assert redis.credits() == (3, 0)
