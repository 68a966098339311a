"""The caps on answers and on requests."""

import gzip
from pathlib import Path

import pytest

from harness.backend import content
from harness.gate import KEY, PROTOCOLS
from harness.system import wait_for

CAP = 10485760
FRAMINGS = ["length", "chunked", "close"]
MARK = "x-response-truncated"
KEEPALIVE = {"upstream": "keepalive 2;", "http": 'proxy_set_header Connection "";', "workers": 1}


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("framing", FRAMINGS)
@pytest.mark.parametrize("buffering", ["on", "off"])
def test_an_answer_is_cut_at_exactly_the_default_cap(start, buffering, framing, protocol):
    gate = start(location=f"proxy_buffering {buffering};")

    for size in (CAP - 1, CAP, CAP + 1):
        answer = gate.get(f"/?size={size}&framing={framing}", protocol=protocol)

        assert (answer.status, answer.complete) == (200, True)
        assert answer.body == content(min(size, CAP))
        marks = (answer.headers.get(MARK), answer.trailers.get(MARK))
        cut = ("true", None) if framing == "length" else (None, "true")
        assert marks == (cut if size > CAP else (None, None))

    assert sorted(entry["truncated"] for entry in gate.logged(3)) == ["0", "0", "1"]


@pytest.mark.parametrize("framing", FRAMINGS)
@pytest.mark.parametrize("buffering", ["on", "off"])
def test_caps_around_nginxs_buffer_sizes(start, buffering, framing):
    limits = [1, 100, 4095, 4096, 4097, 32768, 70000]
    routes = "".join(
        f"location = /{n} {{ scrapegate_response_limit {n}; proxy_pass http://scrapers; }}"
        for n in limits
    )
    gate = start(server=f"scrapegate on; proxy_buffering {buffering}; {routes}", **KEEPALIVE)

    for limit in limits:
        for size in (0, limit - 1, limit, limit + 1, limit + 4096, 300000):
            answer = gate.get(f"/{limit}?size={size}&framing={framing}")

            assert answer.complete and answer.body == content(min(size, limit)), (limit, size)
            assert (MARK in {**answer.headers, **answer.trailers}) == (size > limit)


@pytest.mark.parametrize("framing", FRAMINGS)
@pytest.mark.parametrize("buffering", ["on", "off"])
def test_the_cut_does_not_wait_for_more_from_the_backend(start, backend, buffering, framing):
    gate = start(location=f"scrapegate_response_limit 9000; proxy_buffering {buffering};")

    answer = gate.get(f"/?size=9001&stall&framing={framing}")

    assert answer.complete and answer.body == content(9000)
    wait_for(lambda: backend.seen[0].dropped, "the backend to be dropped")


@pytest.mark.parametrize("framing", FRAMINGS)
def test_the_backend_is_dropped_even_while_the_client_is_not_reading(start, backend, framing):
    gate = start()
    client = gate.send(f"/?size=500000000&framing={framing}")

    wait_for(lambda: backend.seen and backend.seen[0].dropped, "the backend to be dropped")

    assert backend.seen[0].sent < 3 * CAP, "more than sockets can buffer beyond the cap"
    assert client.answer().body == content(CAP)


@pytest.mark.parametrize("buffering", ["on", "off"])
@pytest.mark.parametrize("framing", ["length", "chunked"])
def test_only_whole_answers_leave_a_connection_to_reuse(start, backend, buffering, framing):
    gate = start(
        location=f"scrapegate_response_limit 50k; proxy_buffering {buffering};", **KEEPALIVE
    )

    for size in (51200, 10, 200000, 10):
        assert gate.get(f"/?size={size}&framing={framing}").body == content(min(size, 51200))

    assert backend.connections == 2


def test_a_cut_answer_has_no_validators(start):
    gate = start(location="scrapegate_response_limit 10;")

    answer = gate.get("/?size=11&header=ETag:%22x%22&header=Accept-Ranges:bytes")

    assert answer.headers["content-length"] == "10"
    assert not {"etag", "accept-ranges"} & set(answer.headers)


def test_the_cap_counts_decoded_bytes_and_gzip_still_serves_the_client(start, backend):
    gate = start(location="scrapegate_response_limit 50000; gzip on;")

    for framing in FRAMINGS:
        answer = gate.get(f"/?size=90000&framing={framing}", headers={"Accept-Encoding": "gzip"})

        assert gzip.decompress(answer.body) == content(50000)
        assert backend.seen[-1].headers["accept-encoding"] == "identity"


def test_an_answer_compressed_against_our_wish_is_not_cut_but_refused(start):
    gate = start(location="scrapegate_response_limit 10;")

    assert gate.get("/?size=10&header=Content-Encoding:gzip").status == 200
    answer = gate.get("/?size=11&header=Content-Encoding:gzip")
    assert answer.code == "TARGET_RESPONSE_TOO_LARGE"
    assert "content-encoding" not in answer.headers


@pytest.mark.parametrize("protocol", ["1.0", *PROTOCOLS])
@pytest.mark.parametrize("buffering", ["on", "off"])
def test_exceed_error(start, backend, buffering, protocol):
    gate = start(
        location=f"scrapegate_response_limit 20000 exceed=error; proxy_buffering {buffering};"
    )

    for framing in FRAMINGS:
        whole = gate.get(f"/?size=20000&framing={framing}", protocol=protocol)
        assert whole.complete and whole.body == content(20000)

    declared = gate.get("/?size=20001&stall&header=Set-Cookie:a=b", protocol=protocol)
    assert (declared.status, declared.code) == (502, "TARGET_RESPONSE_TOO_LARGE")
    assert declared.complete and "set-cookie" not in declared.headers
    wait_for(lambda: backend.seen[-1].dropped, "the backend to be dropped")

    undeclared = gate.get("/?size=20001&framing=chunked", protocol=protocol)
    assert not undeclared.complete and len(undeclared.body) <= 20000
    assert [entry["gate"] for entry in gate.logged(5)].count("TARGET_RESPONSE_TOO_LARGE") == 2


def test_off_and_head_are_not_cut(start, backend):
    gate = start(location="scrapegate_response_limit off;")
    assert len(gate.get(f"/?size={CAP + 1}", headers={"Accept-Encoding": "br"}).body) == CAP + 1
    assert backend.seen[0].headers["accept-encoding"] == "br"

    gate.reload(location="")
    head = gate.get(f"/?size={CAP + 1}", method="HEAD")
    assert (head.headers["content-length"], MARK in head.headers) == (str(CAP + 1), False)


@pytest.mark.parametrize("sendfile", ["on", "off"])
def test_a_file_that_the_backend_points_to_is_cut_too(start, sendfile):
    gate = start(
        location="scrapegate_response_limit 70000;",
        server=f"location /file {{ internal; sendfile {sendfile}; alias big; }}",
    )
    (gate.directory / "big").write_bytes(content(300000))

    answer = gate.get("/?header=X-Accel-Redirect:/file")

    assert (answer.body, answer.headers[MARK]) == (content(70000), "true")


@pytest.mark.parametrize("framing", FRAMINGS)
def test_a_cut_answer_is_never_cached(start, backend, framing):
    gate = start(
        http="proxy_cache_path cache keys_zone=pages:1m;",
        location="scrapegate_response_limit 50000; proxy_cache pages; proxy_cache_valid 1h;",
    )

    for size in (50000, 50000, 50001, 50001):
        assert gate.get(f"/?size={size}&framing={framing}").body == content(50000)

    assert [seen.sent for seen in backend.seen] == [50000, 50001, 50001]


@pytest.mark.parametrize("framing", FRAMINGS)
def test_a_cut_answer_is_never_stored(start, framing):
    gate = start(location="scrapegate_response_limit 50000; proxy_store on; root .;")

    gate.get(f"/cut?size=50001&framing={framing}")
    gate.get(f"/whole?size=50000&framing={framing}")

    gate.logged(2)
    assert [(gate.directory / name).exists() for name in ("cut", "whole")] == [False, True]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("chunked", [False, True])
def test_the_request_cap(start_either, backend, chunked, protocol):
    gate = start_either(location="client_max_body_size 10000;")
    gate.expect("client intended to send too large")

    answers = [
        gate.get(body=content(size), chunked=chunked, protocol=protocol)
        for size in (9999, 10000, 10001)
    ]

    assert [a.code for a in answers] == [200, 200, "REQUEST_TOO_LARGE"]
    assert answers[2].status == 413
    assert [seen.body for seen in backend.seen] == [content(9999), content(10000)]
    assert gate.get().headers["concurrency-remaining"] == "4"


def test_a_refusal_does_not_ask_for_the_body(start_either):
    gate = start_either()
    headers = {"Expect": "100-continue", "Content-Length": "5"}

    assert gate.send(key=None, method="POST", headers=headers).head().status == 401
    assert gate.send(key=KEY, method="POST", headers=headers).head().status == 100


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("request_", [{"method": "HEAD"}, {"headers": {"If-None-Match": "*"}}])
def test_nothing_is_downloaded_just_for_the_cache(start_either, backend, request_, protocol):
    gate = start_either(
        http="proxy_cache_path cache keys_zone=pages:1m;",
        location="proxy_cache pages; proxy_cache_valid 1h;",
    )

    assert gate.get("/?size=100000&stall", protocol=protocol, **request_).complete
    wait_for(lambda: backend.seen[0].dropped, "the backend to be dropped")


def test_the_rest_of_a_cut_file_is_not_read(start):
    gate = start(
        location="scrapegate_response_limit 1k;",
        server="location /file { internal; alias big; }",
        workers=1,
    )
    with (gate.directory / "big").open("wb") as file:
        file.truncate(1 << 30)

    assert len(gate.get("/?header=X-Accel-Redirect:/file").body) == 1024

    gate.logged(1)
    read = Path(f"/proc/{gate.workers().pop()}/io").read_text().split()[1]
    assert int(read) < 1 << 20


def test_a_cut_range_says_where_it_ends(start):
    gate = start(location="scrapegate_response_limit 1k;")

    answer = gate.get("/?size=5000&status=206&header=Content-Range:bytes+1000-5999/9000")

    assert answer.headers["content-range"] == "bytes 1000-2023/9000"


def test_slices_cannot_go_round_the_cap(start, backend):
    gate = start(location="slice 1k; proxy_set_header Range $slice_range;")
    gate.expect('"slice" cannot be used')

    answer = gate.get("/?size=1024&status=206&header=Content-Range:bytes+0-1023/9000")

    assert (answer.status, len(backend.seen)) == (500, 1)
