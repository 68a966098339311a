#include "runner/batch/sg_outage.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/sg_str.h"


#define SG_PROBE_INTERVAL 250 /* ms */

struct sg_outage_s {
    sg_list_t  link;
    char      *url;
    sg_list_t  waiters;
    sg_timer_t probe;
};


/* One for each URL that batches wait for.  Only operators choose those. */
static sg_list_t sg_outages = { &sg_outages, &sg_outages };


static sg_outage_t *
sg_outage_find(const char *url)
{
    sg_list_t   *link;
    sg_outage_t *outage;

    sg_list_foreach(&sg_outages, link)
    {
        outage = sg_container(link, sg_outage_t, link);

        if (strcmp(outage->url, url) == 0) {
            return outage;
        }
    }

    return NULL;
}


void
sg_outage_stop_waiting(sg_outage_waiter_t *waiter)
{
    sg_outage_t *outage = waiter->outage;

    if (outage == NULL) {
        return;
    }

    waiter->outage = NULL;
    sg_list_remove(&waiter->link);

    if (sg_list_is_empty(&outage->waiters)) {
        sg_timer_clear(&outage->probe);
        sg_list_remove(&outage->link);
        free(outage->url);
        free(outage);
    }
}


/* The last waiter's leaving frees the outage. */
static void
sg_outage_wake_first(void *data)
{
    sg_outage_t        *outage = data;
    sg_outage_waiter_t *first = sg_container(outage->waiters.next,
                                             sg_outage_waiter_t, link);

    sg_timer_set(&outage->probe, SG_PROBE_INTERVAL);
    sg_timer_set(first->wake, 0);
    sg_outage_stop_waiting(first);
}


void
sg_outage_wait(sg_outage_waiter_t *waiter, const char *url, sg_timer_t *wake)
{
    sg_outage_t *outage;

    if (waiter->outage) {
        return;
    }

    outage = sg_outage_find(url);

    if (outage == NULL) {
        outage = sg_new(sg_outage_t);
        outage->url = sg_allocated(strdup(url));
        outage->probe = (sg_timer_t){ .handler = sg_outage_wake_first,
                                      .data = outage };

        sg_list_init(&outage->waiters);
        sg_list_append(&sg_outages, &outage->link);
        sg_timer_set(&outage->probe, SG_PROBE_INTERVAL);
    }

    waiter->outage = outage;
    waiter->wake = wake;
    sg_list_append(&outage->waiters, &waiter->link);
}


void
sg_outage_end(const char *url)
{
    sg_outage_t *outage;

    while ((outage = sg_outage_find(url))) {
        sg_outage_wake_first(outage);
    }
}
