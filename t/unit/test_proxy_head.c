#include "unit.h"

#include "core/proxy/sg_proxy_head.h"


static uint8_t out[1024];


static sg_str_t
request_for_target(const char *head)
{
    sg_proxy_request_t request;

    assert_null(sg_proxy_request_parse(sg_cstr(head), &request));

    return sg_str(out, sg_proxy_request_write(out, &request) - out);
}


TEST(a_proxy_request_names_its_host_as_a_target_would)
{
    static const struct {
        const char *line, *host;
        unsigned    port;
        bool        is_private;
    } cases[] = {
        { "CONNECT Example.COM.:443", "example.com", 443, false },
        { "CONNECT intranet:8443", "intranet", 8443, false },
        { "CONNECT [2001:DB8::1]:443", "2001:db8::1", 443, false },
        { "CONNECT [::ffff:10.0.0.1]:80", "10.0.0.1", 80, true },
        { "CONNECT [64:ff9b::a00:1]:80", "64:ff9b::a00:1", 80, true },
        { "CONNECT 2130706433:80", "127.0.0.1", 80, true },
        { "GET http://0251.254.0.1", "169.254.0.1", 80, true },
        { "GET HTTP://a.localhost:/", "a.localhost", 80, true },
        { "GET http://[::1]?a:1", "::1", 80, true },
        { "GET http://a.test#@b.test:81/", "a.test", 80, false },
    };

    char               head[128];
    sg_proxy_request_t request;

    for (size_t i = 0; i < sg_countof(cases); i++) {
        (void) snprintf(head, sizeof(head), "%s HTTP/1.1\r\n\r\n",
                        cases[i].line);

        assert_null(sg_proxy_request_parse(sg_cstr(head), &request));
        assert_string_equal(request.host.text, cases[i].host);
        assert_int_equal(request.port, cases[i].port);
        assert_int_equal(request.host_is_private, cases[i].is_private);
    }
}


TEST(a_proxy_request_that_could_be_read_in_two_ways_is_refused)
{
    static const char *heads[] = {
        "CONNECT a.test HTTP/1.1\r\n\r\n",
        "CONNECT a.test:0 HTTP/1.1\r\n\r\n",
        "CONNECT a.test:65616 HTTP/1.1\r\n\r\n",
        "CONNECT a.test:80/b HTTP/1.1\r\n\r\n",
        "CONNECT ::1:80 HTTP/1.1\r\n\r\n",
        "CONNECT [10.0.0.0/8]:80 HTTP/1.1\r\n\r\n",
        "GET http://a.test@b.test/ HTTP/1.1\r\n\r\n",
        "GET http://a.test\\b.test/ HTTP/1.1\r\n\r\n",
        "GET https://a.test/ HTTP/1.1\r\n\r\n",
        "GET /a HTTP/1.1\r\nHost: a.test\r\n\r\n",
        "GET http://a.test/ b HTTP/1.1\r\n\r\n",
        "GET http://a.test/ HTTP/1.1\r\nA: b\rC: d\r\n\r\n",
        "GET http://a.test/ HTTP/1.1\r\nA : b\r\n\r\n",
        "GET http://a.test/ HTTP/1.1\r\nA: b\r\n c: d\r\n\r\n",
        "PUT http://a.test/ HTTP/1.1\r\nContent-Length: +1\r\n\r\n",
        "PUT http://a.test/ HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n",
        "PUT http://a.test/ HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
        "PUT http://a/ HTTP/1.1\nContent-Length:1\nTransfer-Encoding:chunked\n\n",
    };

    sg_proxy_request_t request;

    for (size_t i = 0; i < sg_countof(heads); i++) {
        if (sg_proxy_request_parse(sg_cstr(heads[i]), &request) == NULL) {
            fail_msg("%s", heads[i]);
        }
    }
}


TEST(the_target_gets_no_field_that_is_for_the_proxy)
{
    assert_text(request_for_target("GET http://a.test:81?q HTTP/1.1\r\n"
                                   "Host: b.test\r\n"
                                   "authorization: basic dDp0\r\n"
                                   "Proxy-Connection: keep-alive\r\n"
                                   "PROXY-AUTHORIZATION: Basic dDp0\r\n"
                                   "Authorization: Basic b3du\r\n"
                                   "x_y: z\r\n\r\n"),
                "GET /?q HTTP/1.1\r\nHost: a.test:81\r\nConnection: close\r\n"
                "Authorization: Basic b3du\r\nx_y: z\r\n\r\n");

    assert_text(
        request_for_target("GET http://192.0.2.1/ HTTP/1.0\nHost: b.test\n\n"),
        "GET / HTTP/1.0\r\nHost: b.test\r\nConnection: close\r\n\r\n");
}


TEST(a_response_cannot_keep_the_connection_or_speak_for_the_proxy)
{
    sg_str_t head = sg_literal("HTTP/1.1 200 OK\r\n"
                               "Connection : keep-alive,\r\n more\r\n"
                               "X-Scrapegate-Error: PRIVATE_ADDRESS\n"
                               "A: b\rConnection: keep-alive\r\n c\r\n\r\n");

    assert_text(sg_str(out, sg_proxy_response_write(out, head) - out),
                "HTTP/1.1 200 OK\r\n"
                "Connection: close\r\nProxy-Connection: close\r\n"
                "A: b Connection: keep-alive\r\n c\r\n\r\n");
}


TEST(a_chunked_body_ends_after_its_trailers)
{
    static const struct {
        const char     *text;
        size_t          taken;
        sg_proxy_body_e state;
    } cases[] = {
        { "0\r\n\r\nGET", 5, SG_BODY_ENDED },
        { "5;a=b\r\n0\r\n\r\n\r\n0\r\nA: b\r\n\r\nGET", 25, SG_BODY_ENDED },
        { "A\r\n0\r\n\r\n", 8, SG_BODY_DATA },
        { "1\na", 1, SG_BODY_MALFORMED },
        { "1\r\nab", 4, SG_BODY_MALFORMED },
        { "\r\n", 0, SG_BODY_MALFORMED },
        { "10000000000000000\r\n", 16, SG_BODY_MALFORMED },
    };

    sg_proxy_body_t body;

    for (size_t i = 0; i < sg_countof(cases); i++) {
        body = sg_proxy_body_in_chunks();

        assert_int_equal(sg_proxy_body_take(&body, sg_cstr(cases[i].text)),
                         cases[i].taken);
        assert_int_equal(body.state, cases[i].state);
    }
}
