#include "core/limits/sg_activity_record.h"


static uint32_t
sg_capped_sum(uint32_t count, uint64_t more)
{
    return more < UINT32_MAX - count ? count + (uint32_t) more : UINT32_MAX;
}


/*
 * A place holds every "step"th period.  Counts that come after the next of
 * those has taken it are dropped.  Counts from further back mean that the clock
 * was set back, and take the place.
 */
static void
sg_period_add(sg_activity_period_t *period, uint32_t number, uint32_t step,
              const sg_activity_t *activity)
{
    if (period->number != number) {
        if (period->number == number + step) {
            return;
        }

        *period = (sg_activity_period_t){ .number = number };
    }

    period->requests = sg_capped_sum(period->requests, activity->requests);
    period->troubled = sg_capped_sum(period->troubled, activity->troubled);
    period->waited = sg_capped_sum(period->waited, activity->waited);
    period->credits += activity->credits;
}


void
sg_activity_add_to_day(sg_activity_record_t *record, uint32_t minute,
                       const sg_activity_t *activity)
{
    sg_period_add(&record->day, minute / SG_DAY_MINUTES, 1, activity);
}


void
sg_activity_add_to_minute(sg_activity_record_t *record, uint32_t minute,
                          const sg_activity_t *activity)
{
    sg_period_add(&record->minute[minute % SG_LAST_MINUTES], minute,
                  SG_LAST_MINUTES, activity);
}


static sg_activity_t
sg_periods_sum(const sg_activity_period_t *period, size_t n, uint32_t first)
{
    size_t        i;
    sg_activity_t sum = { 0 };

    for (i = 0; i < n; i++) {
        if (period[i].number >= first) {
            sum.requests += period[i].requests;
            sum.troubled += period[i].troubled;
            sum.waited += period[i].waited;
            sum.credits += period[i].credits;
        }
    }

    if (sum.troubled < sum.waited) {
        sum.requests += sum.waited - sum.troubled;
        sum.troubled = sum.waited;
    }

    return sum;
}


sg_activity_t
sg_activity_sum(const sg_activity_record_t *record, uint32_t minute,
                sg_activity_over_e over)
{
    if (over == SG_OVER_DAY) {
        return sg_periods_sum(&record->day, 1, minute / SG_DAY_MINUTES);
    }

    return sg_periods_sum(record->minute, SG_LAST_MINUTES,
                          minute - (SG_LAST_MINUTES - 1));
}


uint64_t
sg_activity_count(const sg_activity_t *activity, sg_activity_sort_e sort)
{
    switch (sort) {

    case SG_SORT_TROUBLE:
        return activity->troubled * SG_TROUBLE_ONE_IN > activity->requests
                   ? activity->troubled
                   : 0;

    case SG_SORT_REQUESTS:
        return activity->requests;

    case SG_SORT_CREDITS:
        return activity->credits;

    default:
        return 0;
    }
}
