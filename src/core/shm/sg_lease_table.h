/*
 * A node's record of its leases, in a fixed block of shared memory.
 *
 * Each record names the process that owns it, so what a dead worker held can
 * be freed.  Only the records are the truth: the free list, the lines and the
 * slots in use are derived from them, and sg_lease_table_repair() derives them
 * again after a process was killed in the middle of an update.
 *
 * The caller does the locking.
 */

#ifndef SG_LEASE_TABLE_H
#define SG_LEASE_TABLE_H

#include "core/accounts/sg_accounts.h"
#include "core/shm/sg_table.h"


/* The owner of a slot that is lent to a backend for some time. */
#define SG_OWNER_API (-1)


typedef struct sg_lease_record_s sg_lease_record_t;

struct sg_lease_record_s {
    sg_lease_record_t *next; /* free, or in line */
    sg_lease_record_t *prev;
    uint64_t           serial; /* never repeats in one ledger */
    uint64_t           workspace_fingerprint;
    int64_t            cost;   /* credits reserved */
    int64_t            charge; /* credits to charge, once that is known */
    int64_t period; /* the start of the billing period that it began in */
    union {
        uint64_t api_expires;
        uint64_t item; /* of a request's lease: its input of a batch, or 0 */
    };
    int32_t limit; /* of one that waits: the concurrency that it knows of */
    int32_t owner; /* a pid; 0 when the record is free */
    bool    waits; /* in line for a slot, and no lease */
    bool    ended;
    bool    is_slot;
    bool    occupies;
    bool    metered;
    bool    local_only;       /* granted without Redis */
    bool    collects_charges; /* other charges may still be added to it */
    uint8_t workspace_len;
    uint8_t workspace[SG_ID_MAX];
};

typedef struct {
    sg_table_t         slots;
    sg_lease_record_t *records;
    sg_lease_record_t *free;
    size_t             size;
    size_t             used; /* no record from here on has ever been opened */
    size_t             waiting;
    uint64_t           serial;
} sg_lease_table_t;


#define sg_api_lease_has_expired(record, now)                                  \
    ((record)->owner == SG_OWNER_API && (record)->api_expires <= (now))

#define sg_lease_record_workspace(record)                                      \
    sg_str((record)->workspace, (record)->workspace_len)


/* The memory is zeroed. */
void sg_lease_table_init(sg_lease_table_t *leases, void *memory, size_t size,
                         uint64_t seed);
void sg_lease_table_repair(sg_lease_table_t *leases);

/* A record that occupies no slot yet.  NULL when the ledger is full. */
sg_lease_record_t *sg_lease_table_open(sg_lease_table_t     *leases,
                                       const sg_workspace_t *workspace,
                                       int32_t               owner);
void sg_lease_table_close(sg_lease_table_t *leases, sg_lease_record_t *record);

/* Both may be repeated. */
bool sg_lease_table_occupy(sg_lease_table_t *leases, sg_lease_record_t *record);
void sg_lease_table_vacate(sg_lease_table_t *leases, sg_lease_record_t *record);

/*
 * Moves a charge that has to wait to the record that gathers its workspace's,
 * and returns true; or makes this record that one.  So an outage takes one
 * record for each workspace, however long it is.
 */
bool sg_lease_table_defer(sg_lease_table_t *leases, sg_lease_record_t *record);

/* No more is added to the record's charge. */
void sg_lease_table_stop_collecting(sg_lease_table_t  *leases,
                                    sg_lease_record_t *record);

uint64_t sg_lease_table_in_use(const sg_lease_table_t *leases,
                               uint64_t                workspace);

/*
 * The requests of a node that wait for a slot, by workspace and in the order of
 * their arrival.  Each is a record of the ledger; the links between them are
 * derived, and repaired with the rest.
 */

/* False when there is no room.  Records are served by their serial. */
bool sg_wait_list_join(sg_lease_table_t *leases, sg_lease_record_t *record);

/* May be repeated. */
void sg_wait_list_leave(sg_lease_table_t *leases, sg_lease_record_t *record);

/* NULL when nobody waits. */
sg_lease_record_t *sg_wait_list_head(const sg_lease_table_t *leases,
                                     uint64_t                workspace);
size_t sg_wait_list_length(const sg_lease_table_t *leases, uint64_t workspace);

#endif
