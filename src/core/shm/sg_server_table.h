/*
 * Counts the tries of each backend server, in a block of fixed size that starts
 * as all zeroes.  A server is known by its name, so its counts outlive reloads.
 *
 * An entry never becomes free again, so a search ends at the first free one.
 * When the table is full, a new server takes the entry of one that is idle.  If
 * there is none, it is counted in a last entry, which is named "other".
 *
 * Most tries are counted without a lock.  An entry that is half way to being
 * idle is renewed under the lock first, so none is given to another server
 * while a process counts in it.  Times are in ms.
 */

#ifndef SG_SERVER_TABLE_H
#define SG_SERVER_TABLE_H

#include "core/shm/sg_server_health.h"


#define SG_SERVERS_MAX     256
#define SG_SERVER_NAME_MAX 112     /* "unix:" and the longest path */
#define SG_SERVER_IDLE     3600000 /* after so long without renewal */


/* How a try has ended. */
typedef enum {
    SG_TRY_1XX,
    SG_TRY_2XX,
    SG_TRY_3XX,
    SG_TRY_4XX,
    SG_TRY_5XX,
    SG_TRY_ERROR,     /* no connection, or no valid header on it */
    SG_TRY_TIMEOUT,   /* a connection, but no header in time */
    SG_TRY_ABANDONED, /* the request ended before the header */
    SG_TRY_CLASSES
} sg_try_class_e;

typedef struct {
    _Atomic size_t tries[SG_TRY_CLASSES];
    uint64_t       renewed; /* 0: it has had no try */
    size_t         len;     /* 0: the entry is free */
    uint8_t        name[SG_SERVER_NAME_MAX];

    sg_server_health_t health;
} sg_server_entry_t;

typedef struct {
    sg_server_entry_t    entry[SG_SERVERS_MAX + 1];
    sg_failing_sources_t sources;
} sg_server_table_t;


/* Needs no lock.  NULL: call sg_server_table_renew() instead. */
sg_server_entry_t *sg_server_table_find(sg_server_table_t *table, sg_str_t name,
                                        uint64_t now);

/* Under the lock: the entry in which to count a try.  The name is not empty. */
sg_server_entry_t *sg_server_table_renew(sg_server_table_t *table,
                                         sg_str_t name, uint64_t now);

/*
 * Under the lock: enters a server that has had no try, if an entry is free.
 * Returns its entry, or NULL.
 */
sg_server_entry_t *sg_server_table_list(sg_server_table_t *table,
                                        sg_str_t           name);

/* Under the lock: copies each server's counts to its sample of that number. */
void sg_server_table_sample(sg_server_table_t *table, size_t sample);

/* The server's counts since that sample. */
sg_server_counts_t sg_server_counts_since(const sg_server_entry_t *entry,
                                          size_t                   sample);

/* By its counts since that sample.  Needs no lock. */
sg_server_state_e sg_server_table_judge(const sg_server_table_t *table,
                                        const sg_server_entry_t *entry,
                                        size_t sample, uint64_t now);

#endif
