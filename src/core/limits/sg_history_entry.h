/*
 * What the history keeps of one request, apart from its time and its cost.
 *
 * Stored: as text, it is the members in their order below, with tabs between.
 * The scripts of store/history read the first six.  A later release may add
 * members at the end.
 */

#ifndef SG_HISTORY_ENTRY_H
#define SG_HISTORY_ENTRY_H

#include "core/base/sg_str.h"


#define SG_HISTORY_ROUTE_MAX  128
#define SG_HISTORY_ENTRY_SIZE 1024


/* Any text may be empty, and the status 0, if that is not known. */
typedef struct {
    sg_str_t id; /* as in X-Request-Id */
    sg_str_t key_id;
    sg_str_t outcome;
    sg_str_t domain; /* the target's registrable domain */
    sg_str_t job;    /* the id that the customer knows */
    uint64_t bytes;
    uint64_t status;
    uint64_t ms;
    sg_str_t note; /* one word for what was special about its price */
    sg_str_t route;
    sg_str_t target;

    /* What its other entries have charged before; left out of the text if 0. */
    uint64_t earlier;
} sg_history_entry_t;


/*
 * A byte of a text that is not printable ASCII becomes "?", and a text that does
 * not fit is shortened.
 */
sg_str_t sg_history_entry_write(const sg_history_entry_t *entry,
                                uint8_t buf[SG_HISTORY_ENTRY_SIZE]);

/* The texts point into "text".  What is missing there is empty or 0. */
sg_history_entry_t sg_history_entry_read(sg_str_t text);

#endif
