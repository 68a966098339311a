#include "store/usage/sg_details.h"

#include "store/usage/sg_tally_store.h"


#define SG_MAX_OPEN         2048
#define SG_FLUSHES_PER_TICK 64


typedef struct sg_open_details_s sg_open_details_t;

/* A workspace's details in this worker. */
struct sg_open_details_s {
    sg_open_details_t *next; /* in its hash chain */
    ngx_queue_t        queue;
    uint64_t           workspace;
    size_t             id_len;
    u_char             id[SG_ID_MAX];

    int64_t  gauge[SG_GAUGES];
    int64_t  stored[SG_GAUGES]; /* for "period" and the one after it */
    uint64_t period;

    size_t      n;
    size_t      sites; /* among those */
    sg_detail_t detail[SG_DETAILS_PER_CALL];
};


static struct {
    sg_open_details_t *chain[SG_MAX_OPEN];
    ngx_queue_t        queue; /* the next to be flushed is first */
    size_t             n;
} sg_open = { .queue = { &sg_open.queue, &sg_open.queue } };


/* The link that points at the workspace's details, or the end of its chain. */
static sg_open_details_t **
sg_details_find_link(uint64_t workspace)
{
    sg_open_details_t **link = &sg_open.chain[workspace % SG_MAX_OPEN];

    while (*link && (*link)->workspace != workspace) {
        link = &(*link)->next;
    }

    return link;
}


/* NULL if there is no room. */
static sg_open_details_t *
sg_details_open(const sg_workspace_t *workspace)
{
    sg_open_details_t **link = sg_details_find_link(workspace->fingerprint);
    sg_open_details_t  *open = *link;

    if (open || sg_open.n == SG_MAX_OPEN) {
        return open;
    }

    open = ngx_calloc(sizeof(sg_open_details_t), ngx_cycle->log);
    if (open == NULL) {
        return NULL;
    }

    open->workspace = workspace->fingerprint;
    open->id_len = workspace->id.len;
    ngx_memcpy(open->id, workspace->id.data, workspace->id.len);

    *link = open;
    ngx_queue_insert_tail(&sg_open.queue, &open->queue);
    sg_open.n++;

    return open;
}


static void
sg_details_store(sg_open_details_t *open)
{
    if (open->n) {
        sg_detail_store_add(sg_str(open->id, open->id_len), open->workspace,
                            open->detail, open->n);
    }

    open->n = 0;
    open->sites = 0;
}


static void
sg_details_add(sg_open_details_t *open, const sg_detail_t *detail)
{
    sg_detail_t *d;

    if (open == NULL || detail->amount == 0) {
        return;
    }

    for (d = open->detail; d < open->detail + open->n; d++) {
        if (d->kind == detail->kind && d->number == detail->number
            && d->period == detail->period
            && sg_str_eq(sg_host_text(&d->site), sg_host_text(&detail->site)))
        {
            d->amount += detail->amount;
            return;
        }
    }

    /* However many sites fail, that must not make more calls to Redis. */

    if (detail->site.len && open->sites == SG_SITES_PER_MINUTE) {
        return;
    }

    if (open->n == SG_DETAILS_PER_CALL) {
        sg_details_store(open);
    }

    open->detail[open->n++] = *detail;
    open->sites += detail->site.len != 0;
}


void
sg_details_add_backlog(const sg_workspace_t *workspace, int64_t slots)
{
    uint64_t    now = sg_tallies_now();
    sg_detail_t detail = { .kind = SG_DETAIL_BACKLOG,
                           .period = now / SG_MINUTE,
                           .number = now % SG_MINUTE / SG_INTERVAL_MS,
                           .amount = slots };

    sg_details_add(sg_details_open(workspace), &detail);
}


void
sg_details_add_site(const sg_workspace_t *workspace, sg_cause_e cause,
                    sg_str_t site)
{
    sg_detail_t detail = { .kind = SG_DETAIL_SITES,
                           .period = sg_tallies_now() / SG_MINUTE,
                           .number = cause,
                           .amount = 1 };

    if (site.len == 0 || site.len > SG_HOST_MAX) {
        return;
    }

    ngx_memcpy(detail.site.text, site.data, site.len);
    detail.site.len = site.len;

    sg_details_add(sg_details_open(workspace), &detail);
}


void
sg_details_add_gauge(const sg_workspace_t *workspace, sg_gauge_e gauge,
                     int64_t amount)
{
    sg_open_details_t *open = sg_details_open(workspace);

    if (open) {
        open->gauge[gauge] += amount;
    }
}


/* Adds the details that bring the stored sums up to the worker's gauges. */
static void
sg_details_update_gauges(sg_open_details_t *open, uint64_t period)
{
    sg_detail_t d = { .kind = SG_DETAIL_GAUGES };

    for (d.number = 0; d.number < SG_GAUGES; d.number++) {
        for (d.period = period; d.period <= period + 1; d.period++) {
            d.amount = open->gauge[d.number];

            if (d.period == open->period || d.period == open->period + 1) {
                d.amount -= open->stored[d.number];
            }

            sg_details_add(open, &d);
        }

        open->stored[d.number] = open->gauge[d.number];
    }

    open->period = period;
}


static bool
sg_details_have_gauges(const sg_open_details_t *open)
{
    static const int64_t none[SG_GAUGES];

    return ngx_memcmp(open->stored, none, sizeof(none)) != 0;
}


/* Returns whether there was anything to store. */
static bool
sg_details_flush_first(void)
{
    bool               any;
    sg_open_details_t *open = sg_container(ngx_queue_head(&sg_open.queue),
                                           sg_open_details_t, queue);

    sg_details_update_gauges(open, sg_tallies_now() / SG_GAUGE_PERIOD);

    any = open->n != 0;
    sg_details_store(open);

    ngx_queue_remove(&open->queue);

    if (sg_details_have_gauges(open)) {
        ngx_queue_insert_tail(&sg_open.queue, &open->queue);
        return any;
    }

    *sg_details_find_link(open->workspace) = open->next;
    sg_open.n--;
    ngx_free(open);

    return any;
}


void
sg_details_flush(bool all)
{
    size_t             left, calls = 0;
    ngx_queue_t       *q;
    sg_open_details_t *open;

    for (left = sg_open.n; left && (all || calls < SG_FLUSHES_PER_TICK); left--)
    {
        calls += sg_details_flush_first();
    }

    for (q = ngx_queue_head(&sg_open.queue);
         q != ngx_queue_sentinel(&sg_open.queue); q = ngx_queue_next(q))
    {
        open = sg_container(q, sg_open_details_t, queue);
        ngx_memzero(open->gauge, sizeof(open->gauge));
    }
}
