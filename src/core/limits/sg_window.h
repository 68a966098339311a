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

/* What a client is told about its tightest window. */
typedef struct {
    uint64_t limit; /* 0: not known */
    uint64_t length;
    uint64_t remaining;
    uint64_t reset; /* ms from now */
} sg_quota_t;


/*
 * "windows" has one element for each rate.  sg_windows_spent() tells whether
 * any of them is full.  sg_windows_charge() counts a request in all of them, or
 * returns false and changes none.
 */
bool sg_windows_spent(const sg_window_t *windows, const sg_rates_t *rates,
                      uint64_t now);
bool sg_windows_charge(sg_window_t *windows, const sg_rates_t *rates,
                       uint64_t now);

/*
 * Describes the window with the fewest requests left and, among those, the
 * latest reset.  If it is full, its reset is the first moment at which a
 * request passes.
 */
sg_quota_t sg_windows_quota(const sg_window_t *windows, const sg_rates_t *rates,
                            uint64_t now);

/*
 * Updates this node's copy of a window from what Redis reported.  Reports may
 * arrive late or out of order.
 */
void sg_window_merge(sg_window_t *copy, sg_window_t report, uint64_t length,
                     uint64_t now);

#endif
