/*
 * What the gate knows about a request.  It lives in a cleanup of the request's
 * pool, because an internal redirect wipes module contexts.
 */

#ifndef SG_REQUEST_H
#define SG_REQUEST_H

#include "http/sg_conf.h"


typedef struct sg_cap_s    sg_cap_t;
typedef struct sg_intake_s sg_intake_t;

typedef struct {
    ngx_http_request_t *r;
    sg_route_conf_t    *route;       /* the last gated one that it entered */
    ngx_uint_t          uri_changes; /* of r at that time */
    ngx_uint_t          step;

    /* who is calling */
    sg_digest_t     digest;
    const sg_key_t *key;
    sg_code_e       identity;
    ngx_str_t       subprotocol; /* the key, if it came as one */

    /* what was decided */
    sg_admission_t admission;
    sg_code_e      status;
    sg_quota_t     quota;
    uint64_t       quota_resets; /* when */
    uint64_t       retry_after;
    int64_t        in_use;
    uint64_t       admitted; /* when; 0 if it was not */
    sg_lease_t    *lease;

    /* the answer */
    sg_cap_conf_t *limit;
    sg_cap_t      *cap;
    sg_intake_t   *intake;
    sg_waiter_t    release;
    ngx_msec_t rate_pause; /* what limit_rate had left when the end was held */
    void (*finalize_upstream)(ngx_http_request_t *r, ngx_int_t rc);

    unsigned has_digest:1;
    unsigned conflict:1;
    unsigned resuming:1;
    unsigned paid_key:1;
    unsigned paid_address:1;
    unsigned guess_counted:1;
    unsigned is_scrape:1;
    unsigned refused:1; /* the answer is the gate's own */
    unsigned dry_cap:1;
    unsigned truncated:1;
    unsigned holding:1;         /* the end of the answer, for the release */
    unsigned header_deferred:1; /* likewise */
} sg_request_t;


/* NULL for subrequests, and for a request that has met no gated route. */
sg_request_t *sg_request_find(ngx_http_request_t *r);

/* Finds or creates it, and makes the current location its route. */
sg_request_t *sg_request_enter(ngx_http_request_t *r);

/* Whether a backend is still sending the answer. */
bool sg_request_upstream_live(ngx_http_request_t *r);

/* For header filters, which run before nginx has worked that out. */
bool sg_request_answer_has_body(ngx_http_request_t *r);

#endif
