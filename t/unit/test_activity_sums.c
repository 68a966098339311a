#include "unit.h"

#include "core/limits/sg_activity_sums.h"

#include <stdio.h>


#define MIDNIGHT   (22000 * 1440)
#define WORKSPACES 300
#define ENTRIES    400


static sg_activity_sums_t sums;


static void
start_anew(void)
{
    sg_arena_free(&sums.arena);
    memset(&sums, 0, sizeof(sums));
}


static sg_str_t
id_of(size_t n)
{
    static char text[32];

    return sg_str(text, snprintf(text, sizeof(text), "w%zu", n));
}


static void
put(sg_buffer_t *entry, sg_item_kind_e kind, size_t n, uint32_t minute,
    sg_activity_t activity)
{
    uint8_t  item[SG_ITEM_SIZE(32)];
    uint8_t *end = sg_activity_item_put(item, kind, id_of(n), minute,
                                        &activity);

    sg_buffer_add(entry, sg_str(item, end - item));
}


static sg_activity_t
sum_of(size_t n, uint32_t minute, sg_activity_over_e over)
{
    const sg_activity_record_t *record = sg_activity_sums_find(&sums, id_of(n));

    return record ? sg_activity_sum(record, minute, over)
                  : (sg_activity_t){ 0 };
}


static void
put_random(sg_buffer_t *entry, uint32_t minute, sg_activity_record_t *expected)
{
    size_t        n = unit_random(WORKSPACES);
    sg_activity_t activity = { .requests = unit_random(300),
                               .troubled = unit_random(3),
                               .credits = UINT64_C(1) << unit_random(50),
                               .waited = unit_random(3) };

    if (unit_random(100) == 0) {
        put(entry, SG_ITEM_FORGET, n, 0, (sg_activity_t){ 0 });
        memset(&expected[n], 0, sizeof(sg_activity_record_t));
        return;
    }

    put(entry, SG_ITEM_ADD, n, minute, activity);
    sg_activity_add_to_day(&expected[n], minute, &activity);
    sg_activity_add_to_minute(&expected[n], minute, &activity);
}


TEST(pages_of_any_age_and_the_entries_give_the_sums_of_all_items)
{
    static sg_activity_record_t expected[WORKSPACES];

    uint32_t    minute = 0;
    sg_buffer_t entry[ENTRIES] = { { 0 } }, page[SG_SUMS_PAGES] = { { 0 } };

    /* Some pages are written again and again, and some never. */

    for (size_t i = 0; i < ENTRIES; i++) {
        size_t which = unit_random(SG_SUMS_PAGES);

        minute = MIDNIGHT - 8 + i / 25;

        for (size_t j = 0; j < 20; j++) {
            put_random(&entry[i], minute - unit_random(2), expected);
        }

        assert_true(sg_activity_sums_add_entry(&sums, i, sg_view(entry[i])));

        sg_buffer_free(&page[which]);
        sg_activity_sums_write_page(&sums, which, i + 1, minute, &page[which]);
    }

    start_anew();

    for (size_t i = 0; i < SG_SUMS_PAGES; i++) {
        assert_true(sg_activity_sums_add_page(&sums, i, sg_view(page[i])));
        sg_buffer_free(&page[i]);
    }

    for (size_t i = 0; i < ENTRIES; i++) {
        assert_true(sg_activity_sums_add_entry(&sums, i, sg_view(entry[i])));
        sg_buffer_free(&entry[i]);
    }

    for (size_t n = 0; n < WORKSPACES; n++) {
        for (int over = SG_OVER_MINUTES; over <= SG_OVER_DAY; over++) {
            sg_activity_t got = sum_of(n, minute, over);
            sg_activity_t wanted = sg_activity_sum(&expected[n], minute, over);

            assert_memory_equal(&got, &wanted, sizeof(got));
        }
    }

    start_anew();
}


TEST(pages_drop_a_workspace_once_its_day_and_its_minutes_have_passed)
{
    size_t      size[2] = { 0 };
    sg_buffer_t text = { 0 };

    put(&text, SG_ITEM_ADD, 0, MIDNIGHT - 1, (sg_activity_t){ .requests = 1 });
    assert_true(sg_activity_sums_add_entry(&sums, 0, sg_view(text)));

    for (size_t i = 0; i < (size_t) 2 * SG_SUMS_PAGES; i++) {
        sg_buffer_free(&text);
        sg_activity_sums_write_page(&sums, i / 2, 1, MIDNIGHT + 3 + i % 2,
                                    &text);
        size[i % 2] += text.len;
    }

    /* An empty page is the one byte of its end. */
    assert_true(size[0] > SG_SUMS_PAGES);
    assert_int_equal(size[1], SG_SUMS_PAGES);

    sg_buffer_free(&text);
    start_anew();
}


TEST(a_request_that_waits_counts_at_once_and_not_again_when_it_ends)
{
    sg_activity_t        sum;
    sg_activity_record_t record = { 0 };

    sg_activity_add_to_minute(&record, MIDNIGHT,
                              &(sg_activity_t){ .requests = 1, .waited = 3 });

    for (int ended = 0; ended <= 3; ended++) {
        sum = sg_activity_sum(&record, MIDNIGHT + 1, SG_OVER_MINUTES);

        assert_int_equal(sum.requests, 4);
        assert_int_equal(sum.troubled, 3);

        sg_activity_add_to_minute(
            &record, MIDNIGHT + 1,
            &(sg_activity_t){ .requests = 1, .troubled = 1 });
    }
}


TEST(an_entry_that_is_cut_short_counts_up_to_its_last_whole_item)
{
    size_t      one;
    sg_buffer_t entry = { 0 };

    put(&entry, SG_ITEM_ADD, 0, MIDNIGHT,
        (sg_activity_t){ .requests = 1, .credits = UINT64_MAX });
    one = entry.len;
    put(&entry, SG_ITEM_ADD, 0, MIDNIGHT,
        (sg_activity_t){ .requests = 1, .credits = UINT64_MAX });

    for (size_t len = 0; len <= entry.len; len++) {
        assert_true(
            sg_activity_sums_add_entry(&sums, 0, sg_str(entry.data, len)));
        assert_int_equal(sum_of(0, MIDNIGHT, SG_OVER_DAY).requests, len / one);
        start_anew();
    }

    sg_buffer_free(&entry);
}


TEST(the_sums_take_a_bounded_number_of_workspaces)
{
    sg_buffer_t entry = { 0 };

    for (size_t n = 0; n <= SG_SUMS_MAX + 1; n++) {
        put(&entry, SG_ITEM_ADD, n % (SG_SUMS_MAX + 1), MIDNIGHT,
            (sg_activity_t){ .requests = 1 });
    }

    assert_true(sg_activity_sums_add_entry(&sums, 0, sg_view(entry)));

    assert_int_equal(sum_of(0, MIDNIGHT, SG_OVER_DAY).requests, 2);
    assert_int_equal(sum_of(SG_SUMS_MAX - 1, MIDNIGHT, SG_OVER_DAY).requests,
                     1);
    assert_null(sg_activity_sums_find(&sums, id_of(SG_SUMS_MAX)));

    sg_buffer_free(&entry);
    start_anew();
}
