#include "gate/request/sg_inspect.h"

#include "core/base/sg_query.h"
#include "core/inspect/sg_body.h"
#include "core/inspect/sg_media.h"
#include "gate/request/sg_header.h"
#include "gate/request/sg_idempotency_key.h"
#include "gate/request/sg_request_digest.h"
#include "gate/request/sg_setters.h"
#include "nginx_hooks/sg_event.h"
#include "nginx_hooks/sg_request_body.h"
#include "os/sg_clock.h"
#include "store/sg_node.h"
#include "store/targets/sg_overrides.h"


#define SG_PIECE       ((off_t) 32 * 1024)
#define SG_TIME_SLICE  2 /* ms */
#define SG_MAX_SCANS   8
#define SG_KEEP_WORKER 1000


struct sg_scan_s {
    ngx_queue_t     queue;
    sg_request_t   *req;
    off_t           size; /* of the body that is being read */
    off_t           offset;
    bool            digesting; /* which comes before the rules */
    sg_body_copy_t *copy;      /* while the body is being changed */
    sg_body_t      *body;      /* NULL until its first time slice */
    sg_store_call_t overrides;
};


static sg_violation_t sg_odd_target = {
    .code = SG_VALIDATION_FAILED,
    .message =
        "The request's path must not have a dot segment, a backslash or a fragment.",
};

static sg_violation_t sg_no_target = {
    .code = SG_TARGET_DENIED,
    .message = "The API key or its workspace has a list of domains, and this "
               "request names no site that can be checked against it.",
};

static ngx_queue_t sg_scans = { &sg_scans, &sg_scans };
static ngx_event_t sg_scan_event;
static u_char      sg_scan_buffer[SG_PIECE];


/*
 * The route's own rules check the body even if all their fields are in the
 * query.  Setters do not.
 */
static bool
sg_rules_read_body(sg_route_conf_t *route, const sg_rules_t *rules)
{
    return rules == &route->rules ? rules->n != 0
                                  : (rules->sites & ~(1U << SG_IN_QUERY)) != 0;
}


static bool
sg_route_reads_body(sg_route_conf_t *route)
{
    return sg_rules_read_body(route, &route->rules)
           || sg_rules_read_body(route, &route->setter_rules);
}


/*
 * A request that may be queued needs its body read too: nginx cannot see a
 * hang-up behind a body that is unread.  So does one that names a job, or its
 * client could hold the body back until the id has gone to another's job.  And
 * so does one whose digest is to be taken.
 */
static bool
sg_inspect_awaits_body(sg_request_t *req)
{
    sg_route_conf_t       *route = req->route;
    ngx_http_headers_in_t *in = &req->r->headers_in;

    return (sg_route_reads_body(route) || sg_route_names_job(route)
            || sg_request_digest_is_due(req)
            || (route->mode == SG_MODE_ON
                && route->limits.concurrency == SG_CONCURRENCY_QUEUE))
           && !req->r->discard_body
           && (in->content_length_n > 0 || in->chunked);
}


bool
sg_inspect_may_wait(sg_request_t *req)
{
    return (sg_inspect_awaits_body(req) && !req->body_read_early)
           || !sg_overrides_are_known();
}


static bool
sg_inspect_needs_body(sg_request_t *req)
{
    return sg_route_reads_body(req->route) && sg_inspect_awaits_body(req);
}


static void
sg_inspect_body_read(ngx_http_request_t *r)
{
    sg_request_t *req = sg_request_find(r);

    if (req->reading_body) {
        req->reading_body = 0;
        return;
    }

    sg_request_resume(req);
}


/*
 * A dry run that would have refused the request skips its rules, unless they
 * find the job whose owner must still be checked, or the backend needs fields
 * set.
 */
static bool
sg_inspect_is_skipped(sg_request_t *req)
{
    return req->would_refuse && req->route->setter_rules.n == 0
           && !(req->route->job_owner.rules && sg_request_has_workspace(req));
}


ngx_int_t
sg_inspect_read_body(sg_request_t *req)
{
    bool                waiting;
    ngx_int_t           rc;
    ngx_http_request_t *r = req->r;

    if (sg_inspect_is_skipped(req) || !sg_inspect_awaits_body(req)) {
        return NGX_OK;
    }

    /*
     * If the whole body is there, the handler runs at once and clears this
     * flag.
     */

    req->reading_body = 1;
    rc = ngx_http_read_client_request_body(r, sg_inspect_body_read);
    waiting = req->reading_body;
    req->reading_body = 0;

    if (rc >= NGX_HTTP_SPECIAL_RESPONSE) {
        return rc;
    }

    ngx_http_finalize_request(r, NGX_DONE);

    if (waiting) {
        return NGX_DONE;
    }

    r->write_event_handler = ngx_http_core_run_phases;

    return NGX_OK;
}


ngx_int_t
sg_inspect_read_body_early(sg_request_t *req)
{
    ngx_http_request_t *r = req->r;
    off_t               length = r->headers_in.content_length_n;

    req->body_read_early = sg_node.redis && req->identity == SG_PASSED
                           && req->route->mode == SG_MODE_ON
                           && sg_inspect_awaits_body(req)
                           && r->http_version < NGX_HTTP_VERSION_20
                           && r->request_body == NULL
                           && r->headers_in.expect == NULL && length > 0
                           && length <= SG_PIECE
                           && length <= r->header_in->last - r->header_in->pos;

    return req->body_read_early ? sg_inspect_read_body(req) : NGX_OK;
}


static off_t
sg_inspect_body_size(sg_request_t *req)
{
    return sg_inspect_needs_body(req) || sg_request_digest_is_due(req)
               ? sg_request_body_size(req->r)
               : 0;
}


static bool
sg_type_is_unchecked(sg_route_conf_t *route, ngx_table_elt_t *type)
{
    ngx_uint_t   i;
    ngx_array_t *types = route->unchecked_types;

    for (i = 0; type && types && i < types->nelts; i++) {
        if (sg_media_is_only(sg_view(type->value),
                             sg_view(((ngx_str_t *) types->elts)[i])))
        {
            return true;
        }
    }

    return false;
}


static bool
sg_scan_begin_body(sg_scan_t *scan)
{
    const char         *obstacle = NULL;
    ngx_table_elt_t    *type, *h;
    ngx_http_request_t *r = scan->req->r;
    sg_header_walk_t    walk = sg_header_walk(&r->headers_in.headers);

    type = sg_header_next(&walk, sg_literal("content-type"));

    while ((h = sg_header_next(&walk, sg_literal("content-type")))) {
        if (!sg_str_eq(sg_view(h->value), sg_view(type->value))) {
            obstacle = "it has two Content-Types";
        }
    }

    if (obstacle == NULL && sg_type_is_unchecked(scan->req->route, type)) {
        return true;
    }

    if (sg_header_is_coded(&r->headers_in.headers)) {
        obstacle = "it is compressed; send it without Content-Encoding";
    }

    if (r->request_body_no_buffering) {
        obstacle = "it has already been passed on";
    }

    scan->size = sg_inspect_body_size(scan->req);
    scan->offset = 0;

    if (obstacle == NULL && scan->size == 0) {
        return true;
    }

    return sg_body_begin(scan->body,
                         type ? sg_view(type->value) : sg_literal(""),
                         r->method & (NGX_HTTP_GET | NGX_HTTP_HEAD), obstacle);
}


/*
 * Begins to read the request with the route's rules, or with its setters'.
 *
 * This and the next three return NGX_AGAIN while there is more to do, NGX_OK
 * when the scan has ended, with a violation or without, or NGX_ERROR.
 */
static ngx_int_t
sg_scan_begin_with(sg_scan_t *scan, const sg_rules_t *rules)
{
    ngx_str_t        url = ngx_null_string;
    sg_request_t    *req = scan->req;
    sg_route_conf_t *route = req->route;

    sg_inspection_init(&scan->body->in, rules,
                       req->key ? req->key->workspace->limits.max_batch_size
                                : SG_MAX_BATCH,
                       req->params);

    scan->body->in.target_rules = sg_overrides_rules();

    if (req->key) {
        scan->body->in.key_domains = req->key->domains;
        scan->body->in.workspace_domains = req->key->workspace->domains;
    }

    if (rules == &route->rules && route->target.variable
        && ngx_http_complex_value(req->r, route->target.variable, &url)
               != NGX_OK)
    {
        return NGX_ERROR;
    }

    if ((url.len && !sg_inspection_target(&scan->body->in, sg_view(url)))
        || !sg_body_query(scan->body, sg_view(req->r->args))
        || (sg_rules_read_body(route, rules) && sg_inspect_needs_body(req)
            && !sg_scan_begin_body(scan)))
    {
        return NGX_OK;
    }

    return NGX_AGAIN;
}


static ngx_int_t
sg_scan_begin(sg_scan_t *scan)
{
    sg_route_conf_t *route = scan->req->route;

    scan->digesting = sg_request_digest_is_due(scan->req);

    if (scan->digesting) {
        return NGX_AGAIN;
    }

    if (scan->req->params == NULL) {
        return NGX_OK;
    }

    return sg_scan_begin_with(scan, route->setter_rules.n ? &route->setter_rules
                                                          : &route->rules);
}


/*
 * Sets the fields, and then begins to read the result with the route's rules.
 */
static ngx_int_t
sg_scan_set_fields(sg_scan_t *scan)
{
    ngx_int_t     rc;
    sg_request_t *req = scan->req;

    if (scan->copy) {
        rc = sg_setters_copy(req, scan->copy, sg_scan_buffer, SG_PIECE);

    } else {
        rc = sg_setters_apply(req, &scan->body->in, scan->size, &scan->copy);

        if (rc == NGX_OK && scan->copy) {
            return NGX_AGAIN;
        }
    }

    if (rc == NGX_OK) {
        return sg_scan_begin_with(scan, &req->route->rules);
    }

    return rc == NGX_DECLINED ? NGX_OK : rc;
}


static ngx_int_t
sg_scan_piece(sg_scan_t *scan)
{
    size_t     size = SG_PIECE;
    u_char    *data;
    ngx_int_t  rc;
    sg_body_t *body = scan->body;

    if (scan->digesting) {
        rc = sg_request_digest_feed(scan->req, sg_scan_buffer, SG_PIECE);

        return rc == NGX_OK ? sg_scan_begin(scan) : rc;
    }

    if (body->reading == SG_READ_NO_MORE) {
        if (body->in.rules == &scan->req->route->setter_rules) {
            return sg_scan_set_fields(scan);
        }

        (void) sg_inspection_finish(&body->in);
        return NGX_OK;
    }

    if (scan->offset == scan->size || body->given_up) {
        scan->offset = 0;
        return sg_body_next(body) ? NGX_AGAIN : NGX_OK;
    }

    data = sg_request_body_at(scan->req->r, scan->offset, &size,
                              sg_scan_buffer);
    if (data == NULL) {
        return NGX_ERROR;
    }

    scan->offset += (off_t) size;

    return sg_body_feed(body, sg_str(data, size)) ? NGX_AGAIN : NGX_OK;
}


/* Copies the list, whose memory is the scan's, to the request's pool. */
static ngx_int_t
sg_keep_targets(sg_request_t *req, const sg_target_list_t *list,
                sg_targets_t *kept)
{
    size_t       i, size = 0;
    u_char      *p;
    sg_target_t *target;

    if (list->n == 0) {
        return NGX_OK;
    }

    for (i = 0; i < list->n; i++) {
        size += sizeof(sg_target_t) + list->target[i].domain.len;
    }

    target = ngx_palloc(req->r->pool, size);
    if (target == NULL) {
        return NGX_ERROR;
    }

    p = (u_char *) &target[list->n];

    for (i = 0; i < list->n; i++) {
        target[i] = list->target[i];
        target[i].domain.data = p;
        p = sg_put(p, list->target[i].domain);

        sg_request_debug(
            req, "target %V, urls:%uz concurrency:%L rate:%uL/%uL",
            &target[i].domain, target[i].urls, target[i].limit.concurrency,
            target[i].limit.rate.count, target[i].limit.rate.length);
    }

    kept->target = target;
    kept->n = list->n;

    return NGX_OK;
}


/* For a request that names no target: it could scrape any site. */
static void
sg_inspect_lacks_target(sg_request_t *req)
{
    if (req->route->mode == SG_MODE_ON && req->key
        && (req->key->domains || req->key->workspace->domains))
    {
        req->violation = &sg_no_target;
    }
}


static ngx_int_t
sg_scan_conclude(sg_scan_t *scan, ngx_int_t rc)
{
    sg_request_t    *req = scan->req;
    sg_inspection_t *in;

    if (rc != NGX_OK || req->params == NULL) {
        return rc;
    }

    in = &scan->body->in;

    if (in->violation.code == SG_PASSED) {
        if (!in->has_target) {
            sg_inspect_lacks_target(req);
        }

        req->params->limited.urls = in->urls;
        req->params->limited.has_single = in->has_single;

        if (sg_keep_targets(req, &in->limited, &req->params->limited) != NGX_OK)
        {
            return NGX_ERROR;
        }

        return sg_keep_targets(req, &in->unlimited, &req->params->unlimited);
    }

    sg_hosts_free(&req->params->hosts);

    req->violation = ngx_palloc(req->r->pool, sizeof(sg_violation_t));
    if (req->violation == NULL) {
        return NGX_ERROR;
    }

    *req->violation = in->violation;

    return NGX_OK;
}


static void
sg_scan_free(sg_request_t *req)
{
    if (req->scan) {
        ngx_queue_remove(&req->scan->queue);
        sg_store_call_end(&req->scan->overrides);
        ngx_free(req->scan->body);
        req->scan = NULL;
    }
}


/*
 * Moves the scan behind the others that are under way, but before those that
 * wait.
 */
static void
sg_scan_move_back(sg_scan_t *scan)
{
    ngx_uint_t   i;
    ngx_queue_t *after = &sg_scans;

    ngx_queue_remove(&scan->queue);

    for (i = 1; i < SG_MAX_SCANS && after->next != &sg_scans; i++) {
        after = after->next;
    }

    ngx_queue_insert_after(after, &scan->queue);
}


static void
sg_scan_time_slice(ngx_event_t *ev)
{
    uint64_t   end = sg_now() + SG_TIME_SLICE;
    ngx_int_t  rc = NGX_AGAIN;
    sg_scan_t *scan;

    if (ngx_queue_empty(&sg_scans)) {
        if (ev->timer_set) {
            ngx_del_timer(ev);
        }

        return;
    }

    /*
     * A stopping worker waits for timers but not for posted events, so a timer
     * keeps it.
     */

    ngx_post_event(ev, &ngx_posted_next_events);
    ngx_add_timer(ev, SG_KEEP_WORKER);

    scan = sg_container(ngx_queue_head(&sg_scans), sg_scan_t, queue);

    if (scan->body == NULL) {
        scan->body = ngx_alloc(sizeof(sg_body_t),
                               scan->req->r->connection->log);
        rc = scan->body ? sg_scan_begin(scan) : NGX_ERROR;
    }

    while (rc == NGX_AGAIN && sg_now() < end) {
        rc = sg_scan_piece(scan);
    }

    if (rc == NGX_AGAIN) {
        sg_scan_move_back(scan);
        return;
    }

    scan->req->scan_failed = sg_scan_conclude(scan, rc) != NGX_OK;

    sg_scan_free(scan->req);
    sg_request_wake(scan->req);
}


static void
sg_scan_enqueue(sg_scan_t *scan)
{
    ngx_queue_insert_tail(&sg_scans, &scan->queue);

    if (sg_scan_event.handler == NULL) {
        sg_event_init(&sg_scan_event, sg_scan_time_slice, ngx_cycle->log);
    }

    ngx_post_event(&sg_scan_event, &ngx_posted_events);
}


static void
sg_scan_got_overrides(sg_waiter_t *waiter)
{
    sg_scan_t *scan = sg_container(waiter, sg_scan_t, overrides.waiter);

    sg_overrides_learn(&scan->overrides);
    sg_scan_enqueue(scan);
}


/*
 * A node that has just started asks for the overrides first, or a denied target
 * could pass.  If Redis does not answer, the scan goes on without them.
 */
static ngx_int_t
sg_scan_later(sg_request_t *req)
{
    sg_scan_t *scan = req->scan = ngx_pcalloc(req->r->pool, sizeof(sg_scan_t));

    if (scan == NULL) {
        return NGX_ERROR;
    }

    scan->req = req;
    scan->overrides.waiter.wake = sg_scan_got_overrides;
    ngx_queue_init(&scan->queue);

    if (sg_overrides_are_known()
        || sg_overrides_fetch(&scan->overrides) != NGX_AGAIN)
    {
        sg_scan_enqueue(scan);
    }

    return NGX_AGAIN;
}


ngx_int_t
sg_inspect(sg_request_t *req)
{
    static sg_body_t body;

    ngx_int_t rc;
    sg_scan_t scan = { .req = req, .body = &body };

    if (sg_inspect_is_skipped(req) || req->inspected) {
        return NGX_OK;
    }

    req->inspected = 1;

    /*
     * nginx chooses the location by the normalized path, but passes the
     * original on.  A backend could read that as another route.
     */

    if (!sg_query_target_is_plain(sg_view(req->r->unparsed_uri))) {
        req->violation = &sg_odd_target;
        return NGX_OK;
    }

    if (req->idempotency && req->idempotency->violation) {
        req->violation = req->idempotency->violation;
        return NGX_OK;
    }

    if (req->route->rules.n || req->route->setter_rules.n
        || req->route->target.variable)
    {
        req->params = ngx_pcalloc(req->r->pool, sizeof(sg_scrape_params_t));
        if (req->params == NULL) {
            return NGX_ERROR;
        }

    } else {
        sg_inspect_lacks_target(req);

        if (!sg_request_digest_is_due(req)) {
            return NGX_OK;
        }
    }

    if (sg_inspect_body_size(req) > SG_PIECE || !sg_overrides_are_known()) {
        sg_request_debug(req, "the body is scanned in time slices");
        return sg_scan_later(req);
    }

    for (rc = sg_scan_begin(&scan); rc == NGX_AGAIN; rc = sg_scan_piece(&scan))
    {
        /* void */
    }

    return sg_scan_conclude(&scan, rc);
}


void
sg_inspect_close(sg_request_t *req)
{
    sg_scan_free(req);

    if (req->params) {
        sg_hosts_free(&req->params->hosts);
    }
}
