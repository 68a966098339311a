#include "unit.h"

#include "core/limits/sg_window.h"


TEST(rates_are_read_in_nginx_units)
{
    static const struct {
        const char *text;
        sg_rate_t   rate;
    } cases[] = {
        { "500/10s", { 500, 10000 } }, { "25/5m", { 25, 300000 } },
        { "1/1h30m", { 1, 5400000 } }, { " 9 / 250ms ", { 9, 250 } },
        { "100/m", { 100, 60000 } },   { "3/2", { 3, 2000 } },
    };

    sg_rate_t rate;

    for (size_t i = 0; i < sg_countof(cases); i++) {
        assert_null(sg_rate_parse(sg_cstr(cases[i].text), &rate));
        assert_memory_equal(&rate, &cases[i].rate, sizeof(rate));
    }
}


TEST(bad_rates_are_refused)
{
    static const char *const cases[] = {
        "",
        "5",
        "5/",
        "/1s",
        "0/1s",
        "-1/1s",
        "1.5/1s",
        "5/0s",
        "5/1x",
        "5/367d",
        "1000000001/1s",
        "5/99999999999999999999s",
        "5r/s",
    };

    sg_rate_t  rate;
    sg_rates_t rates = { 0 };

    for (size_t i = 0; i < sg_countof(cases); i++) {
        assert_non_null(sg_rate_parse(sg_cstr(cases[i]), &rate));
    }

    assert_null(sg_rates_add(&rates, sg_literal("1/60s")));
    assert_non_null(sg_rates_add(&rates, sg_literal("2/1m")));
}


TEST(a_window_opens_with_the_first_request_and_resets_whole)
{
    sg_rates_t  rates = { 1, { { 2, 100 } } };
    sg_window_t window = { 0 };

    assert_true(sg_windows_charge(&window, &rates, 1030));
    assert_true(sg_windows_charge(&window, &rates, 1120));
    assert_false(sg_windows_charge(&window, &rates, 1129));
    assert_true(sg_windows_charge(&window, &rates, 1130));
    assert_int_equal(sg_windows_quota(&window, &rates, 1140).remaining, 1);
    assert_int_equal(sg_windows_quota(&window, &rates, 1140).reset, 90);
}


static sg_rates_t
random_rates(void)
{
    sg_rates_t rates = { .n = 1 + unit_random(4) };

    for (size_t i = 0; i < rates.n; i++) {
        rates.rate[i] = (sg_rate_t){ 1 + unit_random(9),
                                     1 + 50 * i + unit_random(50) };
    }

    return rates;
}


/*
 * Works out from the log of admitted requests, without the windows' state,
 * whether the rate is used up.
 */
static bool
model_is_spent(const uint64_t *log, size_t n, const sg_rate_t *rate,
               uint64_t now)
{
    uint64_t end = 0, count = 0;

    for (size_t i = 0; i < n; i++) {
        if (log[i] >= end) {
            end = log[i] + rate->length;
            count = 0;
        }

        count++;
    }

    return now < end && count >= rate->count;
}


TEST(windows_agree_with_a_log_and_tell_the_true_reset)
{
    for (int round = 0; round < 300; round++) {
        size_t      n = 0;
        uint64_t    log[200], now = 1, reset;
        sg_rates_t  rates = random_rates();
        sg_window_t windows[SG_RATES_MAX] = { 0 };

        for (int step = 0; step < 200; step++, now += unit_random(15)) {
            bool spent = false;

            for (size_t i = 0; i < rates.n; i++) {
                spent |= model_is_spent(log, n, &rates.rate[i], now);
            }

            assert_int_equal(sg_windows_charge(windows, &rates, now), !spent);

            if (!spent) {
                log[n++] = now;
                continue;
            }

            reset = sg_windows_quota(windows, &rates, now).reset;
            assert_true(sg_windows_spent(windows, &rates, now + reset - 1));
            assert_false(sg_windows_spent(windows, &rates, now + reset));
        }
    }
}


TEST(a_copy_of_a_window_ignores_stale_reports)
{
    sg_window_t copy = { 5, 1000 };

    sg_window_merge(&copy, (sg_window_t){ 4, 998 }, 100, 950);
    assert_memory_equal(&copy, (&(sg_window_t){ 5, 998 }), sizeof(copy));

    sg_window_merge(&copy, (sg_window_t){ 1, 1097 }, 100, 997);
    assert_memory_equal(&copy, (&(sg_window_t){ 1, 1097 }), sizeof(copy));

    sg_window_merge(&copy, (sg_window_t){ 9, 1001 }, 100, 999);
    assert_memory_equal(&copy, (&(sg_window_t){ 1, 1097 }), sizeof(copy));
}


static sg_rates_t
rates_of(const char *text)
{
    sg_rates_t rates = { 0 };

    for (sg_str_t rest = sg_cstr(text); rest.len;) {
        assert_null(sg_rates_add(&rates, sg_str_cut(&rest, ' ')));
    }

    return rates;
}


TEST(rates_are_narrowed_only_where_they_pass_a_bound)
{
    static const char *const cases[][3] = {
        /* the rates, the bounds, and the narrowed rates */
        { "50/1s", "500/10s", "50/1s" },
        { "500/1d", "500/10s", "500/1d" },
        { "51/1s", "500/10s", "51/1s 500/10s" },
        { "126/3s", "500/10s", "126/3s 500/10s" },
        { "501/1d", "500/10s", "501/1d 500/10s" },
        { "9/1s 9/1m", "5/1s 600/1h", "5/1s 9/1m" },
        { "1000000000/1ms", "1000000000/366d",
          "1000000000/1ms 1000000000/366d" },
        { "9/1s 9/2s 9/3s 9/4s 9/5s 9/6s 9/7s 9/8s", "1/1m",
          "1/1m 9/2s 9/3s 9/4s 9/5s 9/6s 9/7s 9/8s" },
        { "3/1d 9/3s 9/4s 9/5s 9/6s 9/7s 9/8s 9/9s", "2/2s",
          "3/1d 2/3s 9/4s 9/5s 9/6s 9/7s 9/8s 9/9s" },
    };

    for (size_t i = 0; i < sg_countof(cases); i++) {
        sg_rates_t rates = rates_of(cases[i][0]);
        sg_rates_t bounds = rates_of(cases[i][1]);
        sg_rates_t narrowed = rates_of(cases[i][2]);

        assert_int_equal(sg_rates_within(&rates, &bounds),
                         strcmp(cases[i][0], cases[i][2]) == 0);

        sg_rates_narrow(&rates, &bounds);
        assert_memory_equal(&rates, &narrowed, sizeof(rates));
    }
}
