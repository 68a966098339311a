#include "unit.h"

#include "core/inspect/sg_host.h"


static void
expect(const char *urls, sg_url_e kind, const char *text)
{
    sg_str_t  url, rest = sg_cstr(urls);
    sg_host_t host;

    while (rest.len) {
        url = sg_str_cut(&rest, '|');

        if (sg_url_host(url, false, &host) != kind) {
            fail_msg("\"%s\" is not of kind %d", unit_text(url), kind);
        }

        if (text) {
            assert_text(sg_host_text(&host), text);
        }
    }
}


TEST(one_host_in_many_spellings)
{
    expect(
        "http://a.test|HTTPS://A.Test.:443/b@c|a.test|a.test:81/x?y|//a.test#@b|"
        " http:/u:p@w@a.test \n|https:a.test|u@a.test|http://%61.test:/|http://ａ。test",
        SG_URL_PUBLIC, "a.test");
    expect("BÜCHER.example|xn--bcher-kva.example", SG_URL_PUBLIC,
           "xn--bcher-kva.example");
    expect("i❤.ws", SG_URL_PUBLIC, "xn--i-7iq.ws");
    expect("https://shop-.bücher.example/", SG_URL_PUBLIC,
           "shop-.xn--bcher-kva.example");
    expect("-a.r4--b._c.xn--bcher-kva.bücher-.example", SG_URL_PUBLIC,
           "-a.r4--b._c.xn--bcher-kva.xn--bcher--3ya.example");
    expect("http://a+b.bücher.example", SG_URL_MALFORMED, "");
    expect("8.8.8.8|0x8080808|010.8.2056.|[::ffff:808:808]:80", SG_URL_PUBLIC,
           "8.8.8.8");
    expect("http://[2606:4700:0::1111]/", SG_URL_PUBLIC, "2606:4700::1111");
}


TEST(private_hosts_in_any_spelling)
{
    expect(
        "127.0.0.1|http://127.1|2130706433|0x7f000001|0177.0.0.01|http://a.test@127.0.0.1|"
        "１２７。０。０。１|%31%32%37.0.0.1.|http://[::ffff:127.0.0.1]",
        SG_URL_PRIVATE, "127.0.0.1");
    expect(
        "localhost|http://LocalHost.:80|a.localhost|ⓛocalhost|0|10.255.255.255|172.16.0.0|"
        "172.31.255.255|192.168.0.1|169.254.169.254|100.64.0.1|224.0.0.1|[::]|[::1]|[::10.0.0.1]|"
        "[fd00::1]|[fe80::1]|[64:ff9b::7f00:1]|[2002:a00:1::]",
        SG_URL_PRIVATE, NULL);
    expect(
        "11.0.0.0|172.32.0.0|172.15.255.255|100.128.0.0|localhost.test|[64:ff9b::808:808]",
        SG_URL_PUBLIC, NULL);
}


TEST(what_is_no_http_url)
{
    sg_host_t host;

    expect(
        "file:///etc/passwd|file:1/../etc|javascript:f()@a.test|data:text/html,a|"
        "view-source:http://a.test|ftp://a.test|ht\ttp://a.test|localhost:80",
        SG_URL_NOT_HTTP, NULL);
    expect(
        " |/etc/passwd|http://|http://a.test\\@127.0.0.1|http://a.test @b|http://a:b|"
        "http://a.test:99999|http://1.2.3.4.5|http://256.0.0.1|http://a%00.test|"
        "http://[fe80::1%25lo]|http://[::1]x|http://\xff|http://a%2fb",
        SG_URL_MALFORMED, "");

    assert_int_equal(sg_url_host(sg_literal("http://a.test"), true, &host),
                     SG_URL_MALFORMED);
    assert_int_equal(sg_url_host(sg_literal("http://a.test/"), true, &host),
                     SG_URL_PUBLIC);
}
