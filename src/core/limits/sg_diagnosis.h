/*
 * Tells from a usage tally what holds a workspace's requests back.
 *
 * A request is troubled if any cause befell it.  A cause is named if it befell
 * more than one request in twenty.  Smaller ones are named too, the largest
 * first, until those that are left out befell one in twenty at most.  One that
 * holds now is always named.  A cause that only befalls direct requests is
 * measured by those, so that a busy batch cannot hide it.
 */

#ifndef SG_DIAGNOSIS_H
#define SG_DIAGNOSIS_H

#include "core/limits/sg_tally.h"


/* clang-format off */

/* Stored by number: add a new one at the end. */
#define SG_CAUSE_LIST(X)                                                       \
    X(SUSPENDED, suspended)                                                    \
    X(EXPIRED, expired)                                                        \
    X(OUT_OF_CREDITS, out_of_credits)                                          \
    X(TOO_FEW_CREDITS, too_few_credits)                                        \
    X(OWN_BATCH, own_batch)                                                    \
    X(THROTTLED, throttled)                                                    \
    X(QUEUED, queued)                                                          \
    X(OVER_MAX_COST, over_max_cost)                                            \
    X(TOO_MANY_JOBS, too_many_jobs)                                            \
    X(INVALID_REQUESTS, invalid_requests)                                      \
    X(FORBIDDEN, forbidden)                                                    \
    X(TARGET_DENIED, target_denied)                                            \
    X(TARGET_PAUSED, target_paused)                                            \
    X(TARGET_BUSY, target_busy)                                                \
    X(TARGET_BLOCKED, target_blocked)                                          \
    X(TARGET_FAILED, target_failed)                                            \
    X(TOO_LARGE, too_large)                                                    \
    X(ABANDONED, abandoned)                                                    \
    X(BACKEND_FAILING, backend_failing)                                        \
    X(SERVICE_BUSY, service_busy)                                              \
    X(SERVICE_UNAVAILABLE, service_unavailable)

typedef enum {
#define SG_CAUSE(name, code) SG_CAUSE_##name,
    SG_CAUSE_LIST(SG_CAUSE)
#undef SG_CAUSE
    SG_CAUSES,
    SG_CAUSE_NONE = SG_CAUSES
} sg_cause_e;

/* clang-format on */

/* These are states of the workspace, which refuse every request. */
#define sg_cause_is_state(cause) ((cause) <= SG_CAUSE_OUT_OF_CREDITS)

#define sg_cause_spares_inputs(cause)                                          \
    ((cause) >= SG_CAUSE_OWN_BATCH && (cause) <= SG_CAUSE_QUEUED)

#define sg_cause_has_sites(cause)                                              \
    ((cause) >= SG_CAUSE_TARGET_DENIED && (cause) <= SG_CAUSE_TOO_LARGE)


/* What a diagnosis is made from. */
typedef struct {
    uint64_t requests;
    uint64_t inputs; /* of batches, among those */
    uint64_t troubled;
    uint64_t befell[SG_CAUSES];  /* so many requests */
    bool     ongoing[SG_CAUSES]; /* it has done so lately, or it holds */
    bool     holds[SG_CAUSES];
} sg_evidence_t;


extern const char *const sg_cause_codes[SG_CAUSES];


/* No cause of the result is ongoing. */
sg_evidence_t sg_tally_evidence(const sg_tally_t *tally);

/*
 * Says whether a cause that is a state holds now.  If it does not, the requests
 * that it has refused are no evidence of anything, and are left out.
 */
void sg_evidence_set_state(sg_evidence_t *evidence, sg_cause_e cause,
                           bool holds);

/* Marks as ongoing the causes of "lately", which is a part of the evidence. */
void sg_evidence_set_ongoing(sg_evidence_t *evidence, const sg_tally_t *lately);

/*
 * Adds requests that wait now for that cause.  It holds if they are more than
 * one in twenty of those under way, of which "in_flight" have their slots.
 */
void sg_evidence_add_waiting(sg_evidence_t *evidence, sg_cause_e cause,
                             uint64_t waiting, uint64_t in_flight);

/* Makes "own_batch" the cause of every wait and refusal for want of a slot. */
void sg_evidence_blame_jobs(sg_evidence_t *evidence, const sg_tally_t *tally);

/* Writes the causes to name, the worst first, and returns how many they are. */
size_t sg_evidence_causes(const sg_evidence_t *evidence,
                          sg_cause_e           causes[SG_CAUSES]);

/* The code of the worst cause, or else "unhindered" or "idle". */
const char *sg_evidence_diagnosis(const sg_evidence_t *evidence);

#endif
