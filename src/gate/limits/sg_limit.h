/*
 * A limit is something that a request must get from the store before it may
 * pass.
 *
 * For each limit that applies, the gate makes a claim, has the store decide it,
 * and lets the limit judge the verdict.  The gate also does the rest: it waits
 * for Redis, refuses or notes a dry run, and releases the claim's lease when
 * the request ends or is refused later.  The limits that all workspaces share
 * are asked for in another way; see sg_shared_limit.h.
 */

#ifndef SG_LIMIT_H
#define SG_LIMIT_H

#include "gate/request/sg_request.h"


struct sg_limit_s {
    const char *name; /* for the debug log */

    /*
     * Whether to make a claim.  It is asked on every gated route, and again
     * after an internal redirect.  req->key may be NULL, unless the route's
     * mode is SG_MODE_ON and req->would_refuse is not set.
     */
    bool (*applies)(sg_request_t *req);

    /* Fills in the claim, which starts as all zeroes.  NGX_OK or NGX_ERROR. */
    ngx_int_t (*claim)(sg_request_t *req, sg_claim_t *claim);

    /*
     * Reads the verdict, sets *code to SG_PASSED or to a refusal, and returns
     * NGX_OK.  Or it returns NGX_ERROR.  Or it returns NGX_AGAIN after
     * sg_queue_wait(), and is called again with the next verdict.
     */
    ngx_int_t (*judge)(sg_request_claim_t *claim, sg_code_e *code);
};


/*
 * The slots that a scrape wants, by "scrapegate_slots".  A claim takes no more
 * than its limit.
 */
int32_t sg_limit_slots_wanted(sg_request_t *req);


extern const sg_limit_t sg_workspace_limit;

#endif
