/*
 * Fixed windows.  A window opens with its caller's first request and resets
 * whole when its time is up.  The windows of a budget are all charged or none,
 * so a refused request spends nothing.  windows.lua repeats this
 * arithmetic for Redis.
 */

#ifndef SG_WINDOW_H
#define SG_WINDOW_H

#include "core/limits/sg_rate.h"


typedef struct {
    uint64_t count;
    uint64_t expires; /* ms; closed from then on, whatever the count */
} sg_window_t;

/* What a caller is told about its tightest window. */
typedef struct {
    uint64_t limit; /* 0: not known */
    uint64_t length;
    uint64_t remaining;
    uint64_t reset; /* ms from now */
} sg_quota_t;


/* "windows" has one element for each rate. */
bool sg_windows_spent(const sg_window_t *windows, const sg_rates_t *rates,
                      uint64_t now);
bool sg_windows_charge(sg_window_t *windows, const sg_rates_t *rates,
                       uint64_t now);

/*
 * The window with the least room and, of those, the latest reset: once spent,
 * its reset is the first moment at which a request passes.
 */
sg_quota_t sg_windows_quota(const sg_window_t *windows, const sg_rates_t *rates,
                            uint64_t now);

/* Updates a copy of a window from a report, which may be late or overtaken. */
void sg_window_merge(sg_window_t *copy, sg_window_t report, uint64_t length,
                     uint64_t now);

#endif
