#include "gate/sg_target_report.h"

#include "store/targets/sg_target_tallies.h"


void
sg_report_target_requests(sg_request_t *req)
{
    size_t             i;
    sg_domain_count_t  count;
    const sg_target_t *target;

    for (i = 0; i < sg_request_count_targets(req); i++) {
        target = sg_request_target(req, i);
        count = (sg_domain_count_t){ .domain = target->domain,
                                     .requests = target->urls };

        if (sg_request_has_workspace(req)) {
            count.workspace = req->key->workspace->id;
            count.workspace_name = req->key->workspace->fingerprint;
        }

        sg_target_tallies_add(&count);
    }
}


/*
 * How many of the target's URLs had that outcome.  The outcomes of an answer do
 * not name their URLs, so with several targets that is known only if all are
 * alike.
 */
static uint32_t
sg_urls_with(sg_request_t *req, const sg_target_t *target, sg_outcome_e outcome)
{
    uint64_t        all;
    const uint32_t *count = req->outcomes.count;

    all = (uint64_t) count[SG_OUTCOME_OK] + count[SG_OUTCOME_BLOCKED]
          + count[SG_OUTCOME_FAILED];

    if (count[outcome] == 0
        || (count[outcome] < all && sg_request_count_targets(req) > 1))
    {
        return 0;
    }

    return target->urls * count[outcome] / all;
}


void
sg_report_target_outcomes(sg_request_t *req)
{
    size_t             i;
    sg_domain_count_t  count;
    const sg_target_t *target;

    for (i = 0; i < sg_request_count_targets(req); i++) {
        target = sg_request_target(req, i);
        count = (sg_domain_count_t){
            .domain = target->domain,
            .blocked = sg_urls_with(req, target, SG_OUTCOME_BLOCKED),
            .failed = sg_urls_with(req, target, SG_OUTCOME_FAILED),
        };

        if (count.blocked || count.failed) {
            sg_target_tallies_add(&count);
        }
    }
}
