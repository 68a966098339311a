/*
 * The counters behind a node's metrics.  The zone has several copies of them,
 * called stripes, and a reader adds those up.  Each worker adds to one stripe,
 * so it takes no lock and rarely shares a cache line with another.
 */

#ifndef SG_COUNTERS_H
#define SG_COUNTERS_H

#include <ngx_config.h>
#include <ngx_core.h>

#include "core/limits/sg_egress_code.h"
#include "core/limits/sg_outcomes.h"
#include "core/limits/sg_refusal.h"


#define SG_STRIPES 16
#define SG_BOUNDS  13


typedef enum {
    SG_TIME_QUEUE,
    SG_TIME_BACKEND,
    SG_TIME_REDIS,
    SG_TIMES
} sg_time_e;

typedef struct {
    ngx_atomic_t bucket[SG_BOUNDS + 1];
    ngx_atomic_t sum;
} sg_histogram_t;

/* Every member must be made of ngx_atomic_t: stripes are summed as arrays. */
typedef struct {
    ngx_atomic_t   decisions[SG_DOMAIN_PAUSED + 1];
    ngx_atomic_t   api_decisions[SG_DOMAIN_PAUSED + 1]; /* a part of those */
    ngx_atomic_t   outcomes[SG_OUTCOMES];
    ngx_atomic_t   cuts;
    ngx_atomic_t   internal_errors;
    ngx_atomic_t   credits;
    ngx_atomic_t   lookups;
    ngx_atomic_t   fallbacks;
    ngx_atomic_t   changes;
    ngx_atomic_t   bad_tokens;
    ngx_atomic_t   failed_deliveries;
    ngx_atomic_t   events;
    ngx_atomic_t   dropped_events;
    ngx_atomic_t   failed_events[2]; /* for a workspace; for the operator */
    ngx_atomic_t   egress_bytes[SG_DIRECTIONS];
    ngx_atomic_t   egress_connections[SG_EGRESS_CODES];
    sg_histogram_t time[SG_TIMES];
} __attribute__((aligned(64))) sg_counters_t;


/* The upper bounds of the buckets.  All times here are in microseconds. */
extern const uint64_t sg_histogram_bounds[SG_TIMES][SG_BOUNDS];

/* This worker's stripe. */
extern sg_counters_t *sg_counters;


#define sg_count(field, n) ((void) ngx_atomic_fetch_add(&sg_counters->field, n))

void sg_counters_observe(sg_time_e which, uint64_t time);


#endif
