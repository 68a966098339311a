#include "core/shm/sg_table.h"

#include <stdatomic.h>
#include <string.h>

#include "core/base/sg_assert.h"


#define SG_SAMPLE  16384
#define SG_CROWDED 3


typedef struct {
    sg_entry_t *bucket[2];
} sg_home_t;


void
sg_table_init(sg_table_t *table, void *memory, size_t size, uint64_t seed,
              sg_table_policy_e policy)
{
    table->entries = memory;
    table->buckets = size / (SG_WAYS * sizeof(sg_entry_t));
    table->seed = seed;
    table->policy = policy;
}


void
sg_table_clear(sg_table_t *table)
{
    memset(table->entries, 0, sg_table_size(table) * sizeof(sg_entry_t));
}


/* The finalizer of SplitMix64. */
static uint64_t
sg_mix(uint64_t x)
{
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);

    return x ^ x >> 31;
}


static inline sg_home_t
sg_table_home(const sg_table_t *table, sg_name_t name)
{
    uint64_t hash, first, second;

    hash = sg_mix(sg_mix(name.who ^ table->seed) + name.what);

    first = (hash >> 32) * table->buckets >> 32;
    second = (hash & UINT32_MAX) * table->buckets >> 32;

    return (sg_home_t){ { &table->entries[first * SG_WAYS],
                          &table->entries[second * SG_WAYS] } };
}


static inline sg_entry_t *
sg_home_find(const sg_home_t *home, sg_name_t name, uint64_t now)
{
    size_t      b;
    sg_entry_t *e;

    for (b = 0; b < 2; b++) {
        for (e = home->bucket[b]; e < home->bucket[b] + SG_WAYS; e++) {
            if (e->name.who == name.who && e->name.what == name.what
                && e->window.expires > now)
            {
                return e;
            }

            /*
             * This entry was never used.  sg_home_vacancy() would have chosen
             * it, so the name cannot be further on.
             */
            if ((e->name.who | e->name.what) == 0
                && e < home->bucket[b] + SG_CROWDED) {
                return NULL;
            }
        }
    }

    return NULL;
}


/*
 * Returns the first free entry of the first bucket if it is among the first
 * SG_CROWDED, and otherwise that of the emptier bucket.  NULL if both are full.
 */
static sg_entry_t *
sg_home_vacancy(const sg_home_t *home, uint64_t now)
{
    size_t      b, room[2] = { 0, 0 };
    sg_entry_t *e, *first[2] = { NULL, NULL };

    for (e = home->bucket[0]; e < home->bucket[0] + SG_CROWDED; e++) {
        if (e->window.expires <= now) {
            return e;
        }
    }

    for (b = 0; b < 2; b++) {
        for (e = home->bucket[b]; e < home->bucket[b] + SG_WAYS; e++) {
            if (e->window.expires <= now && room[b]++ == 0) {
                first[b] = e;
            }
        }
    }

    return first[room[1] > room[0]];
}


/*
 * Picks the entry with the lowest count, so that a flood of one-time visitors
 * evicts its own entries and not those of clients near a limit.
 */
static sg_entry_t *
sg_home_victim(const sg_home_t *home)
{
    size_t      b;
    sg_entry_t *e, *victim;

    victim = home->bucket[0];

    for (b = 0; b < 2; b++) {
        for (e = home->bucket[b]; e < home->bucket[b] + SG_WAYS; e++) {
            if (e->window.count < victim->window.count
                || (e->window.count == victim->window.count
                    && e->window.expires < victim->window.expires))
            {
                victim = e;
            }
        }
    }

    return victim;
}


/* Gives the name an entry that has expired.  NULL if there is no room. */
static sg_entry_t *
sg_home_insert(const sg_home_t *home, sg_name_t name, sg_table_policy_e policy,
               uint64_t now)
{
    sg_entry_t *e;

    if (!sg_assert(name.who != 0 || name.what != 0)) {
        return NULL;
    }

    e = sg_home_vacancy(home, now);

    if (e == NULL) {
        if (policy == SG_TABLE_REFUSE) {
            return NULL;
        }

        e = sg_home_victim(home);
    }

    e->window.expires = 0;
    atomic_signal_fence(memory_order_seq_cst);
    e->name = name;

    return e;
}


static void
sg_entry_set(sg_entry_t *e, sg_window_t window)
{
    e->window.count = window.count;
    atomic_signal_fence(memory_order_seq_cst);
    e->window.expires = window.expires;
}


sg_window_t
sg_table_get(const sg_table_t *table, sg_name_t name, uint64_t now)
{
    sg_home_t   home;
    sg_entry_t *e;

    home = sg_table_home(table, name);
    e = sg_home_find(&home, name, now);

    return e ? e->window : (sg_window_t){ 0, 0 };
}


bool
sg_table_put(sg_table_t *table, sg_name_t name, sg_window_t window,
             uint64_t now)
{
    sg_home_t   home;
    sg_entry_t *e;

    home = sg_table_home(table, name);
    e = sg_home_find(&home, name, now);

    if (e == NULL) {
        if (window.expires <= now) {
            return true;
        }

        e = sg_home_insert(&home, name, table->policy, now);
        if (e == NULL) {
            return false;
        }
    }

    sg_entry_set(e, window);

    return true;
}


bool
sg_table_add(sg_table_t *table, sg_name_t name, int64_t change,
             uint64_t expires, uint64_t now)
{
    uint64_t    count;
    sg_home_t   home;
    sg_entry_t *e;

    home = sg_table_home(table, name);
    e = sg_home_find(&home, name, now);
    count = e ? e->window.count : 0;

    if (!sg_assert(change > 0 || count >= (uint64_t) -change)) {
        return false;
    }

    count += change;

    if (e == NULL) {
        if (count == 0) {
            return true;
        }

        e = sg_home_insert(&home, name, table->policy, now);
        if (e == NULL) {
            return false;
        }
    }

    sg_entry_set(e, (sg_window_t){ count, count ? expires : 0 });

    return true;
}


size_t
sg_table_used(const sg_table_t *table, uint64_t now)
{
    size_t i, used = 0, size = sg_table_size(table);

    for (i = 0; i < size && i < SG_SAMPLE; i++) {
        used += table->entries[i].window.expires > now;
    }

    return i ? used * size / i : 0;
}
