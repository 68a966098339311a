"""Rules fail closed: a shape or a member that they do not expect is refused."""

import gzip

import pytest

from harness.gate import KEY, accounts

BAD = "VALIDATION_FAILED"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
PRIVATE = "http://127.0.0.1:1/"


def message(answer):
    return 200 if answer.status == 200 else answer.json["error"]["message"]


def test_a_path_that_needs_an_object_or_a_list(start, backend):
    gate = start(
        location="""
            scrapegate_target url;
            scrapegate_check_number options.wait max=5;
            scrapegate_check_absent steps[].file;"""
    )
    cases = [
        ([["url", PRIVATE]], "The body must be an object."),
        ([], "The body must be an object."),
        ('"{\\"url\\":1}"', "The body must be an object."),
        ("null", "The body must be an object."),
        ("false", "The body must be an object."),
        ("7", "The body must be an object."),
        ({"options": [["wait", 9]]}, "options must be an object."),
        ({"OPTIONS": [["wait", 9]]}, "options must be an object."),
        ({"options": '{"wait": 9}'}, "options must be an object."),
        ({"options": True}, "options must be an object."),
        ({"steps": {"0": {"file": "a"}}}, "steps must be a list."),
        ({"steps": [[["file", "a"]]]}, "Each element of steps must be an object."),
        ({"steps": ["file"]}, "Each element of steps must be an object."),
        ({"options": None, "steps": [None, {}], "other": [["url", PRIVATE]]}, 200),
        ({"options": False, "steps": []}, 200),
    ]

    assert [(body, message(gate.post(body))) for body, _ in cases] == cases
    assert len(backend.seen) == 2
    assert gate.post({"options": 1}).json["error"]["details"] == {"field": "options.wait"}


def test_a_shape_that_another_rule_expects(start):
    gate = start(
        http="scrapegate_check_absent proxy;",
        location="""
            scrapegate_target url [].url;
            scrapegate_check_text formats[] html;
            scrapegate_check_text formats[].type pdf;
            scrapegate_check_text mode a;
            scrapegate_check_absent mode.b;
            scrapegate_check_number shot.quality max=9;
            scrapegate_rendered 1m if=shot;""",
    )
    good = [{"url": "a.test"}, [{"url": "a.test"}], {"formats": ["html", {"type": "pdf"}]}]
    bad = [[["url", PRIVATE]], [PRIVATE], [{"proxy": 1}], {"formats": [{"type": "llm"}]}]
    bad += [{"formats": ["llm"]}, {"formats": [["html"]]}, {"shot": [["quality", 99]]}]

    assert [gate.post(body).code for body in [*good, {"shot": True}]] == [200] * 4
    assert [gate.post(body).code for body in [*bad, {"mode": {}}]] == [BAD] * 8


def test_shapes_in_a_query_and_a_form(start):
    gate = start(
        location="scrapegate_fields_in json query form; scrapegate_target url;"
        "scrapegate_check_number options.wait max=5;"
    )
    cases = {
        "options[wait]=5": 200,
        "options=&options=false": 200,
        "t=1&null=true": 200,
        "options=%7B%22wait%22:9%7D": BAD,
        "options[0][0]=wait&options[0][1]=9": BAD,
        f"url%3D{PRIVATE}%3Fa=b": BAD,
    }

    assert {query: gate.get(f"/?{query}").code for query in cases} == cases
    assert {form: gate.post(form, headers=FORM).code for form in cases} == cases
    assert gate.post([["url", PRIVATE]], headers=FORM).code == BAD

    gate.reload(
        location="scrapegate_fields_in query; scrapegate_rendered 1m if=a;"
        "scrapegate_check_absent a.b;"
    )
    assert [gate.get(f"/?{query}").code for query in ("a=1", "a[0][0]=b")] == [200, BAD]


def test_a_rule_for_the_query_expects_nothing_of_the_body(start):
    gate = start(location="scrapegate_check_number query:a.b max=1;")

    assert [gate.post(body).code for body in ([1], {"a": 1}, "7")] == [200] * 3


def test_only_listed_members(start):
    gate = start(
        server="scrapegate_check_only . url options steps unused;",
        location="""
            scrapegate_check_only . url options steps other;
            scrapegate_check_only options a b;
            scrapegate_check_only options proxy;
            scrapegate_check_only options.proxy;
            scrapegate_check_only steps[] click;""",
    )
    good = {"url": {"x": 1}, "options": {"a": 1, "b": [], "proxy": {}}, "steps": [{"click": 1}]}
    cases = [
        ({"more": 1}, "more"),
        ({"other": 1}, "other"),
        ({"unused": 1}, "unused"),
        ({"URL": 1}, "URL"),
        ({"options": {"c": False}}, "options.c"),
        ({"options": {"proxy": {"url": "a"}}}, "options.proxy.url"),
        ({"steps": [{}, {"run": {}}]}, "steps[].run"),
        ({'a"\\\n<é': 1}, 'a"\\?<??'),
        ({'"' * 5000: 1}, '"' * 49),
    ]

    assert gate.post(good).status == gate.post({"more": None}, "/?more=1").status == 200
    assert gate.post('{"\\u0075rl": 1}').status == 200
    for body, field in cases:
        error = gate.post(body).json["error"]
        assert (error["details"], error["message"]) == (
            {"field": field},
            f"{field} may not be set.",
        )
    assert gate.post({"options": {"proxy": {"url": None}}}).code == BAD
    for body in ({"": 1}, {"options": [["c", 1]]}, {"options": {"proxy": "a"}}, [["more", 1]]):
        assert gate.post(body).code == BAD, body


def test_only_listed_parameters(start):
    gate = start(
        location="""
            scrapegate_key_from query=token header=x-api-key;
            scrapegate_fields_in query form;
            scrapegate_check_only . a list o;
            scrapegate_check_only o b;"""
    )
    cases = {
        "a=1&list[]=2&list[0][x]=3&o[b]=4&&": 200,
        "%61=1": 200,
        "b=": BAD,
        "A=1": BAD,
        "a=1;b=2": BAD,
        "a.b=1": BAD,
        "a[b=1": BAD,
        "[a]=1": BAD,
        "o[c]=1": BAD,
        "o=x": BAD,
    }
    file = '--B\r\nContent-Disposition: form-data; name="b"; filename="f"\r\n\r\nx\r\n--B--\r\n'

    assert {query: gate.get(f"/?{query}").code for query in cases} == cases
    assert {form: gate.post(form, headers=FORM).code for form in cases} == cases
    assert gate.post(file, headers={"Content-Type": "multipart/form-data; boundary=B"}).code == BAD
    assert gate.get(f"/?a=1&token={KEY}", key=None).status == 200


def test_as_many_rules_as_a_location_may_have(start):
    outer, inner = (" ".join(f"{letter}{n}" for n in range(64)) for letter in "ab")
    gate = start(
        server=f"scrapegate_check_absent {outer};", location=f"scrapegate_check_absent {inner};"
    )

    assert [gate.post({name: 1}).code for name in ("a0", "a63", "b0", "b63", "c")] == [BAD] * 4 + [
        200
    ]
    gate.configure(http="scrapegate_check_absent c;")
    assert "128 fields at most" in gate.check()


def test_forbidden_text(start):
    gate = start(location="""scrapegate_check_without url '"' <script %2f if=post;""")
    cases = [
        ({"url": 'a"b'}, 200),
        ({"url": "a" * 3000, "post": None}, 200),
        ({"url": "a<b%2", "post": ""}, 200),
        ({"url": 'a"b', "post": ""}, 'url must not contain ".'),
        ({"post": 0, "URL": "%2F"}, "url must not contain %2f."),
        ({"url": "a" * 3000 + '"', "post": ""}, "url must have at most 2048 bytes."),
        ({"url": ['"'], "post": ""}, "url must be a string."),
    ]

    assert [(body, message(gate.post(body))) for body, _ in cases] == cases


def test_urls_beside_the_target_and_pages_in_its_place(start):
    gate = start(location="scrapegate_target url inline=raw:; scrapegate_check_url base;")

    assert gate.post({"url": "a.test", "base": "https://b.test"}).status == 200
    assert gate.post({"url": "raw:<p>" + "x" * 5000}).status == 200
    assert [entry["target"] for entry in gate.logged(2)].count("a.test") == 1
    for body in ({"base": PRIVATE}, {"base": "raw:a"}, {"url": " raw:a"}, {"url": "file:/raw:"}):
        assert gate.post(body).code == BAD, body


def test_a_target_that_the_backend_decodes(start):
    gate = start(location="scrapegate_target url decoded=on;")
    good = ["http://u:p@a.test/@b?c=%2F&d#@e", "a.test?u=a@b%20", "http://a.test#top"]
    bad = [f"http://127.0.0.1{slash}@a.test/" for slash in ("%2F", "%252F", "&sol;")]
    bad += ["http://a.test#@127.0.0.1/", "http://a.test#" + "x" * 3000 + "@127.0.0.1/"]

    assert [gate.post({"url": url}).code for url in good + bad] == [200] * 3 + [BAD] * 5


def test_a_body_of_a_type_that_has_no_fields(start, backend):
    gate = start(
        location="""
            scrapegate_fields_in json query form;
            scrapegate_target url;
            scrapegate_unchecked_types application/javascript;"""
    )
    script = "{ let a = 1;url=location.href }"

    def code(kind, path="/?url=a.test", body=script, **headers):
        return gate.post(body, path, {"Content-Type": kind, **headers}).code

    assert code("application/javascript") == code("Application/JavaScript; charset=utf-8") == 200
    assert backend.seen[-1].body == script.encode()
    assert (
        code("application/javascript", body=gzip.compress(b"1"), **{"Content-Encoding": "gzip"})
        == 200
    )
    assert code("application/javascript", f"/?url={PRIVATE}") == BAD
    for kind in (
        "application/javascript; a=application/json",
        "application/javascriptx",
        "text/plain",
    ):
        assert code(kind) == "INVALID_BODY", kind


@pytest.mark.parametrize("form", ["nested", "flat"])
def test_a_402_names_the_price_and_its_fields(start_node, form):
    gate = start_node(
        accounts=accounts(monthly_credits=25),
        location=f"""
            scrapegate_error_format {form};
            scrapegate_check_number limit max=20 default=10;
            scrapegate_cost 1 per=limit per=sources[];""",
    )

    error = gate.post({"sources": ["a", "b", "c"]}).json["error"]

    text = error if form == "flat" else error["message"]
    assert text.endswith("It may cost 30, because limit counts as 10 and sources[] counts as 3.")
    assert form == "flat" or (error["details"]["cost"], error["details"]["field"]) == (30, "limit")
    assert gate.post({"limit": 4, "sources": ["a", "b"]}).headers["x-request-cost"] == "8"
    assert gate.post({}).headers["x-request-cost"] == "10"


@pytest.mark.parametrize("form", ["status", "detail"])
def test_errors_with_the_members_that_a_client_reads(start, form):
    gate = start(
        http=f"scrapegate_error_format {form};",
        server="location = /usage { scrapegate_usage; }",
        location="scrapegate_check_only . a;",
    )

    for answer in (gate.post({'"': 1}), gate.get(key=None), gate.post({}, "/usage")):
        text = answer.json["error"]["message"]
        more = {"status": "error", "message": text} if form == "status" else {"detail": text}
        assert answer.json == {"error": answer.json["error"], **more}
