/*
 * The requests that a node has lately refused for want of a slot, by a name
 * that a retry has too.  It tells retries from new requests for the usage, and
 * no limit depends on it.  The caller does the locking.
 *
 * Several clients may send the same request, so an entry counts the refusals
 * that no retry has followed yet.  A request that comes within SG_RETRY_MIN_GAP
 * of a refusal is taken for another client's.
 *
 * A name has one of four entries in a row.  A new one replaces the oldest.
 */

#ifndef SG_RETRY_TABLE_H
#define SG_RETRY_TABLE_H

#include "core/base/sg_str.h"


/* In ms. */
#define SG_RETRY_MIN_GAP 100
#define SG_RETRY_MAX_GAP 15000

#define SG_RETRY_HINTS 256


typedef struct {
    uint64_t name;
    uint64_t changed; /* the time of its last refusal or retry */
    uint64_t fresh_until;
    uint32_t refusals;
    uint32_t fresh; /* those of them that are too young until then */
} sg_retry_entry_t;

typedef struct {
    sg_retry_entry_t *entries;
    size_t            rows;

    /* No retry is expected later.  Workspaces share these, by fingerprint. */
    uint64_t expected_until[SG_RETRY_HINTS];
} sg_retry_table_t;


/* Needs no lock, so that a workspace without refusals takes none. */
#define sg_retry_table_expects(table, workspace, now)                          \
    ((table)->expected_until[(workspace) % SG_RETRY_HINTS] > (now))

/* The memory must be zeroed, and 128 bytes at least. */
void sg_retry_table_init(sg_retry_table_t *table, void *memory, size_t size);

void sg_retry_table_add(sg_retry_table_t *table, uint64_t workspace,
                        uint64_t name, uint64_t now);

/*
 * Returns whether a request with that name is a retry, and if so forgets one
 * refusal.  *waited is then the ms that the clients of that name have waited
 * since the last call.  "refused_at" is when this very client was refused, or 0
 * if that is not known.
 */
bool sg_retry_table_take(sg_retry_table_t *table, uint64_t name,
                         uint64_t refused_at, uint64_t now, uint64_t *waited);

#endif
