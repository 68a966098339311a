#include "unit.h"

#include "runner/batch/sg_retry.h"


#define OUTAGE_WAIT 60000
#define START       1000000


static bool
try_and_fail(sg_retry_t *r, sg_tries_t *tries, sg_trouble_e trouble,
             int64_t now)
{
    sg_retry_begin(r, tries);

    return sg_retry_fail(r, tries, trouble, 0, now);
}


static void
succeed(sg_retry_t *r, int count)
{
    while (count--) {
        sg_tries_t tries = { 0 };

        sg_retry_begin(r, &tries);
        sg_retry_succeed(r, &tries);
    }
}


static void
fail_new_inputs(sg_retry_t *r, int count, sg_trouble_e trouble)
{
    while (count--) {
        sg_tries_t tries = { 0 };

        assert_false(try_and_fail(r, &tries, trouble, START));
    }
}


/* Tries one input each second, and returns the try that ends it, or 0. */
static int
tries_until_error(sg_retry_t *r, sg_trouble_e trouble, int successes_between)
{
    sg_tries_t tries = { 0 };

    for (int n = 0; n < 1000; n++) {
        if (try_and_fail(r, &tries, trouble, START + n * 1000)) {
            return n + 1;
        }

        succeed(r, successes_between);
    }

    return 0;
}


TEST(an_input_that_always_fails_ends_when_its_trouble_allows)
{
    static const struct {
        sg_trouble_e trouble;
        int          successes_between;
        int          tries;
    } cases[] = {
        { SG_TROUBLE_FAILED, 0, 3 },    { SG_TROUBLE_FAILED, 5, 3 },
        { SG_TROUBLE_BUSY, 0, 62 },     { SG_TROUBLE_BUSY, 5, 3 },
        { SG_TROUBLE_BROKEN, 0, 20 },   { SG_TROUBLE_BROKEN, 5, 20 },
        { SG_TROUBLE_ELSEWHERE, 0, 0 }, { SG_TROUBLE_ELSEWHERE, 5, 0 },
    };

    for (size_t i = 0; i < sg_countof(cases); i++) {
        sg_retry_t r = { .outage_wait = OUTAGE_WAIT };

        assert_int_equal(
            tries_until_error(&r, cases[i].trouble, cases[i].successes_between),
            cases[i].tries);
    }
}


TEST(an_outage_spends_no_attempt_until_the_outage_wait_has_passed)
{
    sg_retry_t r = { .outage_wait = OUTAGE_WAIT };

    fail_new_inputs(&r, 7, SG_TROUBLE_FAILED);
    assert_false(sg_retry_is_probing(&r));
    assert_int_equal(tries_until_error(&r, SG_TROUBLE_FAILED, 0), 63);
    assert_true(sg_retry_is_probing(&r));

    succeed(&r, 1);
    assert_false(sg_retry_is_probing(&r));
}


TEST(the_outage_wait_does_not_pass_while_an_earlier_try_may_succeed)
{
    sg_retry_t r = { .outage_wait = OUTAGE_WAIT };
    sg_tries_t slow = { 0 };

    sg_retry_begin(&r, &slow);
    assert_int_equal(tries_until_error(&r, SG_TROUBLE_BUSY, 0), 0);

    sg_retry_end(&r, &slow);
    assert_int_equal(tries_until_error(&r, SG_TROUBLE_BUSY, 0), 62);
}


TEST(a_backend_that_refuses_half_of_all_inputs_takes_many_tries_to_end_one)
{
    sg_retry_t r = { .outage_wait = OUTAGE_WAIT };

    for (int i = 0; i < 15; i++) {
        fail_new_inputs(&r, 1, SG_TROUBLE_BUSY);
        succeed(&r, 1);
    }

    sg_tries_t tries = { 0 };
    int        n = 1;

    assert_false(try_and_fail(&r, &tries, SG_TROUBLE_BUSY, START));
    succeed(&r, 1);

    while (!try_and_fail(&r, &tries, SG_TROUBLE_BUSY, START)) {
        n++;
    }

    assert_in_range(n, 17, 21);
}


TEST(an_input_that_outlives_a_busy_answer_gives_the_others_more_tries)
{
    sg_retry_t r = { .outage_wait = OUTAGE_WAIT };
    sg_tries_t lucky = { 0 };

    assert_false(try_and_fail(&r, &lucky, SG_TROUBLE_BUSY, START));
    sg_retry_begin(&r, &lucky);
    sg_retry_succeed(&r, &lucky);
    succeed(&r, 1000);

    assert_int_equal(tries_until_error(&r, SG_TROUBLE_BUSY, 5), 6);
    assert_int_equal(tries_until_error(&r, SG_TROUBLE_FAILED, 5), 3);
}


TEST(probes_grow_rarer_and_obey_retry_after)
{
    sg_retry_t r = { .outage_wait = OUTAGE_WAIT };
    sg_tries_t tries = { 0 };

    fail_new_inputs(&r, 8, SG_TROUBLE_ELSEWHERE);

    sg_retry_note_start(&r, 20, START + 16000);
    assert_int_equal(r.next_probe, START + 18000);

    sg_retry_note_start(&r, 20, START + 3600000);
    assert_int_equal(r.next_probe, START + 3630000);

    sg_retry_begin(&r, &tries);
    assert_false(
        sg_retry_fail(&r, &tries, SG_TROUBLE_BUSY, 100000, START + 3600000));
    assert_int_equal(r.next_probe, START + 3700000);
    assert_int_equal(tries.due, START + 3700000);
}


TEST(a_late_success_does_not_turn_an_outage_into_errors)
{
    sg_retry_t r = { .outage_wait = OUTAGE_WAIT };
    sg_tries_t slow = { 0 }, inputs[20] = { 0 };

    sg_retry_begin(&r, &slow);

    for (int round = 0; round < 10; round++) {
        for (size_t i = 0; i < sg_countof(inputs); i++) {
            assert_false(
                try_and_fail(&r, &inputs[i], SG_TROUBLE_FAILED, START));
        }

        if (round == 0) {
            sg_retry_succeed(&r, &slow);
        }
    }
}


TEST(inputs_that_failed_among_successes_are_no_outage_at_the_end_of_a_list)
{
    sg_retry_t r = { .outage_wait = OUTAGE_WAIT };
    sg_tries_t inputs[20] = { 0 };

    for (int round = 0; round < 3; round++) {
        for (size_t i = 0; i < sg_countof(inputs); i++) {
            assert_int_equal(
                try_and_fail(&r, &inputs[i], SG_TROUBLE_FAILED, START),
                round == 2);
            succeed(&r, round == 0 ? 3 : 0);
        }
    }
}


TEST(a_backend_that_comes_back_busy_ends_no_input_after_three_tries)
{
    sg_retry_t r = { .outage_wait = OUTAGE_WAIT };
    sg_tries_t inputs[40] = { 0 };

    for (size_t i = 0; i < sg_countof(inputs); i++) {
        assert_false(try_and_fail(&r, &inputs[i], SG_TROUBLE_ELSEWHERE, START));
    }

    for (size_t done = 0; done < sg_countof(inputs); done++) {
        sg_retry_begin(&r, &inputs[done]);
        sg_retry_succeed(&r, &inputs[done]);

        for (size_t i = done + 1; done % 4 == 3 && i < sg_countof(inputs); i++)
        {
            assert_false(try_and_fail(&r, &inputs[i], SG_TROUBLE_BUSY, START));
        }
    }
}


TEST(successes_from_before_an_outage_do_not_count_against_an_input)
{
    sg_retry_t r = { .outage_wait = OUTAGE_WAIT };
    sg_tries_t slow = { 0 };

    sg_retry_begin(&r, &slow);
    succeed(&r, 4);
    assert_false(sg_retry_fail(&r, &slow, SG_TROUBLE_BUSY, 0, START));

    for (int n = 1; n < 30; n++) {
        assert_false(
            try_and_fail(&r, &slow, SG_TROUBLE_BUSY, START + n * 1000));
    }
}


TEST(an_announced_outage_is_waited_out_for_ten_times_its_retry_after)
{
    int64_t    now = START;
    sg_retry_t r = { .outage_wait = OUTAGE_WAIT };
    sg_tries_t tries = { 0 };

    do {
        now = tries.due ? tries.due : now;
        sg_retry_begin(&r, &tries);
    } while (!sg_retry_fail(&r, &tries, SG_TROUBLE_BUSY, 120000, now));

    assert_int_equal(now - START, 11 * 120000);
}


TEST(a_list_that_fails_goes_at_the_pace_of_its_slots_after_the_outage_wait)
{
    sg_retry_t r = { .outage_wait = OUTAGE_WAIT };
    sg_tries_t refused = { 0 };

    fail_new_inputs(&r, 8, SG_TROUBLE_FAILED);
    sg_retry_note_start(&r, 5, START + 3600000);
    assert_int_equal(r.next_probe, START + 3600200);

    sg_retry_begin(&r, &refused);
    sg_retry_skip(&r, &refused);
    assert_int_equal(r.next_probe, 0);
}
