/*
 * A target is a site that scrapes go to: a registrable domain, or a host that
 * "scrapegate_target_limit" names, with the hosts under it.
 */

#ifndef SG_TARGET_H
#define SG_TARGET_H

#include "core/limits/sg_rate.h"


/* The most targets with a limit that one request may have. */
#define SG_TARGETS_MAX 100


typedef struct {
    int64_t   concurrency; /* 0: any */
    sg_rate_t rate;        /* a count of 0: any */
    uint64_t  wait;        /* ms */
    bool      backoff;
    bool      deny;
} sg_target_limit_t;

typedef struct {
    sg_str_t          domain; /* normalized as an sg_host_t is */
    size_t            urls;   /* of the request, at this target */
    sg_target_limit_t limit;
    bool              named; /* by a rule; else it is the registrable domain */
} sg_target_t;

/* The targets of a request, sorted by their domains' bytes. */
typedef struct {
    sg_target_t *target;
    size_t       n;
    size_t       urls;       /* all of the request's, at other sites too */
    bool         has_single; /* one of them is no element of a list */
} sg_targets_t;

#endif
