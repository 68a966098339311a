#include "unit.h"

#include "core/shm/sg_lease_table.h"
#include "core/shm/sg_ring_cache.h"


#define CAPACITY 4096


static sg_entry_t memory[CAPACITY];


static sg_table_t
new_table(sg_table_policy_e policy)
{
    sg_table_t table;

    memset(memory, 0, sizeof(memory));
    sg_table_init(&table, memory, sizeof(memory), unit_random(UINT64_MAX),
                  policy);

    return table;
}


TEST(a_table_agrees_with_an_array)
{
    sg_table_t  table = new_table(SG_TABLE_REFUSE);
    sg_window_t model[2000] = { 0 }, got;

    for (uint64_t now = 1; now < 100000; now++) {
        size_t    i = unit_random(sg_countof(model));
        sg_name_t name = { i / 2, i % 2 + 1 };

        got = sg_table_get(&table, name, now);
        assert_int_equal(got.count,
                         model[i].expires > now ? model[i].count : 0);

        model[i] = (sg_window_t){ now, now + unit_random(5000) };
        assert_true(sg_table_put(&table, name, model[i], now));
    }
}


TEST(counts_that_are_added_to_agree_with_an_array)
{
    size_t     names = 0;
    int64_t    model[2000] = { 0 };
    sg_table_t table = new_table(SG_TABLE_REFUSE);

    for (int step = 0; step < 50000; step++) {
        size_t    i = unit_random(sg_countof(model));
        int64_t   count = (int64_t) unit_random(3);
        sg_name_t name = { i, 1 };

        assert_true(sg_table_add(&table, name, count - model[i], SG_NEVER, 0));
        assert_int_equal(sg_table_get(&table, name, 0).count, count);

        names = names - (model[i] != 0) + (count != 0);
        model[i] = count;
    }

    assert_int_equal(sg_table_used(&table, 0), names);
}


TEST(a_full_table_refuses_and_loses_nothing)
{
    uint64_t   n = 0;
    sg_table_t table = new_table(SG_TABLE_REFUSE);

    while (sg_table_put(&table, (sg_name_t){ n, 1 }, (sg_window_t){ n, 10 }, 1))
    {
        n++;
    }

    assert_in_range(n, CAPACITY * 7 / 10, CAPACITY);
    assert_false(sg_table_add(&table, (sg_name_t){ n, 1 }, 1, 10, 1));

    for (uint64_t i = 0; i < n; i++) {
        assert_int_equal(sg_table_get(&table, (sg_name_t){ i, 1 }, 1).count, i);
    }

    assert_true(
        sg_table_put(&table, (sg_name_t){ n, 1 }, (sg_window_t){ 1, 20 }, 10));
}


TEST(a_flood_evicts_itself)
{
    sg_table_t table = new_table(SG_TABLE_EVICT);

    for (uint64_t i = 1; i < 100000; i++) {
        assert_true(sg_table_put(&table, (sg_name_t){ i, 0 },
                                 (sg_window_t){ i < 100 ? 2 : 1, 10 + i }, 1));
    }

    for (uint64_t i = 1; i < 100; i++) {
        assert_int_equal(sg_table_get(&table, (sg_name_t){ i, 0 }, 1).count, 2);
    }
}


static void
spoil_and_repair(sg_lease_table_t *leases)
{
    leases->free = NULL;
    (void) sg_table_put(&leases->slots, (sg_name_t){ 1, 0 },
                        (sg_window_t){ 999, SG_NEVER }, 0);

    sg_lease_table_repair(leases);
}


TEST(a_lease_table_counts_right_through_repairs)
{
    size_t             n = 0;
    uint64_t           in_use[6] = { 0 };
    sg_lease_table_t   leases;
    sg_lease_record_t *open[CAPACITY], *record;
    sg_workspace_t     workspace = { .id = sg_literal("acme") };

    memset(memory, 0, sizeof(memory));
    sg_lease_table_init(&leases, memory, sizeof(memory), 1);

    for (int step = 0; step < 50000; step++) {
        workspace.fingerprint = 1 + unit_random(5);

        if (unit_random(500) == 0) {
            spoil_and_repair(&leases);

        } else if (n && unit_random(100) < 45) {
            size_t i = unit_random(n);

            in_use[open[i]->workspace_fingerprint] -= open[i]->occupies
                                                          ? open[i]->slots
                                                          : 0;
            sg_lease_table_close(&leases, open[i]);
            open[i] = open[--n];

        } else if ((record = sg_lease_table_open(&leases, &workspace, 7))
                   != NULL) {
            open[n++] = record;
            record->slots = 1 + (int32_t) unit_random(3);

            if (unit_random(4) && sg_lease_table_occupy(&leases, record)) {
                in_use[workspace.fingerprint] += record->slots;
            }

        } else {
            assert_int_equal(n, leases.size);
        }

        assert_int_equal(sg_lease_table_in_use(&leases, workspace.fingerprint),
                         in_use[workspace.fingerprint]);
    }
}


TEST(a_wait_list_keeps_its_order_through_repairs)
{
    size_t             n = 0;
    sg_lease_table_t   leases;
    sg_lease_record_t *line[64];
    sg_workspace_t workspace = { .id = sg_literal("acme"), .fingerprint = 1 };

    memset(memory, 0, sizeof(memory));
    sg_lease_table_init(&leases, memory, sizeof(memory), 1);

    for (int step = 0; step < 20000; step++) {
        if (unit_random(50) == 0) {
            spoil_and_repair(&leases);

        } else if (n == sg_countof(line) || (n && unit_random(2))) {
            size_t i = unit_random(n--);

            sg_lease_table_close(&leases, line[i]);
            memmove(line + i, line + i + 1, (n - i) * sizeof(void *));

        } else {
            sg_lease_record_t *added = sg_lease_table_open(&leases, &workspace,
                                                           7);
            size_t             i = n++;

            added->yields = unit_random(3) == 0;

            for (/* void */; i && line[i - 1]->yields && !added->yields; i--) {
                line[i] = line[i - 1];
            }

            line[i] = added;
            assert_true(sg_wait_list_join(&leases, added));
        }

        assert_ptr_equal(sg_wait_list_head(&leases, 1), n ? line[0] : NULL);
        assert_int_equal(sg_wait_list_length(&leases, 1), n);
        assert_int_equal(leases.waiting, n);
    }
}


TEST(a_ring_cache_has_the_last_text_of_a_name_or_none)
{
    char            text[600];
    size_t          len[300] = { 0 }, found = 0;
    sg_ring_cache_t ring_cache;

    memset(memory, 0, sizeof(memory));
    sg_ring_cache_init(&ring_cache, memory, sizeof(memory), 1);

    for (int step = 0; step < 50000; step++) {
        size_t                 i = 1 + unit_random(sg_countof(len) - 1);
        const sg_ring_entry_t *item = sg_ring_cache_get(&ring_cache,
                                                        (sg_name_t){ i, 0 });

        memset(text, (int) i, sizeof(text));

        if (item) {
            found++;
            assert_int_equal(item->len, 1 + len[i]);
            assert_memory_equal(item->data + 1, text, len[i]);
        }

        len[i] = unit_random(sizeof(text));
        assert_true(sg_ring_cache_put(&ring_cache, (sg_name_t){ i, 0 },
                                      sg_literal("h"), sg_str(text, len[i])));
    }

    assert_in_range(found, 20000, 45000);
    assert_false(sg_ring_cache_put(&ring_cache, (sg_name_t){ 0, 0 },
                                   sg_literal(""),
                                   sg_str(memory, ring_cache.size / 2)));
}
