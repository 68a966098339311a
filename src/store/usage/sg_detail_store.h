/*
 * Where the details of a workspace's usage are kept: in Redis or, without that,
 * in shared memory beside the tallies.  sg_details.h says what they are.
 *
 * A detail is a signed count that workers add to.  It is named by its kind, a
 * period of time, a number and, for a site, its host.
 */

#ifndef SG_DETAIL_STORE_H
#define SG_DETAIL_STORE_H

#include "core/inspect/sg_host.h"
#include "core/limits/sg_diagnosis.h"
#include "core/limits/sg_sizing.h"
#include "store/sg_store_call.h"


#define SG_GAUGE_PERIOD     5000 /* ms */
#define SG_DETAILS_PER_CALL 24
#define SG_SITES_SHOWN      3


typedef enum {
    SG_DETAIL_BACKLOG, /* of a minute, by its interval */
    SG_DETAIL_SITES,   /* of a minute, by sg_cause_e */
    SG_DETAIL_GAUGES   /* of an SG_GAUGE_PERIOD, by sg_gauge_e */
} sg_detail_e;

/* Stored by number.  All but the last count requests that wait. */
typedef enum {
    SG_GAUGE_FOR_SLOT,
    SG_GAUGE_BEHIND_BATCH,
    SG_GAUGE_FOR_TARGET,
    SG_GAUGE_FOR_POOL,
    SG_GAUGE_INPUT_SLOTS, /* that the inputs of batches hold */
    SG_GAUGES
} sg_gauge_e;

typedef struct {
    sg_detail_e kind;
    unsigned    number;
    uint64_t    period;
    int64_t     amount;
    sg_host_t   site;
} sg_detail_t;

/* The details of the last five minutes. */
typedef struct {
    int64_t  growth[SG_INTERVALS]; /* of the backlog; see sg_sizing.h */
    uint64_t gauge[SG_GAUGES];
    uint64_t job_slots; /* that the jobs of backends hold */
} sg_details_t;


/* Adds SG_DETAILS_PER_CALL at most. */
void sg_detail_store_add(sg_str_t id, uint64_t workspace,
                         const sg_detail_t *details, size_t n);

/* "now" is from sg_tallies_now(). */
ngx_int_t sg_detail_store_read(sg_store_call_t      *call,
                               const sg_workspace_t *workspace, uint64_t now);

/* These two take its result.  *details must be all zeroes. */
void sg_details_parse(sg_store_call_t *call, sg_details_t *details);

/* An array of the sites that the cause befell most; NULL without memory. */
json_t *sg_details_sites(sg_store_call_t *call, sg_cause_e cause);

#endif
