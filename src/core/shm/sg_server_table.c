#include "core/shm/sg_server_table.h"

#include <stdatomic.h>


static sg_str_t
sg_server_shorten(sg_str_t name)
{
    return name.len > SG_SERVER_NAME_MAX ? sg_str(name.data, SG_SERVER_NAME_MAX)
                                         : name;
}


static bool
sg_server_is_named(const sg_server_entry_t *entry, sg_str_t name)
{
    return sg_str_eq(sg_str(entry->name, entry->len), name);
}


static bool
sg_server_is_older(const sg_server_entry_t *entry, uint64_t age, uint64_t now)
{
    return entry->renewed == 0 || entry->renewed + age < now;
}


/* The entry of that name, or else the free one where it belongs, or NULL. */
static sg_server_entry_t *
sg_server_search(sg_server_table_t *table, sg_str_t name)
{
    size_t             i, hash = 0;
    sg_server_entry_t *entry;

    for (i = 0; i < name.len; i++) {
        hash = hash * 31 + name.data[i];
    }

    for (i = 0; i < SG_SERVERS_MAX; i++) {
        entry = &table->entry[(hash + i) % SG_SERVERS_MAX];

        if (entry->len == 0 || sg_server_is_named(entry, name)) {
            return entry;
        }
    }

    return NULL;
}


static sg_server_entry_t *
sg_server_search_idle(sg_server_table_t *table, uint64_t now)
{
    size_t i;

    for (i = 0; i < SG_SERVERS_MAX; i++) {
        if (sg_server_is_older(&table->entry[i], SG_SERVER_IDLE, now)) {
            return &table->entry[i];
        }
    }

    return NULL;
}


static void
sg_server_set_name(sg_server_entry_t *entry, sg_str_t name)
{
    size_t i;

    for (i = 0; i < SG_TRY_CLASSES; i++) {
        entry->tries[i] = 0;
    }

    memset(&entry->health, 0, sizeof(entry->health));

    (void) sg_put(entry->name, name);
    entry->len = name.len;

    /* Others must see all of this before they see the entry as renewed. */

    atomic_thread_fence(memory_order_release);
}


sg_server_entry_t *
sg_server_table_find(sg_server_table_t *table, sg_str_t name, uint64_t now)
{
    sg_server_entry_t *entry;

    name = sg_server_shorten(name);
    entry = sg_server_search(table, name);

    if (entry == NULL || sg_server_is_older(entry, SG_SERVER_IDLE / 2, now)) {
        return NULL;
    }

    /* The entry may have gone to another server since the search. */

    atomic_thread_fence(memory_order_acquire);

    return sg_server_is_named(entry, name) ? entry : NULL;
}


sg_server_entry_t *
sg_server_table_renew(sg_server_table_t *table, sg_str_t name, uint64_t now)
{
    sg_server_entry_t *entry;

    name = sg_server_shorten(name);
    entry = sg_server_search(table, name);

    if (entry == NULL) {
        entry = sg_server_search_idle(table, now);
    }

    if (entry == NULL) {
        entry = &table->entry[SG_SERVERS_MAX];
        name = sg_literal("other");
    }

    if (!sg_server_is_named(entry, name)) {
        sg_server_set_name(entry, name);
    }

    entry->renewed = now;

    return entry;
}


sg_server_entry_t *
sg_server_table_list(sg_server_table_t *table, sg_str_t name)
{
    sg_server_entry_t *entry;

    name = sg_server_shorten(name);
    entry = sg_server_search(table, name);

    if (entry && entry->len == 0) {
        sg_server_set_name(entry, name);
    }

    return entry;
}


/* A try is counted before it is judged, so this reads in the other order. */
static sg_server_counts_t
sg_server_counts(const sg_server_entry_t *entry)
{
    size_t             i;
    sg_server_counts_t counts = { 0 };

    counts.faults = entry->health.faults;
    counts.failed = entry->health.failed;

    for (i = 0; i < SG_TRY_CLASSES; i++) {
        counts.tries += (uint32_t) entry->tries[i];
    }

    return counts;
}


void
sg_server_table_sample(sg_server_table_t *table, size_t sample)
{
    size_t i;

    for (i = 0; i < sg_countof(table->entry); i++) {
        if (table->entry[i].len) {
            table->entry[i].health.sample[sample] = sg_server_counts(
                &table->entry[i]);
        }
    }
}


sg_server_counts_t
sg_server_counts_since(const sg_server_entry_t *entry, size_t sample)
{
    sg_server_counts_t then = entry->health.sample[sample];
    sg_server_counts_t now = sg_server_counts(entry);

    return (sg_server_counts_t){ now.tries - then.tries,
                                 now.failed - then.failed,
                                 now.faults - then.faults };
}


static bool
sg_server_shares_leader(const sg_server_table_t *table,
                        const sg_server_entry_t *entry, size_t sample)
{
    uint32_t                 leader;
    const sg_server_entry_t *other = table->entry;

    leader = sg_server_health_leader(&entry->health,
                                     sg_server_counts_since(entry, sample));

    for (/* void */; leader && other <= &table->entry[SG_SERVERS_MAX]; other++)
    {
        if (other != entry && other->health.leader == leader
            && sg_server_health_leader(&other->health,
                                       sg_server_counts_since(other, sample)))
        {
            return true;
        }
    }

    return false;
}


sg_server_state_e
sg_server_table_judge(const sg_server_table_t *table,
                      const sg_server_entry_t *entry, size_t sample,
                      uint64_t now)
{
    return sg_server_health_state(
        &entry->health, sg_server_counts_since(entry, sample),
        sg_server_shares_leader(table, entry, sample), now);
}
