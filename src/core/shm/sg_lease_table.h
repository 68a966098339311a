/*
 * The lease table: a node's record of its leases, in a fixed block of shared
 * memory.  The caller does the locking.
 *
 * The block has an array of lease records, and a hash table with up to three
 * entries for each workspace: its number of slots in use, its wait list, and
 * the record that collects its deferred charges.
 *
 * Each record names the process that owns it, so that the leases of a dead
 * worker can be freed.  A record is free if its owner is 0, and the owner is
 * stored last when a record is opened.  An open record may occupy slots or be
 * in a wait list, but never both.
 *
 * Only the records are authoritative.  The free list, the wait lists and the
 * slots in use are derived from them, so after a process was killed in the
 * middle of an update, sg_lease_table_repair() can rebuild them.
 *
 * A charge is deferred when Redis cannot take it.  One record of each workspace
 * then collects the charges of the others, so an outage takes one record for
 * each workspace, however long it lasts.  A repair forgets which records
 * collect.  They keep what they have, and the next deferred charge starts a new
 * one.
 */

#ifndef SG_LEASE_TABLE_H
#define SG_LEASE_TABLE_H

#include "core/accounts/sg_accounts.h"
#include "core/shm/sg_table.h"


/*
 * The owner of an API lease, which belongs to no process and ends at
 * "api_expires".
 */
#define SG_OWNER_API (-1)


/* Whether a waiting request has been told of free slots. */
typedef enum {
    SG_OFFER_NONE,
    SG_OFFER_MADE, /* it is to try for them */
    SG_OFFER_TAKEN /* it is trying for them */
} sg_offer_e;

typedef struct sg_lease_record_s sg_lease_record_t;

struct sg_lease_record_s {
    sg_lease_record_t *next; /* in the free list or a wait list */
    sg_lease_record_t *prev;
    uint64_t           serial; /* never repeats in one table */
    uint64_t           workspace_fingerprint;

    union {
        struct {
            int64_t cost;   /* credits reserved */
            int64_t charge; /* credits to charge, once that is known */
        };

        /* If it is "shared".  sg_fair_queue.h explains the turn. */
        struct {
            uint64_t holder; /* the fingerprint of the permit's workspace */
            uint64_t turn;
        };
    };

    union {
        uint64_t api_expires;
        uint64_t input_id; /* the input of a batch (sg_task_input_id()), or 0 */
        uint64_t
            asks_for; /* in a wait list: the lease that it tries for, or 0 */
    };
    uint64_t ceiling_id[SG_CEILINGS_MAX]; /* of its key, if it is metered */

    int32_t slots; /* that it has, asks for or waits for */

    union {
        int32_t
            limit; /* in a wait list: the concurrency limit when it joined */
        int32_t requests; /* if it is metered: those to add to the history */
    };

    int32_t owner;  /* a pid; 0 when the record is free */
    bool    waits;  /* it is in a wait list, and is not a lease */
    bool    yields; /* in a wait list: it is behind all that do not yield */
    uint8_t offer;  /* in a wait list: an sg_offer_e */
    bool    ended;
    bool    occupies;
    bool    metered;
    bool    local_only;       /* granted without Redis */
    bool    collects_charges; /* deferred charges may be added to it */

    /* It is of a shared limit, which then stands in the place of a workspace. */
    unsigned char shared:1;
    unsigned char names_permit:1;   /* its serial is the permit's */
    unsigned char waits_in_redis:1; /* the permit does */
    unsigned char from_batch:1;
    unsigned char single:1;      /* see sg_fair_queue.h */
    unsigned char passed_over:1; /* a single one was served last */

    /* Its scrape has an Idempotency-Key, and has used it; see repeats.lua. */
    unsigned char keyed:1;
    unsigned char key_used:1;

    uint8_t billing_day; /* of its workspace, if it is metered */
    uint8_t workspace_len;
    uint8_t workspace[SG_ID_MAX];
};

typedef struct {
    sg_table_t         slots;
    sg_lease_record_t *records;
    sg_lease_record_t *free;
    size_t             size;
    size_t   used; /* records from this index on have never been opened */
    size_t   open;
    size_t   waiting;
    uint64_t serial;
} sg_lease_table_t;


#define sg_api_lease_has_expired(record, now)                                  \
    ((record)->owner == SG_OWNER_API && (record)->api_expires <= (now))

/* Whether its settlement must reach Redis, however late. */
#define sg_lease_record_is_due(record)                                         \
    ((record)->charge || ((record)->metered && (record)->requests))

#define sg_lease_record_workspace(record)                                      \
    sg_str((record)->workspace, (record)->workspace_len)


/* The memory must be zeroed. */
void sg_lease_table_init(sg_lease_table_t *leases, void *memory, size_t size,
                         uint64_t seed);
void sg_lease_table_repair(sg_lease_table_t *leases);

/*
 * Returns a record for one slot, which it does not occupy yet, or NULL if the
 * table is full.  Close it exactly once; that also vacates its slots and takes
 * it off its wait list.
 */
sg_lease_record_t *sg_lease_table_open(sg_lease_table_t     *leases,
                                       const sg_workspace_t *workspace,
                                       int32_t               owner);
void sg_lease_table_close(sg_lease_table_t *leases, sg_lease_record_t *record);

/*
 * These count the record's slots among its workspace's in use, or no longer.
 * Both may be repeated.  The first returns false if the hash table has no room.
 */
bool sg_lease_table_occupy(sg_lease_table_t *leases, sg_lease_record_t *record);
void sg_lease_table_vacate(sg_lease_table_t *leases, sg_lease_record_t *record);

/*
 * Defers the record's charge.  If another record collects the workspace's
 * charges, moves the charge there and returns true; the caller then closes this
 * record.  Otherwise makes this record the collector and returns false.
 */
bool sg_lease_table_defer(sg_lease_table_t *leases, sg_lease_record_t *record);

/*
 * Ends the collecting of charges in this record.  Call it before the record's
 * charge is sent to Redis.
 */
void sg_lease_table_stop_collecting(sg_lease_table_t  *leases,
                                    sg_lease_record_t *record);

uint64_t sg_lease_table_in_use(const sg_lease_table_t *leases,
                               uint64_t                workspace);

/* The slots that the holder of a shared record has of that record's limit. */
uint64_t sg_lease_table_held(const sg_lease_table_t  *leases,
                             const sg_lease_record_t *record);

/*
 * A wait list has the requests of one workspace that wait for a slot on this
 * node.  It is a circular, doubly linked list of lease records.  Those that
 * yield come last, and both kinds are sorted by serial and thus by arrival,
 * which lets a repair restore the order.
 */

/* Returns false if the hash table has no room. */
bool sg_wait_list_join(sg_lease_table_t *leases, sg_lease_record_t *record);

/* Does nothing if the record is in no wait list. */
void sg_wait_list_leave(sg_lease_table_t *leases, sg_lease_record_t *record);

/* Makes a record that waits the head.  The list is then no longer sorted. */
void sg_wait_list_rotate(sg_lease_table_t *leases, sg_lease_record_t *record);

/* Returns the first record, or NULL. */
sg_lease_record_t *sg_wait_list_head(const sg_lease_table_t *leases,
                                     uint64_t                workspace);
size_t sg_wait_list_length(const sg_lease_table_t *leases, uint64_t workspace);

#endif
