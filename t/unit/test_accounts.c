#include "unit.h"

#include "core/accounts/sg_accounts_file.h"
#include "core/base/sg_calendar.h"

#include <time.h>


/* The SHA-256 of "abc". */
#define DIGEST                                                                 \
    "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

#define WITH_PLAN(fields) "{'version':1,'plans':{'p':{" fields "}}}"
#define WITH_WORKSPACE(fields)                                                          \
    "{'version':1,'plans':{'p':{'concurrency':3}},'workspaces':{'w':{'plan':'p'" fields \
    "}}}"
#define WITH_KEY(fields)                                                       \
    WITH_WORKSPACE(",'keys':[{'id':'k','sha256':'" DIGEST "'" fields "}]")


static sg_accounts_t accounts;
static sg_error_t    error;


/* Single quotes stand for double ones. */
static bool
load(const char *text)
{
    char   json[1024];
    size_t n;

    for (n = 0; text[n]; n++) {
        json[n] = (char) (text[n] == '\'' ? '"' : text[n]);
    }

    sg_accounts_free(&accounts);

    return sg_accounts_parse(&accounts, sg_str(json, n), &error);
}


static const sg_key_t *
verify(const char *key, int64_t now)
{
    sg_digest_t digest = sg_digest(sg_cstr(key));

    const sg_key_t *found = sg_accounts_find(&accounts, &digest);

    return sg_key_valid(found, now) ? found : NULL;
}


TEST(defaults_and_overrides)
{
    const sg_limits_t *limits;

    assert_true(load(WITH_KEY(",'scopes':null")));
    assert_null(verify("abd", 0));

    limits = &verify("abc", 0)->workspace->limits;
    assert_int_equal(limits->concurrency, 3);
    assert_int_equal(limits->rates->rate[0].count, 500);
    assert_int_equal(limits->rates->rate[0].length, 10000);
    assert_int_equal(limits->monthly_credits, SG_UNMETERED);
    assert_int_equal(limits->max_batch_size, 50000);
    assert_int_equal(limits->running_jobs, 5000);

    assert_true(load(WITH_WORKSPACE(",'concurrency':0")));
    assert_int_equal(accounts.workspaces[0].limits.concurrency, 0);
}


TEST(a_key_expires_at_its_second)
{
    assert_true(load(WITH_KEY(",'expires':'1970-01-01T02:01:40+02:00'")));
    assert_non_null(verify("abc", 99));
    assert_null(verify("abc", 100));
}


TEST(mistakes_have_a_place_and_a_cause)
{
    static const char *const cases[][2] = {
        { "", "line 1, column 0: not valid JSON" },
        { "{\n'version':1,\n'version':1}", "line 3" },
        { "[]", "the document: must be an object" },
        { "{}", "version: must be the number 1" },
        { "{'version':2,'new':1}", "version: must be the number 1" },
        { "{'version':1,'plans':[]}", "plans: must be an object" },
        { WITH_PLAN(""), "plans.p.concurrency: is required" },
        { WITH_PLAN("'concurrency':'5'"), "without quotes" },
        { WITH_PLAN("'concurrency':-1"),
          "plans.p.concurrency: must be a whole" },
        { WITH_PLAN("'concurrency':1.5"),
          "plans.p.concurrency: must be a whole" },
        { WITH_PLAN("'concurrency':1,'rate':['1/1s','x']"),
          "plans.p.rate[1]: a rate is" },
        { WITH_PLAN("'concurrency':1,'max_batch_size':50001"),
          "from 0 to 50000" },
        { "{'version':1,'workspaces':{'w':{'plan':'q'}}}",
          "workspaces.w.plan: unknown plan" },
        { "{'version':1,'workspaces':{'a}b':{}}}", "workspaces.a}b: an id is" },
        { WITH_WORKSPACE(",'billing_day':32"), "from 1 to 31" },
        { WITH_WORKSPACE(",'keys':[{'id':'k','sha256':'sk_a'}]"),
          "not the key itself" },
        { WITH_KEY(",'revoked':'no'"),
          "keys[0].revoked: must be true or false" },
        { WITH_KEY(",'expires':'2030-02-30'"),
          "keys[0].expires: must be a date" },
        { WITH_KEY(",'allow':['10.0.0.0/8','me']"),
          "keys[0].allow[1]: not an address" },
        { WITH_KEY(",'allow':[]"), "leave it out" },
        { WITH_KEY("},{'id':'j','sha256':'" DIGEST "'"),
          "keys[1].sha256: duplicate digest" },
        { WITH_KEY("},{'id':'k'"), "keys[1].id: duplicate id" },
    };

    for (size_t i = 0; i < sg_countof(cases); i++) {
        assert_false(load(cases[i][0]));

        if (strstr(error.text, cases[i][1]) == NULL) {
            fail_msg("\"%s\" lacks \"%s\"", error.text, cases[i][1]);
        }
    }
}


TEST(a_key_pasted_by_mistake_is_not_quoted)
{
    assert_false(load("{'version':1 'sk_secret'}"));
    assert_null(strstr(error.text, "secret"));
}


TEST(a_damaged_file_loads_or_says_why_not)
{
    static const char sound[] = WITH_KEY(
        ",'scopes':['a'],'allow':'::1','rate':['1/1s'],'expires':'2030-01-01'");

    char text[sizeof(sound)];

    for (int round = 0; round < 5000; round++) {
        memcpy(text, sound, sizeof(sound));
        text[unit_random(sizeof(sound) - 1)] =
            sound[unit_random(sizeof(sound))];
        error.text[0] = '\0';

        assert_true(load(text)
                    || (strstr(error.text, ": ") && accounts.index == NULL));
    }
}


TEST(times_agree_with_the_c_library)
{
    char    text[32];
    int64_t seconds;

    for (int round = 0; round < 20000; round++) {
        time_t moment = (time_t) unit_random(UINT32_MAX);

        (void) strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S.5Z",
                        gmtime(&moment));

        assert_true(sg_time_parse(sg_cstr(text), &seconds));
        assert_int_equal(seconds, moment);
        assert_true(sg_time_parse(sg_str(text, 10), &seconds));
        assert_int_equal(seconds, moment - moment % 86400);
        assert_false(sg_time_parse(sg_str(text, 19), &seconds));
    }
}


static void
expect_period(const char *now, int day, const char *start, const char *end)
{
    int64_t     moment;
    sg_period_t wanted, period;

    assert_true(sg_time_parse(sg_cstr(now), &moment));
    assert_true(sg_time_parse(sg_cstr(start), &wanted.start));
    assert_true(sg_time_parse(sg_cstr(end), &wanted.end));

    period = sg_billing_period(moment, day);
    assert_memory_equal(&period, &wanted, sizeof(period));
}


TEST(a_period_begins_on_the_billing_day_or_the_last)
{
    expect_period("2030-01-14T23:59:59Z", 15, "2029-12-15", "2030-01-15");
    expect_period("2030-12-15", 15, "2030-12-15", "2031-01-15");
    expect_period("2030-02-27", 31, "2030-01-31", "2030-02-28");
    expect_period("2032-02-29", 30, "2032-02-29", "2032-03-30");
}


TEST(periods_follow_each_other_without_a_gap)
{
    for (int round = 0; round < 20000; round++) {
        int         day = 1 + (int) unit_random(31);
        int64_t     now = (int64_t) unit_random(UINT32_MAX);
        sg_period_t period = sg_billing_period(now, day);

        assert_true(period.start <= now && now < period.end);
        assert_in_range((period.end - period.start) / 86400, 28, 31);
        assert_int_equal(sg_billing_period(period.end, day).start, period.end);
    }
}
