#include "runner/sites/sg_sites.h"

#include <search.h>
#include <sys/param.h>

#include "runner/loop/sg_memory.h"


/* How early an input is sent, in ms.  See sg_sites_lead(). */
#define SG_MIN_LEAD   2
#define SG_USUAL_LEAD 50
#define SG_MAX_LEAD   900

/* Of the slots, one in so many is for each of these. */
#define SG_LEAD_SHARE      16
#define SG_LONG_LEAD_SHARE 128
#define SG_CROWDED_SHARE   4
#define SG_WAITING_SHARE   8

/*
 * In ms: how far the waits in the gate may run ahead of their share, and the
 * longest that crowded sites are then held back.
 */
#define SG_WAITING_CREDIT 20000
#define SG_MAX_DEBT       20000

/* One start in so many goes to a fast site although a slow one is due. */
#define SG_FAST_TURN 4

typedef struct {
    uint32_t first;
    uint32_t last;
    uint32_t count;
} sg_input_queue_t;

struct sg_site_host_s {
    sg_site_t       *site;
    sg_list_t        link; /* in its site, while it has inputs queued */
    sg_input_queue_t queue;
    sg_input_queue_t resting; /* until the last of them is due */
    sg_heap_node_t   node;
    bool             answered; /* the gate has said which site it has */
};


static void
sg_site_init(sg_site_t *site, uint32_t name)
{
    site->name = name;
    sg_list_init(&site->hosts);
    sg_list_init(&site->link);
}


sg_sites_t *
sg_sites_create(int64_t slots)
{
    sg_sites_t *sites = sg_new(sg_sites_t);

    sites->slots = slots;

    sg_site_init(&sites->unlimited, 0);
    sg_site_init(&sites->overflow, 0);
    sg_list_init(&sites->crowded);
    sg_list_init(&sites->fast);
    sg_list_init(&sites->tries);

    return sites;
}


static int
sg_site_compare(const void *a, const void *b)
{
    const sg_site_t *first = a, *second = b;

    return (first->name > second->name) - (first->name < second->name);
}


void
sg_sites_free(sg_sites_t *sites)
{
    sg_site_t *site;

    while (sites->tree) {
        site = *(sg_site_t **) sites->tree;
        (void) tdelete(site, &sites->tree, sg_site_compare);
        free(site);
    }

    sg_heap_free(&sites->later);
    sg_heap_free(&sites->resting);
    sg_heap_free(&sites->slow);
    sg_input_index_free(&sites->index);
    free(sites->hosts);
    free(sites);
}


/*
 * An input is sent early enough to find a free slot and to make up for a late
 * timer.  It then waits in the gate, so the lead is shorter with few slots.
 */
static double
sg_sites_lead(const sg_sites_t *sites, const sg_site_t *site)
{
    double slots = (double) sites->slots, interval = site->pace.interval;
    double all_slots = interval * slots / (double) MAX(sites->busy, 1);
    double lead = MIN(sites->scrape_time / slots, interval / 2);

    lead = MAX(lead, MIN(all_slots / SG_LEAD_SHARE, SG_USUAL_LEAD));
    lead = MAX(lead, MIN(all_slots / SG_LONG_LEAD_SHARE, interval));

    return MIN(MAX(lead, SG_MIN_LEAD), SG_MAX_LEAD);
}


/* Puts the site where it belongs.  With "now" 0, sg_sites_next() does that. */
static void
sg_sites_place(sg_sites_t *sites, sg_site_t *site, int64_t now)
{
    sg_pace_t *pace = &site->pace;
    int64_t    at = sg_pace_next(pace, sg_sites_lead(sites, site));
    double     interval = pace->interval;

    sg_list_remove(&site->link);
    sg_heap_remove(&sites->later, &site->node);
    sg_heap_remove(&sites->slow, &site->node);

    if (site->queued == 0 || at == SG_NEVER) {
        return;
    }

    if (pace->concurrency) {
        interval = MAX(interval,
                       sites->scrape_time / (double) pace->concurrency);
    }

    if (at > now) {
        sg_heap_set(&sites->later, &site->node, at);

    } else if (pace->crowded) {
        sg_list_append(&sites->crowded, &site->link);

    } else if (interval * (double) sites->slots > sites->scrape_time) {
        /* Of equally slow sites, the one with most inputs goes first. */
        sg_heap_set(&sites->slow, &site->node,
                    -((int64_t) interval * UINT32_MAX + site->queued));

    } else {
        sg_list_append(&sites->fast, &site->link);
    }
}


static void
sg_sites_count_queued(sg_sites_t *sites, sg_site_t *site, int64_t change)
{
    sites->busy -= site->queued > 0;
    site->queued += change;
    sites->busy += site->queued > 0;
}


/* Moves all of "from" to the end of "to". */
static void
sg_input_queue_move(sg_sites_t *sites, sg_input_queue_t *to,
                    sg_input_queue_t *from)
{
    if (to->count) {
        sites->index.inputs[to->last].next = from->first;

    } else {
        to->first = from->first;
    }

    to->last = from->last;
    to->count += from->count;
    from->count = 0;
}


static void
sg_sites_enqueue(sg_sites_t *sites, sg_site_host_t *host,
                 sg_input_queue_t *inputs)
{
    if (host->queue.count == 0) {
        sg_list_append(&host->site->hosts, &host->link);
    }

    sg_sites_count_queued(sites, host->site, inputs->count);
    sg_input_queue_move(sites, &host->queue, inputs);
    sg_sites_place(sites, host->site, 0);
}


#define sg_sites_host(sites, i) (&(sites)->hosts[(sites)->index.inputs[i].host])


void
sg_sites_put_back(sg_sites_t *sites, int64_t index, int64_t due)
{
    sg_site_host_t  *host = sg_sites_host(sites, index);
    sg_input_queue_t input = { index, index, 1 };

    if (due == 0) {
        sg_sites_enqueue(sites, host, &input);
        return;
    }

    sg_heap_set(&sites->resting, &host->node, MAX(due, host->node.key));
    sg_input_queue_move(sites, &host->resting, &input);
}


void
sg_sites_put_first(sg_sites_t *sites, int64_t index)
{
    sg_input_queue_t *queue = &sg_sites_host(sites, index)->queue;
    uint32_t          last = queue->last;

    sg_sites_put_back(sites, index, 0);

    if (queue->count > 1) {
        sites->index.inputs[index].next = queue->first;
        queue->first = index;
        queue->last = last;
    }
}


static int
sg_host_compare_queues(const void *a, const void *b)
{
    const sg_site_host_t *first = *(sg_site_host_t *const *) a;
    const sg_site_host_t *second = *(sg_site_host_t *const *) b;

    if (first->queue.count != second->queue.count) {
        return first->queue.count > second->queue.count ? -1 : 1;
    }

    return (first > second) - (first < second);
}


/* The hosts with most inputs go first, so their limits are learnt early. */
void
sg_sites_open(sg_sites_t *sites, sg_input_due_pt due, void *data)
{
    int64_t          at;
    uint32_t         i, count = sites->index.nhosts;
    sg_site_host_t **order = sg_new_array(sg_site_host_t *, count);

    sites->hosts = sg_new_array(sg_site_host_t, count);

    for (i = 0; i < count; i++) {
        order[i] = &sites->hosts[i];
        order[i]->site = &sites->unlimited;
        sg_list_init(&order[i]->link);
    }

    for (i = 0; i < sites->index.count; i++) {
        at = due(data, i);

        if (at != SG_NEVER) {
            sg_sites_put_back(sites, i, at);
        }
    }

    qsort(order, count, sizeof(sg_site_host_t *), sg_host_compare_queues);

    for (i = 0; i < count && order[i]->queue.count; i++) {
        sg_list_remove(&order[i]->link);
        sg_list_append(&sites->unlimited.hosts, &order[i]->link);
    }

    free(order);
}


static void
sg_sites_move_host(sg_sites_t *sites, sg_site_host_t *host, sg_site_t *site)
{
    sg_site_t *from = host->site;

    host->site = site;

    if (from == site || host->queue.count == 0) {
        return;
    }

    sg_list_remove(&host->link);
    sg_list_append(&site->hosts, &host->link);

    sg_sites_count_queued(sites, from, -(int64_t) host->queue.count);
    sg_sites_count_queued(sites, site, host->queue.count);
    sg_sites_place(sites, from, 0);
    sg_sites_place(sites, site, 0);
}


static sg_site_t *
sg_sites_find(const sg_sites_t *sites, uint32_t name)
{
    sg_site_t   key = { .name = name };
    sg_site_t **found = tfind(&key, &sites->tree, sg_site_compare);

    return found ? *found : NULL;
}


/* Moves a host to the site whose domain it is under.  False if it stays. */
static bool
sg_sites_guess(sg_sites_t *sites, sg_site_host_t *host)
{
    size_t          i;
    sg_site_t      *site = NULL;
    const uint32_t *names = sites->index.hosts[host - sites->hosts].hash;

    if (host->answered || host->site != &sites->unlimited) {
        return false;
    }

    for (i = 0; i < SG_HOST_NAMES && site == NULL; i++) {
        site = names[i] ? sg_sites_find(sites, names[i]) : NULL;
    }

    if (site) {
        sg_sites_move_host(sites, host, site);
    }

    return site != NULL;
}


bool
sg_sites_is_limited(sg_sites_t *sites, int64_t index)
{
    sg_site_host_t *host = sg_sites_host(sites, index);

    return sg_sites_guess(sites, host) || host->site != &sites->unlimited;
}


#define sg_site_first_host(site)                                               \
    sg_container((site)->hosts.next, sg_site_host_t, link)


/* Returns the next time at which something will be due. */
static int64_t
sg_sites_wake(sg_sites_t *sites, int64_t now)
{
    sg_site_host_t *host;
    sg_heap_node_t *rest, *node;

    while ((rest = sg_heap_top(&sites->resting)) && rest->key <= now) {
        host = sg_container(rest, sg_site_host_t, node);
        sg_heap_remove(&sites->resting, rest);
        sg_sites_enqueue(sites, host, &host->resting);
    }

    while (sites->unlimited.queued
           && sg_sites_guess(sites, sg_site_first_host(&sites->unlimited)))
    {
        /* void */
    }

    while ((node = sg_heap_top(&sites->later)) && node->key <= now) {
        sg_sites_place(sites, sg_container(node, sg_site_t, node), now);
    }

    return MIN(rest ? rest->key : SG_NEVER, node ? node->key : SG_NEVER);
}


int64_t
sg_sites_next(sg_sites_t *sites, int64_t now)
{
    int64_t later = sg_sites_wake(sites, now);

    if (sites->slow.count || !sg_list_is_empty(&sites->fast)
        || !sg_list_is_empty(&sites->crowded))
    {
        return now;
    }

    return later;
}


/* Whether one more input may wait in the gate, although others could run. */
static bool
sg_sites_may_wait(const sg_sites_t *sites, int64_t now)
{
    if (sites->waits_paid_at > now + SG_WAITING_CREDIT) {
        return sites->crowded_tries < sites->slots / SG_WAITING_SHARE;
    }

    return sites->crowded_tries < MAX(sites->slots / SG_CROWDED_SHARE, 1);
}


static sg_site_t *
sg_sites_choose(sg_sites_t *sites, int64_t now)
{
    bool has_fast = !sg_list_is_empty(&sites->fast);

    if (!sg_list_is_empty(&sites->crowded)
        && (!(has_fast || sites->slow.count) || sg_sites_may_wait(sites, now)))
    {
        return sg_container(sites->crowded.next, sg_site_t, link);
    }

    if (sites->slow.count && (!has_fast || sites->begun % SG_FAST_TURN)) {
        return sg_container(sites->slow.nodes[1], sg_site_t, node);
    }

    return sg_container(sites->fast.next, sg_site_t, link);
}


int64_t
sg_sites_take(sg_sites_t *sites, int64_t now)
{
    sg_site_t      *site = sg_sites_choose(sites, now);
    sg_site_host_t *host = sg_site_first_host(site);
    uint32_t        index = host->queue.first;

    host->queue.first = sites->index.inputs[index].next;
    sg_list_remove(&host->link);

    if (--host->queue.count) {
        sg_list_append(&site->hosts, &host->link);
    }

    sg_sites_count_queued(sites, site, -1);
    sg_sites_place(sites, site, now);

    return index;
}


void
sg_sites_begin(sg_sites_t *sites, sg_site_try_t *try, int64_t index,
               int64_t sent)
{
    sg_site_t *site;

    try->host = sg_sites_host(sites, index);
    try->paced.number = ++sites->begun;
    try->paced.sent = sent;
    sg_list_append(&sites->tries, &try->link);

    if (!sg_sites_is_limited(sites, index)) {
        return;
    }

    try->site = site = try->host->site;
    try->paced.planned = true;
    try->crowded = site->pace.crowded;
    sites->crowded_tries += try->crowded;

    sg_pace_send(&site->pace, &try->paced);
    sg_sites_place(sites, site, 0);
}


static sg_site_t *
sg_sites_add(sg_sites_t *sites, uint32_t name)
{
    sg_list_t *link;
    sg_site_t *site;

    /* Before the index is whole, one for each slot can be named at most. */

    if (sites->hosts && sites->count >= sites->index.nhosts + sites->slots) {
        return &sites->overflow;
    }

    site = sg_new(sg_site_t);
    sg_site_init(site, name);
    (void) sg_allocated(tsearch(site, &sites->tree, sg_site_compare));
    sites->count++;

    sg_list_foreach(&sites->tries, link)
    {
        (void) sg_sites_guess(sites,
                              sg_container(link, sg_site_try_t, link)->host);
    }

    return site;
}


/* Returns the site that the reply names, or NULL if none needs to be kept. */
static sg_site_t *
sg_sites_identify(sg_sites_t *sites, sg_site_host_t *host,
                  const sg_target_reply_t *reply)
{
    sg_site_t *site = sg_sites_find(sites, reply->name);

    if (site == NULL && reply->name
        && (reply->refused || reply->waited || (host && host->queue.count)))
    {
        site = sg_sites_add(sites, reply->name);
    }

    if (host) {
        host->answered = site || reply->name == 0;
        sg_sites_move_host(sites, host, site ? site : &sites->unlimited);
    }

    return site;
}


/* Also takes in the tries that were sent before their site was known. */
static void
sg_sites_recount(sg_sites_t *sites, sg_site_t *site)
{
    sg_list_t     *link;
    sg_site_try_t *try;

    sg_pace_recount(&site->pace);

    sg_list_foreach(&sites->tries, link)
    {
        try = sg_container(link, sg_site_try_t, link);

        if (try->site == NULL && try->host->site == site) {
            try->site = site;
        }

        if (try->site == site) {
            sg_pace_count(&site->pace, &try->paced);
        }
    }
}


static void
sg_sites_note_scrape(sg_sites_t *sites, int64_t time)
{
    double weight = sites->scrape_time > 0 ? 0.1 : 1;

    sites->scrape_time += weight * ((double) MAX(time, 1) - sites->scrape_time);
}


static void
sg_sites_note_wait(sg_sites_t *sites, int64_t time, int64_t now)
{
    int64_t paid_at = MAX(sites->waits_paid_at, now)
                      + time * SG_WAITING_SHARE / sites->slots;

    sites->waits_paid_at = MIN(paid_at, now + SG_WAITING_CREDIT + SG_MAX_DEBT);
}


static void
sg_sites_learn(sg_sites_t *sites, sg_site_t *site, const sg_site_try_t *try,
               const sg_target_reply_t *reply, int64_t now)
{
    sg_pace_learn(&site->pace, &try->paced, reply, sg_sites_lead(sites, site));
    sg_sites_recount(sites, site);

    if (reply->refused) {
        sg_pace_refused(&site->pace, &try->paced, reply, now);
    }

    if (try->crowded || site->pace.crowded) {
        sg_sites_note_wait(
            sites, reply->refused ? now - try->paced.sent : reply->waited, now);
    }

    sg_sites_place(sites, site, now);
}


void
sg_sites_end(sg_sites_t *sites, sg_site_try_t *try,
             const sg_target_reply_t *reply, int64_t now)
{
    sg_site_t *site = NULL, *planned = try->site;

    if (try->host) {
        sg_list_remove(&try->link);
        sites->crowded_tries -= try->crowded;
    }

    if (reply && !reply->refused) {
        sg_sites_note_scrape(sites, now - try->paced.sent - reply->waited);
    }

    if (reply) {
        site = sg_sites_identify(sites, try->host, reply);
    }

    if (planned && planned != site) {

        /* Its limit may have been lifted.  If not, the next reply says so. */

        if (reply && reply->name == 0) {
            planned->pace = (sg_pace_t){ 0 };
        }

        sg_sites_recount(sites, planned);
        sg_sites_place(sites, planned, now);
        try->paced.planned = false;
    }

    if (site) {
        sg_sites_learn(sites, site, try, reply, now);
    }

    *try = (sg_site_try_t){ 0 };
}
