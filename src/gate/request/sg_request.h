/*
 * What the gate knows about a request.  A cleanup of the request's pool has it,
 * because an internal redirect wipes module contexts; in the pool itself, it
 * would cost a plain request another block.
 */

#ifndef SG_REQUEST_H
#define SG_REQUEST_H

#include "conf/sg_conf.h"
#include "core/inspect/sg_inspection.h"
#include "store/accounts/sg_directory.h"


#define SG_MAX_HOLDS 3


typedef struct sg_request_s  sg_request_t;
typedef struct sg_paid_s     sg_paid_t;
typedef struct sg_scan_s     sg_scan_t;
typedef struct sg_job_s      sg_job_t;
typedef struct sg_cap_s      sg_cap_t;
typedef struct sg_deadline_s sg_deadline_t;
typedef struct sg_intake_s   sg_intake_t;

typedef ngx_int_t (*sg_step_pt)(sg_request_t *req);

/* A budget that has been charged. */
struct sg_paid_s {
    sg_paid_t *next;
    uint64_t   caller;
    uint64_t   budget;
};

/* A lease, and later the wait for its release. */
typedef struct {
    sg_waiter_t   release;
    sg_lease_t   *lease;
    sg_request_t *req;
} sg_hold_t;

struct sg_request_s {
    ngx_http_request_t *r;

    /* its way through the last gated location that it entered */
    sg_route_conf_t    *route;
    const sg_step_pt   *step;
    sg_admission_t      admission;
    sg_scan_t          *scan;
    sg_scrape_params_t *params; /* NULL when the route has no rules */
    sg_violation_t     *violation;
    sg_job_t           *job; /* NULL unless it has to do with one */

    unsigned uri_changes:4; /* of r when it entered */
    unsigned resuming:1;
    unsigned reading_body:1;
    unsigned inspected:1;
    unsigned claimed:1;      /* the scrape's share */
    unsigned would_refuse:1; /* it is refused, or would be but for a dry run */
    unsigned failed:1;

    /* who is calling */
    unsigned has_digest:1;
    unsigned conflict:1;
    unsigned from_runner:1;    /* it has shown a ticket */
    unsigned is_batch_input:1; /* which is valid */
    unsigned key_needs_preflight:1;
    unsigned bannable:1;
    unsigned key_unknown:1; /* its key is not known to exist */

    sg_digest_t  digest;
    ngx_str_t    user;
    sg_search_t *search; /* for the key, or the user's workspace; may be NULL */
    sg_search_t  first_search;
    const sg_key_t *key;
    ngx_str_t       subprotocol; /* the key, if it came as one */
    sg_code_e       identity;

    /* what it has taken */
    unsigned guess_counted:1;
    unsigned has_paid:1;
    unsigned has_slot:1;
    unsigned paid_credits:1;
    unsigned is_scrape:1;

    sg_code_e        status;
    sg_paid_t        paid;  /* the last, if there is any */
    sg_quota_t       quota; /* its reset is a moment */
    uint64_t         retry_after;
    int64_t          in_use;
    int64_t          credits; /* left before this request */
    int64_t          cost;
    sg_route_conf_t *priced_by;
    uint64_t         queued; /* when; 0 if it was not */
    uint64_t         queue_time;
    const sg_key_t  *pool;     /* that it has a slot of */
    uint64_t         admitted; /* when; 0 if it was not */
    uint64_t         settled;  /* when */
    sg_hold_t        hold[SG_MAX_HOLDS];
    unsigned         nholds:2;
    unsigned         pool_hold:2; /* which is the pool's, from 1; or 0 */

    /* the answer */
    unsigned refused:1;        /* it is the gate's own */
    unsigned answered:1;       /* "charge" is known */
    unsigned backend_failed:1; /* and an error_page stands in */
    unsigned truncated:1;
    unsigned holding:2; /* releases that its end waits for */
    unsigned header_deferred:1;
    uint32_t rate_pause; /* what limit_rate had left when it was held */

    sg_route_conf_t *capped_by;
    off_t            limit; /* 0: none */
    sg_str_t         target;
    int64_t          charge;
    sg_deadline_t   *deadline;
    sg_cap_t        *cap;
    sg_intake_t     *intake;
    void (*finalize_upstream)(ngx_http_request_t *r, ngx_int_t rc);
};


/* Of dashboard users who are in none. */
extern const sg_workspace_t sg_no_workspace;


/* A key that is used from the wrong address may be stolen: it pays nothing. */
#define sg_request_is_verified(req)                                            \
    ((req)->key && (req)->identity != SG_IP_NOT_ALLOWED)

#define sg_request_has_workspace(req)                                          \
    ((req)->key && (req)->key->workspace != &sg_no_workspace)

/* NULL for subrequests, and for a request that has met no gated route. */
sg_request_t *sg_request_find(ngx_http_request_t *r);

/* Finds or creates it, and makes the current location its route. */
sg_request_t *sg_request_enter(ngx_http_request_t *r);

bool sg_request_is_rendered(sg_request_t *req);

/* Whether a backend is still sending the answer. */
bool sg_request_upstream_live(ngx_http_request_t *r);

/* For header filters, which run before nginx has worked that out. */
bool sg_request_answer_has_body(ngx_http_request_t *r);

#endif
