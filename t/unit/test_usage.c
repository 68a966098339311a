#include "unit.h"

#include <math.h>
#include <string.h>

#include "core/limits/sg_diagnosis.h"
#include "core/shm/sg_retry_table.h"
#include "core/shm/sg_ring_cache.h"


static sg_tally_t
tally_of(const sg_counts_t *counts)
{
    sg_tally_t tally = { 0 };

    for (size_t i = 0; i < counts->n; i++) {
        sg_tally_merge(&tally, counts->number[i], counts->count[i]);
    }

    return tally;
}


static const char *
diagnosis(const sg_tally_t *tally)
{
    sg_evidence_t evidence = sg_tally_evidence(tally);

    return sg_evidence_diagnosis(&evidence);
}


TEST(counts_add_up_and_take_room_only_if_they_are_not_zero)
{
    sg_counts_t counts = { 0 };
    sg_tally_t  expected = { 0 }, tally;
    size_t      used = 0;

    while (sg_counts_have_room(&counts)) {
        for (int i = 0; i < SG_COUNTS_PER_REQUEST; i++) {
            uint64_t number = 1 + unit_random(200), amount = unit_random(3);

            used += amount && expected.count[number] == 0;
            expected.count[number] += amount;
            sg_counts_add(&counts, number, amount);
        }
    }

    tally = tally_of(&counts);

    assert_memory_equal(&tally, &expected, sizeof(tally));
    assert_int_equal(counts.n, used);
}


TEST(a_percentile_is_off_by_a_sixteenth_at_most)
{
    for (int i = 0; i < 10000; i++) {
        uint64_t    ms = unit_random(UINT64_C(2) << unit_random(24));
        sg_counts_t counts = { 0 };
        sg_tally_t  tally;

        sg_counts_add_scrape(&counts, ms);
        tally = tally_of(&counts);

        assert_true(fabs(sg_tally_p95(&tally, SG_TALLY_BACKEND) - (double) ms)
                    <= (double) ms / 16);
    }
}


TEST(scrapes_within_the_limit_never_seem_to_be_over_it)
{
    for (int64_t limit = 2; limit < 3000; limit++) {
        sg_counts_t counts = { 0 };
        sg_tally_t  tally;

        sg_counts_add_in_use(&counts, limit);
        tally = tally_of(&counts);

        assert_int_equal(sg_tally_in_use_over(&tally, limit, limit), 0);
        assert_int_equal(
            sg_tally_in_use_over(&tally, limit - 1 - limit / 14, limit), 1);
    }
}


static const char *
named(const sg_evidence_t *evidence)
{
    static char text[512];

    int        len = 0;
    sg_cause_e causes[SG_CAUSES];
    size_t     n = sg_evidence_causes(evidence, causes);

    text[0] = '\0';

    for (size_t i = 0; i < n; i++) {
        len += snprintf(text + len, sizeof(text) - len, i ? " %s" : "%s",
                        sg_cause_codes[causes[i]]);
    }

    return text;
}


#define CAUSE(name) count[SG_TALLY_CAUSES + SG_CAUSE_##name]


TEST(a_cause_is_named_if_it_befell_over_one_request_in_twenty)
{
    sg_tally_t tally = { 0 };

    assert_string_equal(diagnosis(&tally), "idle");

    tally.count[SG_TALLY_SCRAPES] = 95;
    tally.count[SG_TALLY_OVER_RATE] = 5;
    assert_string_equal(diagnosis(&tally), "unhindered");

    tally.count[SG_TALLY_OVER_CONCURRENCY] = 1;
    assert_string_equal(diagnosis(&tally), "throttled");

    tally.count[SG_TALLY_QUEUED] = 90;
    assert_string_equal(diagnosis(&tally), "throttled");
    assert_int_equal(sg_tally_evidence(&tally).troubled, 96);
}


TEST(a_busy_batch_does_not_hide_that_direct_requests_wait)
{
    sg_tally_t tally = { .count[SG_TALLY_SCRAPES] = 1002,
                         .count[SG_TALLY_INPUTS] = 1000 };

    assert_string_equal(diagnosis(&tally), "unhindered");

    tally.count[SG_TALLY_QUEUED] = tally.count[SG_TALLY_BATCH_QUEUED] = 2;
    assert_string_equal(diagnosis(&tally), "own_batch");
}


TEST(small_causes_that_add_up_are_named)
{
    sg_tally_t    tally = { .count[SG_TALLY_SCRAPES] = 100,
                            .CAUSE(ABANDONED) = 1,
                            .CAUSE(TARGET_FAILED) = 3,
                            .CAUSE(TOO_LARGE) = 2,
                            .CAUSE(BACKEND_FAILING) = 4 };
    sg_evidence_t evidence = sg_tally_evidence(&tally);

    assert_string_equal(named(&evidence), "backend_failing target_failed");
}


TEST(what_holds_now_comes_before_what_is_over)
{
    sg_tally_t    tally = { .count[SG_TALLY_SCRAPES] = 1000,
                            .CAUSE(BACKEND_FAILING) = 500,
                            .count[SG_TALLY_OTHER_REFUSED] = 900,
                            .CAUSE(SUSPENDED) = 900 };
    sg_evidence_t evidence = sg_tally_evidence(&tally);

    sg_evidence_set_state(&evidence, SG_CAUSE_SUSPENDED, false);
    sg_evidence_add_waiting(&evidence, SG_CAUSE_TARGET_BUSY, 1, 50);
    assert_string_equal(named(&evidence), "backend_failing");

    sg_evidence_add_waiting(&evidence, SG_CAUSE_QUEUED, 10, 50);
    assert_string_equal(named(&evidence), "queued backend_failing");

    sg_evidence_set_state(&evidence, SG_CAUSE_OUT_OF_CREDITS, true);
    assert_string_equal(named(&evidence),
                        "out_of_credits queued backend_failing");
}


TEST(a_retry_follows_a_refusal_neither_at_once_nor_late)
{
    static sg_retry_entry_t entries[8];

    uint64_t         waited;
    sg_retry_table_t table = { 0 };

    sg_retry_table_init(&table, entries, sizeof(entries));
    assert_false(sg_retry_table_expects(&table, 7, 1000));

    sg_retry_table_add(&table, 7, 1, 1000);
    assert_true(sg_retry_table_expects(&table, 7, 1000));
    assert_false(sg_retry_table_take(&table, 1, 0, 1099, &waited));
    assert_false(sg_retry_table_take(&table, 1, 800, 1099, &waited));
    assert_false(sg_retry_table_take(&table, 3, 1000, 1200, &waited));

    sg_retry_table_add(&table, 7, 1, 1000);
    assert_true(sg_retry_table_take(&table, 1, 1000, 1010, &waited));
    assert_int_equal(waited, 20);
    assert_true(sg_retry_table_take(&table, 1, 0, 1200, &waited));
    assert_int_equal(waited, 190);
    assert_false(sg_retry_table_take(&table, 1, 1000, 1400, &waited));

    sg_retry_table_add(&table, 7, 1, 2000);
    assert_false(sg_retry_table_take(&table, 1, 2000, 17000, &waited));
    assert_false(sg_retry_table_expects(&table, 7, 17000));
}


TEST(a_ring_cache_gives_the_last_text_of_a_name_or_none)
{
    static uint64_t memory[2048];

    uint8_t         text[600];
    size_t          len[40] = { 0 }, found = 0;
    sg_ring_cache_t ring_cache;

    sg_ring_cache_init(&ring_cache, memory, sizeof(memory), 7);

    for (int i = 0; i < 20000; i++) {
        uint64_t               n = unit_random(sg_countof(len));
        const sg_ring_entry_t *item = sg_ring_cache_get(&ring_cache,
                                                        (sg_name_t){ n, 1 });

        if (item) {
            memset(text, (int) (n + len[n]), len[n]);
            assert_int_equal(item->len, len[n]);
            assert_memory_equal(item->data, text, len[n]);
            found++;
        }

        len[n] = unit_random(sizeof(text));
        memset(text, (int) (n + len[n]), len[n]);
        assert_true(sg_ring_cache_put(&ring_cache, (sg_name_t){ n, 1 },
                                      sg_literal(""), sg_str(text, len[n])));
    }

    assert_in_range(found, 5000, 19000);
}
