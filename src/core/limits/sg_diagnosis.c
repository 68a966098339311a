#include "core/limits/sg_diagnosis.h"


#define sg_matters(evidence, count) ((count) *20 > (evidence)->requests)


const char *const sg_cause_codes[SG_CAUSES] = {
#define SG_CAUSE(name, code) #code,
    SG_CAUSE_LIST(SG_CAUSE)
#undef SG_CAUSE
};


_Static_assert(SG_CAUSES <= SG_TALLY_CAUSES_MAX, "a tally has no more room");


sg_evidence_t
sg_tally_evidence(const sg_tally_t *tally)
{
    size_t          i;
    const uint64_t *count = tally->count;
    sg_evidence_t   evidence = { .requests = sg_tally_requests(tally),
                                 .inputs = count[SG_TALLY_INPUTS] };
    uint64_t       *befell = evidence.befell, all = 0;

    for (i = 0; i < SG_CAUSES; i++) {
        befell[i] = count[SG_TALLY_CAUSES + i];
    }

    befell[SG_CAUSE_TOO_FEW_CREDITS] += sg_count_without(
        count[SG_TALLY_OVER_CREDITS], befell[SG_CAUSE_OUT_OF_CREDITS]);

    befell[SG_CAUSE_OWN_BATCH] = count[SG_TALLY_BATCH_QUEUED]
                                 + count[SG_TALLY_BATCH_REFUSED];

    befell[SG_CAUSE_THROTTLED] += sg_count_without(
        count[SG_TALLY_OVER_RATE] + count[SG_TALLY_OVER_CONCURRENCY],
        count[SG_TALLY_BATCH_REFUSED]);

    befell[SG_CAUSE_QUEUED] = sg_count_without(count[SG_TALLY_QUEUED]
                                                   + count[SG_TALLY_GAVE_UP],
                                               count[SG_TALLY_BATCH_QUEUED]);

    for (i = 0; i < SG_CAUSES; i++) {
        all += befell[i];
    }

    evidence.troubled = sg_count_without(all, count[SG_TALLY_QUEUED_TWICE]);

    return evidence;
}


void
sg_evidence_set_state(sg_evidence_t *evidence, sg_cause_e cause, bool holds)
{
    uint64_t refused = evidence->befell[cause];

    evidence->ongoing[cause] = evidence->holds[cause] = holds;

    if (holds && cause == SG_CAUSE_OUT_OF_CREDITS) {
        evidence->befell[cause] += evidence->befell[SG_CAUSE_TOO_FEW_CREDITS];
        evidence->befell[SG_CAUSE_TOO_FEW_CREDITS] = 0;
    }

    if (!holds) {
        evidence->requests = sg_count_without(evidence->requests, refused);
        evidence->troubled = sg_count_without(evidence->troubled, refused);
        evidence->befell[cause] = 0;
    }
}


void
sg_evidence_set_ongoing(sg_evidence_t *evidence, const sg_tally_t *lately)
{
    sg_cause_e    cause;
    sg_evidence_t part = sg_tally_evidence(lately);

    for (cause = 0; cause < SG_CAUSES; cause++) {
        evidence->ongoing[cause] |= part.befell[cause] != 0;
    }
}


void
sg_evidence_add_waiting(sg_evidence_t *evidence, sg_cause_e cause,
                        uint64_t waiting, uint64_t in_flight)
{
    evidence->requests += waiting;
    evidence->troubled += waiting;
    evidence->befell[cause] += waiting;
    evidence->ongoing[cause] |= waiting != 0;
    evidence->holds[cause] |= waiting * 20 > waiting + in_flight;
}


static void
sg_evidence_move(sg_evidence_t *evidence, sg_cause_e from, uint64_t kept)
{
    uint64_t moved = sg_count_without(evidence->befell[from], kept);

    if (moved == 0) {
        return;
    }

    evidence->befell[from] -= moved;
    evidence->befell[SG_CAUSE_OWN_BATCH] += moved;
    evidence->ongoing[SG_CAUSE_OWN_BATCH] |= evidence->ongoing[from];
    evidence->holds[SG_CAUSE_OWN_BATCH] |= evidence->holds[from];
    evidence->holds[from] = false;
}


void
sg_evidence_blame_jobs(sg_evidence_t *evidence, const sg_tally_t *tally)
{
    sg_evidence_move(evidence, SG_CAUSE_QUEUED, 0);
    sg_evidence_move(evidence, SG_CAUSE_THROTTLED,
                     tally->count[SG_TALLY_OVER_RATE]);
}


/* The cause that befell most requests and is not named, or SG_CAUSE_NONE. */
static sg_cause_e
sg_largest_unnamed(const sg_evidence_t *evidence, const bool *named)
{
    uint64_t   most = 0;
    sg_cause_e cause, largest = SG_CAUSE_NONE;

    for (cause = 0; cause < SG_CAUSES; cause++) {
        if (!named[cause] && evidence->befell[cause] > most) {
            most = evidence->befell[cause];
            largest = cause;
        }
    }

    return largest;
}


static void
sg_choose_causes(const sg_evidence_t *evidence, bool *named)
{
    uint64_t   left_out = evidence->troubled;
    uint64_t   direct = sg_count_without(evidence->requests, evidence->inputs);
    sg_cause_e cause;

    while ((cause = sg_largest_unnamed(evidence, named)) != SG_CAUSE_NONE
           && (sg_matters(evidence, evidence->befell[cause])
               || sg_matters(evidence, left_out)))
    {
        named[cause] = true;
        left_out = sg_count_without(left_out, evidence->befell[cause]);
    }

    for (cause = 0; cause < SG_CAUSES; cause++) {
        named[cause] |= evidence->holds[cause]
                        || (sg_cause_spares_inputs(cause)
                            && evidence->befell[cause] * 20 > direct);
    }
}


/* Of two causes with the same weight, the one with the lower number is worse. */
static uint64_t
sg_cause_weight(const sg_evidence_t *evidence, sg_cause_e cause)
{
    const uint64_t *befell = evidence->befell;

    if (sg_cause_is_state(cause) && evidence->holds[cause]) {
        return UINT64_MAX;
    }

    /* A queue that overflows is worse than one that only delays. */

    if (cause == SG_CAUSE_THROTTLED && sg_matters(evidence, befell[cause])
        && befell[SG_CAUSE_QUEUED] > befell[cause])
    {
        return befell[SG_CAUSE_QUEUED];
    }

    return befell[cause];
}


static bool
sg_cause_is_worse(const sg_evidence_t *evidence, sg_cause_e a, sg_cause_e b)
{
    if (evidence->ongoing[a] != evidence->ongoing[b]) {
        return evidence->ongoing[a];
    }

    return sg_cause_weight(evidence, a) > sg_cause_weight(evidence, b);
}


size_t
sg_evidence_causes(const sg_evidence_t *evidence, sg_cause_e causes[SG_CAUSES])
{
    bool       named[SG_CAUSES] = { false };
    size_t     i, n = 0;
    sg_cause_e cause;

    sg_choose_causes(evidence, named);

    for (cause = 0; cause < SG_CAUSES; cause++) {
        if (!named[cause]) {
            continue;
        }

        for (i = n++; i && sg_cause_is_worse(evidence, cause, causes[i - 1]);
             i--) {
            causes[i] = causes[i - 1];
        }

        causes[i] = cause;
    }

    return n;
}


const char *
sg_evidence_diagnosis(const sg_evidence_t *evidence)
{
    sg_cause_e causes[SG_CAUSES];

    if (sg_evidence_causes(evidence, causes)) {
        return sg_cause_codes[causes[0]];
    }

    return evidence->requests ? "unhindered" : "idle";
}
