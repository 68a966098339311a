#include "unit.h"

#include "core/shm/sg_server_table.h"


#define MINUTE 60000


static sg_server_table_t table;


static sg_str_t
name_of(int server)
{
    static char text[32];

    return sg_str(text, snprintf(text, sizeof(text), "10.0.0.1:%d", server));
}


static sg_server_entry_t *
count(int server, uint64_t now)
{
    sg_server_entry_t *entry;

    entry = sg_server_table_find(&table, name_of(server), now);

    if (entry == NULL) {
        entry = sg_server_table_renew(&table, name_of(server), now);
    }

    entry->tries[SG_TRY_2XX]++;

    return entry;
}


TEST(servers_that_come_and_go_never_displace_a_busy_one)
{
    sg_server_entry_t *entry;

    memset(&table, 0, sizeof(table));

    for (int n = 1; n <= 5000; n++) {
        entry = count(n, (uint64_t) n * MINUTE);

        assert_true(sg_str_eq(sg_str(entry->name, entry->len), name_of(n)));
        assert_int_equal(entry->tries[SG_TRY_2XX], 1);
        assert_int_equal(count(0, (uint64_t) n * MINUTE)->tries[SG_TRY_2XX], n);
    }
}


TEST(a_server_with_tries_displaces_only_one_that_is_listed_or_idle)
{
    sg_server_entry_t *other = &table.entry[SG_SERVERS_MAX];

    memset(&table, 0, sizeof(table));

    for (int n = 0; n < 1000; n++) {
        sg_server_table_list(&table, name_of(1000 + n));
    }

    for (int n = 0; n < SG_SERVERS_MAX; n++) {
        assert_ptr_not_equal(count(n, 1), other);
    }

    sg_server_table_list(&table, name_of(7));
    sg_server_table_list(&table, name_of(999));

    assert_int_equal(count(7, 1)->tries[SG_TRY_2XX], 2);
    assert_ptr_equal(count(999, SG_SERVER_IDLE), other);
    assert_text(sg_str(other->name, other->len), "other");
    assert_ptr_not_equal(count(999, SG_SERVER_IDLE + MINUTE), other);
}
