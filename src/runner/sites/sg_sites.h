/*
 * Chooses the next input of a batch so that a slow site holds up no other.  It
 * does no I/O and reads no clock; all times are in ms.
 *
 * Each host has a queue of its inputs.  Only the gate knows the targets, so a
 * site is made when an answer names one.  The host of that input then belongs
 * to the site, and so does every host under its domain, until an answer for one
 * of them says otherwise.  The other hosts share a site with no limit.  A
 * site's hosts take turns, and sg_site_pace.h says when the site is due.
 *
 * A site that is due is one of three kinds:
 *
 *   crowded   Its input will wait in the gate, holding a slot.  These go first,
 *             but while other sites are due they get only a quarter of the
 *             slots, and over time an eighth for waiting.
 *   slow      It cannot fill the batch's slots, and a turn that it misses is
 *             lost for good.  These get three starts of four, slowest first.
 *   fast      The others take turns.
 */

#ifndef SG_SITES_H
#define SG_SITES_H

#include "runner/loop/sg_heap.h"
#include "runner/loop/sg_list.h"
#include "runner/sites/sg_input_index.h"
#include "runner/sites/sg_site_pace.h"


/* The most bytes that it takes.  Each host is counted with a site. */
#define sg_sites_memory(inputs, hosts)                                         \
    (4096 + 16 * (inputs) + 320 * (int64_t) (hosts))

typedef struct sg_site_host_s sg_site_host_t;
typedef int64_t (*sg_input_due_pt)(void *data, int64_t index);

typedef struct {
    uint32_t       name;
    uint32_t       queued; /* inputs of its hosts */
    sg_list_t      hosts;  /* those that have any */
    sg_pace_t      pace;
    sg_list_t      link; /* in "crowded" or "fast" */
    sg_heap_node_t node; /* in "later" or "slow" */
} sg_site_t;

/* A try in flight.  Starts as all zeroes. */
typedef struct {
    sg_list_t       link;
    sg_paced_try_t  paced;
    sg_site_host_t *host; /* NULL if sg_sites_begin() has not had it */
    sg_site_t      *site; /* NULL unless that has a limit */
    bool            crowded;
} sg_site_try_t;

typedef struct {
    int64_t slots; /* the batch's; 1 at least; the caller keeps it up to date */

    sg_input_index_t index; /* the caller fills this */
    sg_site_host_t  *hosts; /* NULL until sg_sites_open() */

    void     *tree; /* of tsearch(), with the sites by name */
    int64_t   count;
    int64_t   busy; /* sites that have inputs queued */
    sg_site_t unlimited;
    sg_site_t overflow; /* for all targets beyond one for each host */

    sg_heap_t later;   /* the sites that are not due, by time */
    sg_heap_t resting; /* the hosts that have inputs resting, by time */
    sg_list_t crowded;
    sg_heap_t slow;
    sg_list_t fast;

    sg_list_t tries;
    int64_t   begun;
    int64_t   crowded_tries;
    int64_t   waits_paid_at; /* the time that pays for all waits in the gate */
    double    scrape_time;   /* a moving average */
} sg_sites_t;


sg_sites_t *sg_sites_create(int64_t slots);
void        sg_sites_free(sg_sites_t *sites);

/*
 * Once the index is whole: queues each input with the time that "due" gives for
 * it, unless that is SG_NEVER.  Only sg_sites_end() may be called before this.
 */
void sg_sites_open(sg_sites_t *sites, sg_input_due_pt due, void *data);

/* Queues an input again, to go no sooner than "due", if that is not 0. */
void sg_sites_put_back(sg_sites_t *sites, int64_t index, int64_t due);

/* Queues it ahead of its host's others. */
void sg_sites_put_first(sg_sites_t *sites, int64_t index);

/* Whether the input's host is known to have a limit. */
bool sg_sites_is_limited(sg_sites_t *sites, int64_t index);

/*
 * When an input can be taken: "now", later, or SG_NEVER if a try must end
 * first.  After "now", the second returns its index.
 */
int64_t sg_sites_next(sg_sites_t *sites, int64_t now);
int64_t sg_sites_take(sg_sites_t *sites, int64_t now);

/* Call these for each try, also of an input that was not taken from here. */
void sg_sites_begin(sg_sites_t *sites, sg_site_try_t *try, int64_t index,
                    int64_t sent);

/* "reply" is NULL if the try has shown nothing about its target. */
void sg_sites_end(sg_sites_t *sites, sg_site_try_t *try,
                  const sg_target_reply_t *reply, int64_t now);

#endif
