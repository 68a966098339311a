#include "unit.h"

#include "core/shm/sg_activity_table.h"


#define MIDNIGHT (22000 * 1440)
#define BUCKETS  256
#define PLACES   ((uint64_t) BUCKETS * SG_TOP_SIZE)


static sg_activity_bucket_t buckets[BUCKETS];
static sg_activity_table_t  table = { buckets, BUCKETS };


/* Spread like a fingerprint. */
static uint64_t
name_of(uint64_t n)
{
    n = (n + 1) * UINT64_C(0x9e3779b97f4a7c15);
    n = (n ^ n >> 30) * UINT64_C(0xbf58476d1ce4e5b9);

    return n ^ n >> 31;
}


static void
add(uint64_t n, uint32_t minute, uint64_t requests, uint64_t troubled)
{
    sg_activity_table_add(
        &table, name_of(n), minute,
        &(sg_activity_t){ requests, troubled, 3 * requests, 0 });
}


static uint64_t
requests_of(uint64_t n, uint32_t minute, sg_activity_over_e over)
{
    return sg_activity_table_get(&table, name_of(n), minute, over).requests;
}


TEST(activity_is_the_sum_of_five_minutes_and_of_the_day)
{
    uint64_t sent[600] = { 0 }, today = 0, recent;

    memset(buckets, 0, sizeof(buckets));

    for (uint32_t i = 4; i < sg_countof(sent); i++) {
        uint32_t minute = MIDNIGHT - 300 + i;

        sent[i] = unit_random(3) ? 0 : 1 + unit_random(1000);
        today = (minute == MIDNIGHT ? 0 : today) + sent[i];
        recent = sent[i] + sent[i - 1] + sent[i - 2] + sent[i - 3]
                 + sent[i - 4];

        if (sent[i]) {
            add(0, minute, sent[i], 0);
        }

        assert_int_equal(requests_of(0, minute, SG_OVER_MINUTES), recent);
        assert_int_equal(requests_of(0, minute, SG_OVER_DAY), today);
    }
}


TEST(activity_that_comes_late_does_not_replace_the_new_day)
{
    memset(buckets, 0, sizeof(buckets));

    add(0, MIDNIGHT, 5, 0);
    add(0, MIDNIGHT - 1, 2, 0);

    assert_int_equal(requests_of(0, MIDNIGHT, SG_OVER_DAY), 5);
    assert_int_equal(requests_of(0, MIDNIGHT, SG_OVER_MINUTES), 7);
}


TEST(activity_is_exact_while_there_is_room_and_old_places_are_reused)
{
    memset(buckets, 0, sizeof(buckets));

    for (uint32_t day = 0; day < 3; day++) {
        uint64_t first = day * PLACES;
        uint32_t minute = MIDNIGHT + day * 1440;

        for (uint64_t n = 0; n < PLACES * 3 / 4; n++) {
            add(first + n, minute, n + 1, 0);
        }

        for (uint64_t n = 0; n < PLACES * 3 / 4; n++) {
            assert_int_equal(requests_of(first + n, minute, SG_OVER_DAY),
                             n + 1);
        }
    }
}


TEST(a_full_activity_table_keeps_the_troubled_and_the_busiest)
{
    memset(buckets, 0, sizeof(buckets));

    add(0, MIDNIGHT, 2, 1);
    add(1, MIDNIGHT, 5000, 0);

    for (uint64_t n = 2; n < 4 * PLACES; n++) {
        add(n, MIDNIGHT, 100, 0);
    }

    assert_int_equal(requests_of(0, MIDNIGHT, SG_OVER_MINUTES), 2);
    assert_int_equal(requests_of(1, MIDNIGHT, SG_OVER_MINUTES), 5000);
}
