#include "core/limits/sg_window.h"

#include "core/base/sg_assert.h"


/* A window with no count or no length would admit requests without a limit. */
static bool
sg_rates_are_sound(const sg_rates_t *rates)
{
    size_t i;

    if (!sg_assert(rates->n <= SG_WINDOWS_MAX)) {
        return false;
    }

    for (i = 0; i < rates->n; i++) {
        if (!sg_assert(rates->rate[i].count > 0)
            || !sg_assert(rates->rate[i].length > 0))
        {
            return false;
        }
    }

    return true;
}


/*
 * Returns the window that a request at "now" falls into: this one, or a new one
 * if it has expired.
 */
static sg_window_t
sg_window_at(sg_window_t window, const sg_rate_t *rate, uint64_t now)
{
    return window.expires > now ? window
                                : (sg_window_t){ 0, now + rate->length };
}


bool
sg_windows_spent(const sg_window_t *windows, const sg_rates_t *rates,
                 uint64_t now)
{
    size_t i;

    for (i = 0; i < rates->n; i++) {
        if (windows[i].expires > now
            && windows[i].count >= rates->rate[i].count) {
            return true;
        }
    }

    return false;
}


bool
sg_windows_charge(sg_window_t *windows, const sg_rates_t *rates, uint64_t now)
{
    size_t i;

    if (!sg_rates_are_sound(rates) || sg_windows_spent(windows, rates, now)) {
        return false;
    }

    for (i = 0; i < rates->n; i++) {
        windows[i] = sg_window_at(windows[i], &rates->rate[i], now);
        windows[i].count++;

        sg_assert_only(windows[i].count <= rates->rate[i].count);
    }

    return true;
}


sg_quota_t
sg_windows_quota(const sg_window_t *windows, const sg_rates_t *rates,
                 uint64_t now)
{
    size_t      i;
    sg_quota_t  quota, tightest = { 0 };
    sg_window_t window;

    for (i = 0; i < rates->n; i++) {
        window = sg_window_at(windows[i], &rates->rate[i], now);

        quota.limit = rates->rate[i].count;
        quota.length = rates->rate[i].length;
        quota.remaining = window.count < quota.limit
                              ? quota.limit - window.count
                              : 0;
        quota.reset = window.expires - now;

        if (i == 0 || quota.remaining < tightest.remaining
            || (quota.remaining == tightest.remaining
                && quota.reset > tightest.reset))
        {
            tightest = quota;
        }
    }

    return tightest;
}


/*
 * The expiries in two reports of one window differ only by network delay, and
 * those of consecutive windows by a whole length, so half a length tells them
 * apart.  Within one window the earliest expiry is kept.  It is the most
 * accurate, and the copy then never outlasts a reset that a client was told.
 */
void
sg_window_merge(sg_window_t *copy, sg_window_t report, uint64_t length,
                uint64_t now)
{
    if (!sg_assert(length > 0)) {
        return;
    }

    if (copy->expires <= now || report.expires > copy->expires + length / 2) {
        *copy = report;
        return;
    }

    if (report.expires + length / 2 < copy->expires) {
        return;
    }

    if (report.count > copy->count) {
        copy->count = report.count;
    }

    if (report.expires < copy->expires) {
        copy->expires = report.expires;
    }
}
