#include "unit.h"

#include "core/base/sg_regex_paths.h"


static char   spelled[1024];
static size_t count;


static void
collect(sg_str_t path, void *data)
{
    size_t len = strlen(spelled);

    (void) snprintf(spelled + len, sizeof(spelled) - len, "%s%.*s",
                    len ? " " : "", (int) path.len, path.data);
    count++;
}


static const char *
spell(sg_str_t regex)
{
    spelled[0] = '\0';
    count = 0;
    sg_regex_paths(regex, collect, NULL);

    return spelled;
}


TEST(regex_paths_are_spelled_out)
{
    static const char *const cases[][2] = {
        { "^/v2/scrape$", "/v2/scrape" },
        { "^/(?:render\\.(?:html|png)|run)$", "/render.html /render.png /run" },
        { "^(?:/a)?/(?<name>b|c)$", "/b /c /a/b /a/c" },
        { "^/https?:/", "/http:/ /https:/" },
        { "^/a$|^/b$", "/a /b" },
        { "^/a(?:[.;|)][^/]*)?/*$", "/a" },
        { "^/v[12]/crawl$", "/v1/crawl /v2/crawl" },
        { "^/(a|\\d+|b{2}|[cd]|[1-3]|[45]+)$", "/a" },
        { "^/(?!a)b", "" },
        { "\\.json$", "" },
        { "", "" },
    };

    size_t i;

    for (i = 0; i < sg_countof(cases); i++) {
        assert_string_equal(spell(sg_cstr(cases[i][0])), cases[i][1]);
    }
}


TEST(regex_paths_are_bounded_for_any_text)
{
    static const char alphabet[] = "//a?a?a?a1(()|[]\\*^<>:";

    size_t   i, len;
    uint8_t *text;
    unsigned round;

    (void) spell(sg_literal("/a?b?c?d?e?f?g?h?i?j?k?l?m?n?o?p?q?r?s?t?u?v?"));
    assert_in_range(count, 1, 1000);

    for (round = 0; round < 5000; round++) {
        len = 1 + unit_random(round % 10 ? 20 : 300);
        text = malloc(len);
        assert_non_null(text);

        for (i = 0; i < len; i++) {
            text[i] = alphabet[unit_random(sizeof(alphabet) - 1)];
        }

        (void) spell(sg_str(text, len));
        assert_in_range(count, 0, 1000);
        free(text);
    }
}
