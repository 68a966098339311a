#include "core/shm/sg_activity_table.h"


#define SG_DAY_MINUTES 1440

#define sg_first_bucket(table, name)                                           \
    (&(table)->bucket[(uint32_t) (name) % (table)->nbuckets])
#define sg_second_bucket(table, name)                                          \
    (&(table)->bucket[((name) >> 32) % (table)->nbuckets])


static uint32_t
sg_capped(uint64_t count)
{
    return count < UINT32_MAX ? (uint32_t) count : UINT32_MAX;
}


/*
 * A place holds every "step"th period.  Counts that come after the next of
 * those has taken it are dropped; only a clock that was set back is further
 * behind.
 */
static void
sg_period_add(sg_activity_period_t *period, uint32_t number, uint32_t step,
              const sg_activity_t *activity)
{
    if (period->number == number + step) {
        return;
    }

    if (period->number != number) {
        *period = (sg_activity_period_t){ .number = number };
    }

    period->requests = sg_capped(period->requests + activity->requests);
    period->troubled = sg_capped(period->troubled + activity->troubled);
    period->credits += activity->credits;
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
            sum.credits += period[i].credits;
        }
    }

    return sum;
}


static sg_activity_t
sg_record_sum(const sg_activity_record_t *record, uint32_t minute,
              sg_activity_over_e over)
{
    if (over == SG_OVER_DAY) {
        return sg_periods_sum(&record->day, 1, minute / SG_DAY_MINUTES);
    }

    return sg_periods_sum(record->minute, SG_LAST_MINUTES,
                          minute - (SG_LAST_MINUTES - 1));
}


static sg_activity_record_t *
sg_record_find(const sg_activity_table_t *table, uint64_t name)
{
    sg_activity_bucket_t *bucket = sg_first_bucket(table, name);
    size_t                i = sg_top_find(&bucket->top, name);

    if (i == SG_TOP_SIZE) {
        bucket = sg_second_bucket(table, name);
        i = sg_top_find(&bucket->top, name);
    }

    return i == SG_TOP_SIZE ? NULL : &bucket->record[i];
}


/*
 * Gives each place the weight that it has in that minute, for sg_top_vacate().
 * Returns how many have nothing left to tell.
 */
static size_t
sg_bucket_weigh(sg_activity_bucket_t *bucket, uint32_t minute)
{
    size_t          i, unused = 0;
    sg_activity_t   day, recent;
    sg_top_place_t *place;

    for (i = 0; i < SG_TOP_SIZE; i++) {
        place = &bucket->top.place[i];

        if (place->name) {
            day = sg_record_sum(&bucket->record[i], minute, SG_OVER_DAY);
            recent = sg_record_sum(&bucket->record[i], minute, SG_OVER_MINUTES);

            place->count = sg_activity_count(&recent, SG_SORT_TROUBLE)
                               ? UINT32_MAX
                               : sg_capped(day.requests + recent.requests);
        }

        place->weight = place->count;
        unused += place->count == 0;
    }

    return unused;
}


static sg_activity_record_t *
sg_record_create(sg_activity_table_t *table, uint64_t name, uint32_t minute)
{
    size_t                i;
    sg_activity_bucket_t *bucket = sg_first_bucket(table, name);
    sg_activity_bucket_t *second = sg_second_bucket(table, name);

    if (sg_bucket_weigh(bucket, minute) < sg_bucket_weigh(second, minute)) {
        bucket = second;
    }

    i = sg_top_vacate(&bucket->top);
    memset(&bucket->record[i], 0, sizeof(sg_activity_record_t));
    sg_top_add(&bucket->top, i, name, 0);

    return &bucket->record[i];
}


void
sg_activity_table_add(sg_activity_table_t *table, uint64_t name,
                      uint32_t minute, const sg_activity_t *activity)
{
    sg_activity_record_t *record = sg_record_find(table, name);

    if (record == NULL) {
        record = sg_record_create(table, name, minute);
    }

    sg_period_add(&record->day, minute / SG_DAY_MINUTES, 1, activity);
    sg_period_add(&record->minute[minute % SG_LAST_MINUTES], minute,
                  SG_LAST_MINUTES, activity);
}


sg_activity_t
sg_activity_table_get(const sg_activity_table_t *table, uint64_t name,
                      uint32_t minute, sg_activity_over_e over)
{
    const sg_activity_record_t *record = sg_record_find(table, name);

    return record ? sg_record_sum(record, minute, over) : (sg_activity_t){ 0 };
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
