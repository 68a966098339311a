/*
 * A job ticket is what a runner sends in place of an API key, for one input of
 * a batch.  It is signed with the digest of the runner's token, which the gates
 * have too.
 */

#ifndef SG_JOB_TICKET_H
#define SG_JOB_TICKET_H

#include "core/accounts/sg_accounts.h"


#define SG_JOB_TICKET_HEADER        "X-Scrapegate-Ticket"
#define SG_JOB_ID_HEADER            "X-Scrapegate-Job"
#define SG_JOB_STATUS_HEADER        "X-Scrapegate-Status"
#define SG_JOB_TARGET_HEADER        "X-Scrapegate-Target"
#define SG_JOB_TARGET_WAIT_HEADER   "X-Scrapegate-Target-Wait"
#define SG_JOB_INTERVAL_HEADER      "X-Scrapegate-Target-Interval"
#define SG_JOB_CONCURRENCY_HEADER   "X-Scrapegate-Target-Concurrency"
#define SG_JOB_WAIT_HEADER          "X-Scrapegate-Wait"
#define SG_JOB_COST_HEADER          "X-Request-Cost"
#define SG_JOB_OUTCOME_HEADER       "X-Scrapegate-Outcome"
#define SG_JOB_TARGET_STATUS_HEADER "X-Scrapegate-Target-Status"
#define SG_JOB_RETRY_AFTER_HEADER   "X-Scrapegate-Retry-After"
#define SG_JOB_TICKET_SIZE          256

typedef struct {
    sg_digest_t key;
    uint64_t    workspace; /* its fingerprint */
    uint64_t    input_id;
    uint64_t    expires; /* in seconds since 1970 */
} sg_job_ticket_t;

void sg_job_ticket_write(const sg_job_ticket_t *ticket,
                         const sg_digest_t     *secret,
                         char                   text[SG_JOB_TICKET_SIZE]);

/* False unless it was signed with that secret and has not expired. */
bool sg_job_ticket_read(sg_str_t text, const sg_digest_t *secret, int64_t now,
                        sg_job_ticket_t *ticket);

#endif
