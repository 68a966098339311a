/*
 * What an admission and a settlement tell repeats.lua about a scrape that has an
 * Idempotency-Key.
 */

#ifndef SG_REPEATS_H
#define SG_REPEATS_H

#include "core/base/sg_digest.h"
#include "core/shm/sg_lease_table.h"
#include "redis/sg_call.h"


/* For sg_store_call_send(). */
#define SG_REPEATS_KEY_NAMES "repeats repeats:ends"

/* Room for the text of either. */
#define SG_REPEAT_TEXT_SIZE (128 + SG_ID_MAX)


typedef struct {
    sg_digest_t key;
    sg_digest_t request;
    int64_t     price;
    uint64_t    time; /* ms for which a charge is remembered */
    bool        starts_job;

    /* With SG_JOB_ALREADY_STARTED, the job's id if Redis has it; else "". */
    char job[SG_ID_MAX + 1];
} sg_repeat_claim_t;


sg_str_t sg_repeats_claim_text(const sg_repeat_claim_t *claim,
                               u_char buf[SG_REPEAT_TEXT_SIZE]);

/* Empty if the lease has no key.  "use" is "PAID JOB", or NULL. */
sg_str_t sg_repeats_end_text(const sg_lease_record_t *record, const char *use,
                             u_char buf[SG_REPEAT_TEXT_SIZE]);

/* Takes the job's id, which is what follows "size" bytes of a reply. */
void sg_repeats_take_job(sg_repeat_claim_t *claim, sg_str_t *reply,
                         size_t size);

#endif
