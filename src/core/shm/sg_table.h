/*
 * A hash table of expiring counts in a fixed block of memory.  The caller does
 * the locking.
 *
 * It is made for memory that processes share and may be killed in: there are no
 * links to leave half made, and a new entry becomes visible with one last
 * store.  An expired entry is a free one, so nothing ever has to be swept.
 *
 * A name hashes to two buckets of eight entries.  It goes into the first bucket
 * if one of the first three entries there is free, which keeps lookups in a
 * sparse table short.  Otherwise it goes into the emptier bucket, which lets
 * the table fill to about 80% before any name finds no room.
 */

#ifndef SG_TABLE_H
#define SG_TABLE_H

#include "core/limits/sg_window.h"


#define SG_NEVER UINT64_MAX
#define SG_WAYS  8


/*
 * A stored name is never all zeroes, since that marks an entry that was never
 * used and ends a lookup.
 */
typedef struct {
    uint64_t who;
    uint64_t what;
} sg_name_t;

typedef struct {
    sg_name_t   name;
    sg_window_t window;
} sg_entry_t;

typedef enum {
    SG_TABLE_REFUSE, /* when there is no room, a new name is not stored */

    /* It replaces the lowest count, and among those the first to expire. */
    SG_TABLE_EVICT
} sg_table_policy_e;

typedef struct {
    sg_entry_t       *entries;
    size_t            buckets;
    uint64_t          seed; /* secret, so that clients cannot aim at a bucket */
    sg_table_policy_e policy;
} sg_table_t;


/* The memory must be zeroed, and 256 bytes at least. */
void sg_table_init(sg_table_t *table, void *memory, size_t size, uint64_t seed,
                   sg_table_policy_e policy);
void sg_table_clear(sg_table_t *table);

/* Returns all zeroes if the name is absent or has expired. */
sg_window_t sg_table_get(const sg_table_t *table, sg_name_t name, uint64_t now);

/*
 * Returns false if there is no room.  Storing a window that has expired removes
 * the name.
 */
bool sg_table_put(sg_table_t *table, sg_name_t name, sg_window_t window,
                  uint64_t now);

/*
 * Changes a count, which must not fall below 0, and sets its expiry.  A count of
 * 0 removes the name.  Returns false if there is no room.
 */
bool sg_table_add(sg_table_t *table, sg_name_t name, int64_t change,
                  uint64_t expires, uint64_t now);

#define sg_table_size(table) ((table)->buckets * SG_WAYS)

/* How many entries are taken; of a large table, estimated from its start. */
size_t sg_table_used(const sg_table_t *table, uint64_t now);

#endif
