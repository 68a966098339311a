#include "unit.h"

#include "core/accounts/sg_credential.h"
#include "core/base/sg_query.h"


TEST(tokens_of_a_scheme)
{
    sg_str_t bearer = sg_literal("bearer");

    assert_text(sg_credential_token(sg_literal(" BEARER \t a b "), bearer),
                "a b");
    assert_text(sg_credential_token(sg_literal("Bearerx"), bearer), "");
    assert_text(sg_credential_token(sg_literal("Bearer "), bearer), "");
    assert_text(sg_credential_token(sg_literal("Basic abc"), bearer), "");
}


TEST(the_key_in_basic_credentials)
{
    assert_text(sg_credential_basic(sg_literal("key:x")), "key");
    assert_text(sg_credential_basic(sg_literal(":key")), "key");
    assert_text(sg_credential_basic(sg_literal("me:sk_a:b")), "sk_a:b");
    assert_text(sg_credential_basic(sg_literal("sk_a\n")), "sk_a");
}


TEST(the_key_among_subprotocols)
{
    uint8_t buf[32];

    assert_text(sg_credential_subprotocol(sg_literal("a, sk_b, c"), true),
                "sk_b");
    assert_text(sg_credential_subprotocol(sg_literal("a, c,"), true), "c");
    assert_text(sg_credential_subprotocol(sg_literal("a, c"), false), "");
    assert_text(sg_credential_list_without(sg_literal("k, a ,k,b"),
                                           sg_literal("k"), buf),
                "a,b");
}


TEST(a_query_keeps_everything_but_the_name)
{
    uint8_t buf[64];

    assert_text(
        sg_query_without(sg_literal("a=%20&T%6fken=1&tokens=2&&token&b"),
                         sg_literal("token"), buf),
        "a=%20&tokens=2&&b");
    assert_text(sg_query_unescape(sg_literal("%41+%4%zz%"), buf), "A+%4%zz%");
}


TEST(no_spelling_of_a_name_keeps_its_value)
{
    static const char *const pieces[] = { "k=SECRET", "%6b=SECRET", "K=SECRET",
                                          "k",        "kk=1",       "a=k",
                                          "=",        "%",          "" };

    for (int round = 0; round < 5000; round++) {
        char    line[256] = "GET /?";
        size_t  len = strlen(line);
        uint8_t buf[256];

        for (uint64_t n = unit_random(8); n; n--) {
            len += sprintf(line + len, "%s&",
                           pieces[unit_random(sg_countof(pieces))]);
        }

        assert_null(strstr(unit_text(sg_query_without(sg_cstr(line + 6),
                                                      sg_literal("k"), buf)),
                           "SECRET"));

        sg_query_mask((uint8_t *) line, len, sg_literal("k"));
        assert_null(strstr(line, "SECRET"));
        assert_null(strstr(line, "kk=*"));
    }
}
