/*
 * When a dataset's scraper cannot be connected to, that is the same for all of
 * its batches.  So they wait in one line and take turns to probe, and hundreds
 * of them cost no more than one.  Any answer of the scraper ends the wait of
 * all.
 */

#ifndef SG_OUTAGE_H
#define SG_OUTAGE_H

#include "runner/loop/sg_list.h"
#include "runner/loop/sg_loop.h"


typedef struct sg_outage_s sg_outage_t;

/* A batch's place in such a line.  Starts as all zeroes. */
typedef struct {
    sg_outage_t *outage; /* NULL unless it waits */
    sg_list_t    link;
    sg_timer_t  *wake; /* is set when it may try again */
} sg_outage_waiter_t;


void sg_outage_wait(sg_outage_waiter_t *waiter, const char *url,
                    sg_timer_t *wake);
void sg_outage_stop_waiting(sg_outage_waiter_t *waiter);

/* Call this when the scraper at that URL has answered. */
void sg_outage_end(const char *url);

#endif
