#include "unit.h"

#include <math.h>
#include <string.h>

#include "core/limits/sg_tally.h"
#include "core/shm/sg_ring_cache.h"


TEST(fifty_slots_at_five_seconds_give_ten_a_second)
{
    sg_tally_t   tally = { .count[SG_TALLY_SINCE] = 1000 };
    sg_summary_t summary;

    for (int i = 0; i < 120; i++) {
        sg_tally_scrape(&tally, 0, 5000);
    }

    summary = sg_tally_summary(&tally, 50, 61000);

    assert_float_equal(summary.max_rate, 10, 0);
    assert_float_equal(summary.load, 2, 0);
    assert_float_equal(summary.slots_needed, 10, 0);
}


TEST(a_percentile_is_off_by_a_sixteenth_at_most)
{
    for (int i = 0; i < 10000; i++) {
        uint64_t   ms = unit_random(UINT64_C(2) << unit_random(24));
        sg_tally_t tally = { 0 };

        sg_tally_scrape(&tally, 0, ms);

        assert_true(fabs(sg_tally_summary(&tally, 1, 0).p95 - (double) ms)
                    <= (double) ms / 16);
    }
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
