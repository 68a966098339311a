/*
 * Where the usage tallies of workspaces are kept, one for each minute: in Redis
 * or, without that, in shared memory.  sg_tallies.h says when they are written.
 */

#ifndef SG_TALLY_STORE_H
#define SG_TALLY_STORE_H

#include "core/limits/sg_diagnosis.h"
#include "store/sg_store_call.h"


#define SG_MINUTE    UINT64_C(60000)
#define SG_MINUTES   5
#define SG_TALLY_TTL (SG_MINUTES * SG_MINUTE)


/* What one worker adds to one tally. */
typedef struct {
    sg_redis_call_t call;      /* must be first: see sg_tally_store_send() */
    uint64_t        workspace; /* its fingerprint */
    size_t          id_len;
    u_char          id[SG_ID_MAX];
    uint64_t        minute;
    uint64_t        since; /* for SG_TALLY_SINCE */
    sg_counts_t     counts;
} sg_tally_addition_t;


/* The clock of the tallies: this node's, in ms since 1970. */
static inline uint64_t
sg_tallies_now(void)
{
    ngx_time_t *now = ngx_timeofday();

    return (uint64_t) now->sec * 1000 + now->msec;
}


/*
 * The addition must be at the start of a block from ngx_alloc(), which is freed
 * when Redis has answered.  If Redis cannot be asked, this returns false and
 * the caller keeps the block.
 */
bool sg_tally_store_send(sg_tally_addition_t *addition);

/* The zone must be locked, and "now" is the time from that. */
void sg_tally_store_add_to_zone(const sg_tally_addition_t *addition,
                                uint64_t                   now);

/*
 * Asks for the tallies of the last five minutes, the current one first.  They
 * may be a minute old unless sg_usage_readers_announce() has been called.
 */
ngx_int_t sg_tallies_read(sg_store_call_t      *call,
                          const sg_workspace_t *workspace);

/* From its result, adds up those of so many minutes, from "first" on. */
void sg_tallies_part(sg_store_call_t *call, size_t first, size_t minutes,
                     sg_tally_t *tally);

#define sg_tallies_sum(call, tally) sg_tallies_part(call, 0, SG_MINUTES, tally)

/* Also from that result.  What befell a request in the last minute is ongoing. */
sg_evidence_t sg_tallies_evidence(sg_store_call_t *call);

#endif
