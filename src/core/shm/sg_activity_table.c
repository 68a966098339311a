#include "core/shm/sg_activity_table.h"


#define sg_first_bucket(table, name)                                           \
    (&(table)->bucket[(uint32_t) (name) % (table)->nbuckets])
#define sg_second_bucket(table, name)                                          \
    (&(table)->bucket[((name) >> 32) % (table)->nbuckets])


static uint32_t
sg_capped(uint64_t count)
{
    return count < UINT32_MAX ? (uint32_t) count : UINT32_MAX;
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
            day = sg_activity_sum(&bucket->record[i], minute, SG_OVER_DAY);
            recent = sg_activity_sum(&bucket->record[i], minute,
                                     SG_OVER_MINUTES);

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

    sg_activity_add_to_day(record, minute, activity);
    sg_activity_add_to_minute(record, minute, activity);
}


sg_activity_t
sg_activity_table_get(const sg_activity_table_t *table, uint64_t name,
                      uint32_t minute, sg_activity_over_e over)
{
    const sg_activity_record_t *record = sg_record_find(table, name);

    return record ? sg_activity_sum(record, minute, over)
                  : (sg_activity_t){ 0 };
}
