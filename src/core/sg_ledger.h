/*
 * A node's record of its leases, in a fixed block of shared memory.
 *
 * Each record names the process that owns it, so what a dead worker held can
 * be freed.  Only the records are the truth: the free list, the lines and the
 * slots in use are derived from them, and sg_ledger_repair() derives them
 * again after a process was killed in the middle of an update.
 *
 * The caller does the locking.
 */

#ifndef SG_LEDGER_H
#define SG_LEDGER_H

#include "core/sg_accounts.h"
#include "core/sg_table.h"


/* The owner of a slot that is lent to a backend for some time. */
#define SG_LENT (-1)


typedef struct sg_record_s sg_record_t;

struct sg_record_s {
    sg_record_t *next; /* free, or in line */
    sg_record_t *prev;
    uint64_t     serial; /* never repeats in one ledger */
    uint64_t     workspace_fingerprint;
    int64_t      cost;   /* credits reserved */
    int64_t      charge; /* credits to charge, once that is known */
    int64_t      period; /* the start of the billing period that it began in */
    union {
        uint64_t lent_until;
        uint64_t item; /* of a request's lease: its input of a batch, or 0 */
    };
    int32_t limit; /* of one that waits: the concurrency that it knows of */
    int32_t owner; /* a pid; 0 when the record is free */
    bool    waits; /* in line for a slot, and no lease */
    bool    ended;
    bool    is_slot;
    bool    occupies;
    bool    metered;
    bool    alone;   /* granted without Redis */
    bool    gathers; /* other charges may still be added to it */
    uint8_t workspace_len;
    uint8_t workspace[SG_ID_MAX];
};

typedef struct {
    sg_table_t   slots;
    sg_record_t *records;
    sg_record_t *free;
    size_t       size;
    size_t       used; /* no record from here on has ever been opened */
    size_t       waiting;
    uint64_t     serial;
} sg_ledger_t;


#define sg_record_has_lapsed(record, now)                                      \
    ((record)->owner == SG_LENT && (record)->lent_until <= (now))

#define sg_record_workspace(record)                                            \
    sg_str((record)->workspace, (record)->workspace_len)


/* The memory is zeroed. */
void sg_ledger_init(sg_ledger_t *ledger, void *memory, size_t size,
                    uint64_t seed);
void sg_ledger_repair(sg_ledger_t *ledger);

/* A record that occupies no slot yet.  NULL when the ledger is full. */
sg_record_t *sg_ledger_open(sg_ledger_t          *ledger,
                            const sg_workspace_t *workspace, int32_t owner);
void         sg_ledger_close(sg_ledger_t *ledger, sg_record_t *record);

/* Both may be repeated. */
bool sg_ledger_occupy(sg_ledger_t *ledger, sg_record_t *record);
void sg_ledger_vacate(sg_ledger_t *ledger, sg_record_t *record);

/*
 * Moves a charge that has to wait to the record that gathers its workspace's,
 * and returns true; or makes this record that one.  So an outage takes one
 * record for each workspace, however long it is.
 */
bool sg_ledger_defer(sg_ledger_t *ledger, sg_record_t *record);

/* No more is added to the record's charge. */
void sg_ledger_seal(sg_ledger_t *ledger, sg_record_t *record);

uint64_t sg_ledger_in_use(const sg_ledger_t *ledger, uint64_t workspace);

#endif
