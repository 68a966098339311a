/*
 * What the gate knows about a request.
 *
 * An internal redirect wipes the contexts of modules and runs the phases again,
 * so a request may pass the gate several times.  This state therefore belongs
 * to a cleanup of the request's pool, where it can be found again, and it
 * records what the request has taken already.  It is allocated outside that
 * pool, where it would cost a plain request another block.
 */

#ifndef SG_REQUEST_H
#define SG_REQUEST_H

#include "conf/sg_conf.h"
#include "core/base/sg_buffer.h"
#include "core/inspect/sg_inspection.h"
#include "core/limits/sg_outcomes.h"
#include "core/limits/sg_target.h"
#include "core/shm/sg_ticket_table.h"
#include "jobs/sg_job_ticket.h"
#include "nginx_hooks/sg_debug.h"
#include "nginx_hooks/sg_upstream.h"
#include "store/accounts/sg_directory.h"
#include "store/shared/sg_permit.h"


#define SG_NO_MAX_COST INT64_MAX


typedef struct sg_request_s       sg_request_t;
typedef struct sg_request_claim_s sg_request_claim_t;
typedef struct sg_limit_s         sg_limit_t;
typedef struct sg_queued_scan_s   sg_queued_scan_t;
typedef struct sg_job_s           sg_job_t;
typedef struct sg_cap_s           sg_cap_t;
typedef struct sg_deadline_s      sg_deadline_t;
typedef struct sg_reading_s       sg_reading_t;
typedef struct sg_session_s       sg_session_t;

typedef struct sg_request_digest_s  sg_request_digest_t;
typedef struct sg_idempotency_key_s sg_idempotency_key_t;

/* sg_decision.h says what a step must do. */
typedef ngx_int_t (*sg_step_pt)(sg_request_t *req);

/*
 * One claim of a request, with its verdict.  It lasts as long as the request,
 * and owns the verdict's lease until the request is settled.
 */
struct sg_request_claim_s {
    sg_admission_t admission;
    sg_waiter_t release; /* for the store to confirm that the lease has ended */
    const sg_limit_t   *limit; /* that has made it */
    sg_request_t       *req;
    sg_request_claim_t *earlier;
};

/* A request's pool and targets; see sg_shared_limit.h. */
typedef struct {
    sg_waiter_t       waiter; /* for the permit's verdict */
    sg_waiter_t       release;
    sg_request_t     *req;
    sg_permit_claim_t claim;
    sg_permit_t      *permit; /* owned until it is settled; may be NULL */

    bool early;   /* it was asked for beside a claim, and is not judged yet */
    bool awaited; /* its verdict is to wake the request */
    bool passed;

    uint64_t           asked;  /* the moment at which it began to wait, or 0 */
    const sg_target_t *target; /* that has refused it, or else the slowest */
    uint64_t           target_wait;
    uint64_t           limit_wait; /* the sum of sg_permit_limit_wait() */
} sg_request_permit_t;

/* A scrape's ticket for the egress proxy; see sg_request_egress.h. */
typedef struct {
    sg_egress_ticket_t ticket;
    bool               opened;
    bool               closed;
    sg_egress_use_t    use; /* as it was last read */
} sg_request_egress_t;

/* What only its entry in the history needs; see sg_request_entry.h. */
typedef struct {
    sg_str_t id;
    sg_str_t escaped_path;
    off_t    body_bytes;
    bool     from_backend;       /* the body, and not from a cache or a file */
    bool     counted_at_backend; /* "body_bytes", before they are buffered */
} sg_request_history_t;

/* Windows that have been charged for this request. */
typedef struct sg_charged_windows_s sg_charged_windows_t;

struct sg_charged_windows_s {
    sg_charged_windows_t *earlier;
    uint64_t              caller;
    uint64_t              budget;
};

/*
 * Times are in ms.  Moments are from sg_cached_now(), and are 0 until they
 * come.
 */
struct sg_request_s {
    ngx_http_request_t *r;
    void (*on_end)(sg_request_t *req);

    /* its pass through the last gated location that it has entered */
    sg_route_conf_t    *route;
    sg_step_pt          step; /* the next one */
    sg_queued_scan_t   *queued_scan;
    sg_scrape_params_t *params; /* NULL when the route has no rules */
    sg_violation_t     *violation;
    sg_job_t *job; /* NULL unless it starts or names a backend's job */

    unsigned entered:1;     /* the access phase has run */
    unsigned uri_changes:4; /* of r at that time */
    unsigned resuming:1;
    unsigned reading_body:1;
    unsigned body_read_early:1; /* before the caller's claim */
    unsigned inspected:1;
    unsigned scan_failed:1;
    unsigned scrape_claimed:1;
    unsigned would_refuse:1; /* it is refused, or would be without a dry run */

    /* who is calling */
    unsigned has_digest:1;
    unsigned conflict:1;    /* it carries two different keys */
    unsigned from_runner:1; /* it carries a ticket, valid or not */
    unsigned
        key_needs_preflight:1; /* browsers send its key only after a preflight */
    unsigned bannable:1;
    unsigned key_unknown:1; /* its key is not known to exist */

    sg_digest_t digest;   /* of the key */
    sg_code_e   identity; /* SG_PASSED, or why the caller is not accepted */
    ngx_str_t   user;
    sg_job_ticket_t *ticket; /* NULL unless it is an input of a batch */
    sg_search_t *search; /* for the key, or the user's workspace; may be NULL */
    sg_search_t  first_search;
    sg_waiter_t  search_waiter;
    const sg_key_t  *key;
    ngx_str_t        subprotocol;  /* the key, if it came as one */
    sg_route_conf_t *query_set_by; /* the last route to have set a parameter */

    /* what it has taken in all of its passes, none of which takes it again */
    unsigned counted_for_lockout:1;
    unsigned has_windows:1;
    unsigned has_reservation:1;
    unsigned over_ceiling:1; /* its key has too few credits */
    unsigned is_scrape:1;
    unsigned awaits_job_id:1; /* it starts a job, whose id has not come yet */

    int32_t   slots;  /* of its workspace */
    sg_code_e status; /* SG_PASSED, or its refusal */

    /* the latest first; only that one can be undecided */
    sg_request_claim_t *claims;

    sg_request_claim_t   first_claim;
    sg_request_permit_t *shared;  /* NULL without a pool or a target */
    sg_request_egress_t *egress;  /* NULL until a ticket is drawn */
    sg_charged_windows_t windows; /* the latest, if it has any */

    sg_request_digest_t  *request_digest; /* NULL unless it is needed */
    sg_idempotency_key_t *idempotency;    /* NULL unless it has one */

    /* what the client, the logs and the metrics are told */
    sg_quota_t       quota; /* here its "reset" is a moment of sg_now() */
    uint64_t         retry_after;
    int64_t          in_use;      /* slots of the workspace, or SG_UNKNOWN */
    int64_t          credits;     /* left before this request, or SG_UNKNOWN */
    int64_t          key_credits; /* likewise, under its key's ceilings */
    int64_t          resets_at; /* their period's end, in seconds since 1970 */
    int64_t          cost;
    int64_t          max_cost; /* its X-Max-Cost, or SG_NO_MAX_COST */
    double           elements; /* that the cost is for; 0 without "per=" */
    double           units;    /* that the cost is for; 1 without "per=" */
    int64_t          waived; /* of a repeat's charge: what its first has paid */
    sg_route_conf_t *priced_by;
    uint64_t         queued; /* a moment, as are the next two */
    uint64_t         admitted;
    uint64_t         settled;
    uint64_t         queue_time;  /* for a slot of its workspace */
    uint64_t         shared_wait; /* for its pool and targets */

    /* for its workspace's usage */
    unsigned hindered:1;     /* it is in the backlog; see sg_sizing.h */
    unsigned behind_batch:1; /* it found slots held by its own batch */
    unsigned site_noted:1;   /* the site that it waits for */
    unsigned wait_noted:1;   /* in its workspace's activity */

    uint64_t     retry_name; /* see sg_demand.c; 0 until it is needed */
    ngx_chain_t *sent_body;  /* NULL unless a setter has replaced the body */
    ngx_queue_t  live;       /* see sg_live_report.h */

    /* the answer */
    unsigned refused:1;        /* the answer is the gate's own */
    unsigned answered:1;       /* "charge" is known */
    unsigned backend_failed:1; /* and an error_page answers in its place */
    unsigned over_cap:1;
    unsigned truncated:1;     /* by the cap, or in the egress proxy */
    unsigned broken_off:1;    /* not by the client, so it is free */
    unsigned cost_stated:1;   /* the charge is from the backend's header */
    unsigned owes_trailers:1; /* to a runner, with the outcome */
    unsigned header_deferred:1;
    unsigned keys_cache:1;       /* $scrapegate_request_digest has been read */
    unsigned fills_cache:1;      /* it is stored at its end, if it is good */
    unsigned releases_pending:8; /* the end of the answer waits for so many */
    uint32_t rate_delay; /* of limit_rate, which is still due after that wait */

    sg_route_conf_t *capped_by;  /* the route that admitted it as a scrape */
    off_t            byte_limit; /* 0: none */
    sg_str_t         target;
    sg_outcomes_t    outcomes; /* complete before it is settled */
    sg_reading_t    *reading;  /* while they are read from the body */
    sg_buffer_t     *hold;     /* the body, while the header waits for them */
    int64_t          charge;
    int64_t          paid;          /* the charge that has been settled */
    sg_session_t    *session;       /* NULL unless it is priced by time */
    int64_t          later_periods; /* what those have cost, beside "charge" */
    sg_deadline_t   *deadline;
    sg_cap_t        *cap;
    sg_upstream_state_t upstream;

    /* for the history and the ledger */
    ngx_str_t   path;   /* at which it was admitted as a scrape */
    sg_str_t    job_id; /* of its batch, or of the job that it has started */
    const char *note;   /* see sg_history_entry.h; may be NULL */

    sg_request_history_t *history; /* NULL unless it gets an entry */
};


/* The workspace of dashboard users who have none. */
extern const sg_workspace_t sg_no_workspace;


/*
 * Whether the request counts against its key.  A key that is used from a wrong
 * address may be stolen, so its owner's limits are not charged for that.
 */
#define sg_request_is_verified(req)                                            \
    ((req)->key && (req)->identity != SG_IP_NOT_ALLOWED)

#define sg_request_has_workspace(req)                                          \
    ((req)->key && (req)->key->workspace != &sg_no_workspace)

/* Some HTTP clients offer h2c with every request. */
#define sg_request_wants_session(req)                                          \
    ((req)->r->headers_in.upgrade                                              \
     && !sg_str_eq_nocase(sg_view((req)->r->headers_in.upgrade->value),        \
                          sg_literal("h2c")))

#define sg_request_has_limited_targets(req)                                    \
    ((req)->params && (req)->params->limited.n)

#define sg_request_is_batch_input(req) ((req)->ticket != NULL)

#define sg_request_egress_is_open(req)                                         \
    ((req)->egress && (req)->egress->opened && !(req)->egress->closed)

#define sg_request_debug(req, ...)                                             \
    sg_debug((req)->r->connection->log, __VA_ARGS__)


/* NULL for subrequests, and for a request that has met no gated route. */
sg_request_t *sg_request_find(ngx_http_request_t *r);

/* "on_end" is called when nginx frees the request.  NULL without memory. */
sg_request_t *sg_request_create(ngx_http_request_t *r,
                                void (*on_end)(sg_request_t *req));

/*
 * Adds an empty claim, whose verdict will wake the request.  NULL without
 * memory.
 */
sg_request_claim_t *sg_request_add_claim(sg_request_t     *req,
                                         const sg_limit_t *limit);

/*
 * Both go on with the next step, which may end and free the request.  The
 * second also runs the connection's posted requests, as an event's handler
 * must.
 */
void sg_request_resume(sg_request_t *req);
void sg_request_wake(sg_request_t *req);

/* Copies the id.  Without memory, the request is logged without one. */
void sg_request_set_job_id(sg_request_t *req, sg_str_t id);

/*
 * Whether its charge is counted in Redis.  It is also for an unmetered
 * workspace, if a history is kept or the key has a ceiling.
 */
bool sg_request_is_counted(sg_request_t *req);

/* Its targets, with a limit or without. */
size_t             sg_request_count_targets(sg_request_t *req);
const sg_target_t *sg_request_target(sg_request_t *req, size_t i);

bool sg_request_is_rendered(sg_request_t *req);

/* The cap that its route has for it; 0: none. */
off_t sg_request_byte_limit(sg_request_t *req);

#endif
