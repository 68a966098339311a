/*
 * Each test breaks an invariant on purpose, with a handler that returns as a
 * worker's does.  The failure must be reported, and must change nothing.
 */

#include "unit.h"

#include "core/base/sg_assert.h"
#include "core/shm/sg_lease_table.h"
#include "core/shm/sg_ring_cache.h"


#define OWNER 7

/* Expects the statement to fail one assertion, whose text contains "words". */
#define assert_reported(words, statement)                                      \
    do {                                                                       \
        begin();                                                               \
        statement;                                                             \
        end(words);                                                            \
    } while (0)

static struct {
    sg_lease_table_t leases;
    sg_ring_cache_t  ring_cache;
    sg_table_t       table;
    sg_window_t      window;
    uint64_t         memory[1024];
} shared, before;

static const char *reported;
static int         reports;


static void
report(const char *condition, const char *file, int line)
{
    reported = condition;
    reports++;
}


static void
begin(void)
{
    memcpy(&before, &shared, sizeof(shared));
    reports = 0;
    sg_assert_handler = report;
}


static void
end(const char *words)
{
    sg_assert_handler = NULL;

    assert_int_equal(reports, 1);
    assert_non_null(strstr(reported, words));
    assert_memory_equal(&shared, &before, sizeof(shared));
}


static sg_lease_table_t *
new_leases(void)
{
    memset(&shared, 0, sizeof(shared));
    sg_lease_table_init(&shared.leases, shared.memory, sizeof(shared.memory),
                        1);

    return &shared.leases;
}


static sg_lease_record_t *
open_record(uint64_t fingerprint)
{
    sg_workspace_t workspace = { .id = sg_literal("acme"),
                                 .fingerprint = fingerprint };

    return sg_lease_table_open(&shared.leases, &workspace, OWNER);
}


TEST(a_closed_record_cannot_be_used)
{
    sg_lease_table_t  *leases = new_leases();
    sg_lease_record_t *record = open_record(1);

    sg_lease_table_close(leases, record);

    assert_reported("owner != 0", sg_lease_table_close(leases, record));
    assert_reported("owner != 0",
                    assert_false(sg_lease_table_occupy(leases, record)));
    assert_reported("owner != 0",
                    assert_false(sg_wait_list_join(leases, record)));

    assert_ptr_equal(open_record(1), record);
    assert_ptr_not_equal(open_record(1), record);
}


TEST(a_copy_of_a_record_cannot_be_closed)
{
    sg_lease_table_t *leases = new_leases();
    sg_lease_record_t copy = *open_record(1);

    assert_reported("leases->used", sg_lease_table_close(leases, &copy));
}


TEST(slots_in_use_never_go_below_zero)
{
    sg_lease_table_t  *leases = new_leases();
    sg_lease_record_t *record = open_record(1);

    /* The false flag is cleared, and nothing else changes. */
    assert_reported("count >= (uint64_t) -change", record->occupies = true;
                    sg_lease_table_vacate(leases, record));

    assert_int_equal(sg_lease_table_in_use(leases, 1), 0);
}


TEST(a_record_waits_or_occupies_but_not_both)
{
    sg_lease_table_t  *leases = new_leases();
    sg_lease_record_t *waiter = open_record(1), *holder = open_record(1);

    assert_true(sg_wait_list_join(leases, waiter));
    assert_true(sg_lease_table_occupy(leases, holder));

    assert_reported("!record->waits",
                    assert_false(sg_lease_table_occupy(leases, waiter)));
    assert_reported("!record->waits",
                    assert_false(sg_wait_list_join(leases, waiter)));
    assert_reported("!record->occupies",
                    assert_false(sg_wait_list_join(leases, holder)));
}


TEST(a_deferred_charge_goes_only_to_its_workspaces_collector)
{
    sg_lease_table_t  *leases = new_leases();
    sg_lease_record_t *collector = open_record(1), *record = open_record(1);

    collector->charge = 5;
    assert_false(sg_lease_table_defer(leases, collector));
    assert_reported("collector != record",
                    assert_false(sg_lease_table_defer(leases, collector)));

    record->charge = -1;
    assert_reported("charge >= 0",
                    assert_false(sg_lease_table_defer(leases, record)));

    record->charge = 2;
    collector->owner = 0;
    assert_reported("owner != 0",
                    assert_false(sg_lease_table_defer(leases, record)));

    collector->owner = OWNER;
    collector->workspace_fingerprint = 2;
    assert_reported("workspace_fingerprint",
                    assert_false(sg_lease_table_defer(leases, record)));

    collector->workspace_fingerprint = 1;
    assert_true(sg_lease_table_defer(leases, record));
    assert_int_equal(collector->charge, 7);
}


/* No handler is set, so a failed assertion would abort. */
TEST(a_repair_leaves_nothing_to_report)
{
    sg_lease_table_t  *leases = new_leases();
    sg_lease_record_t *old = open_record(1), *next = open_record(1);
    sg_lease_record_t *holder = open_record(1), *waiter = open_record(1);

    assert_false(sg_lease_table_defer(leases, old));

    /* As if a worker was killed after setting each flag. */
    holder->occupies = true;
    waiter->waits = true;
    sg_lease_table_repair(leases);

    assert_false(sg_lease_table_defer(leases, next));

    sg_lease_table_close(leases, old);
    sg_lease_table_close(leases, next);
    sg_lease_table_close(leases, holder);
    sg_lease_table_close(leases, waiter);

    assert_int_equal(sg_table_used(&leases->slots, 0), 0);
}


TEST(a_name_of_zeroes_is_not_stored)
{
    sg_name_t   name = { 0, 0 };
    sg_window_t window = { 1, SG_NEVER };

    memset(&shared, 0, sizeof(shared));
    sg_table_init(&shared.table, shared.memory, sizeof(shared.memory), 1,
                  SG_TABLE_EVICT);

    assert_reported("name.who",
                    assert_false(sg_table_put(&shared.table, name, window, 0)));
}


TEST(a_damaged_ring_entry_is_not_returned)
{
    sg_name_t        name = { 1, 0 };
    sg_ring_cache_t *cache = &shared.ring_cache;
    sg_ring_entry_t *entry;

    memset(&shared, 0, sizeof(shared));
    sg_ring_cache_init(cache, shared.memory, sizeof(shared.memory), 1);
    assert_true(
        sg_ring_cache_put(cache, name, sg_literal("a"), sg_literal("b")));

    entry = (sg_ring_entry_t *) cache->ring;
    entry->position = cache->size;
    assert_reported("position", assert_null(sg_ring_cache_get(cache, name)));

    entry->position = 0;
    entry->len = cache->size;
    assert_reported("entry->len", assert_null(sg_ring_cache_get(cache, name)));
}


TEST(an_empty_rate_charges_no_window)
{
    sg_rates_t  no_count = { 1, { { 0, 1000 } } };
    sg_rates_t  no_length = { 1, { { 5, 0 } } };
    sg_window_t report = { 1, 500 };

    memset(&shared, 0, sizeof(shared));

    assert_reported("count > 0", assert_false(sg_windows_charge(&shared.window,
                                                                &no_count, 1)));
    assert_reported("length > 0", assert_false(sg_windows_charge(
                                      &shared.window, &no_length, 1)));
    assert_reported("length > 0",
                    sg_window_merge(&shared.window, report, 0, 1));
}
