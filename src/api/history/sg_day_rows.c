#include "api/history/sg_day_rows.h"

#include "core/base/sg_calendar.h"
#include "core/limits/sg_rate.h"


json_t *
sg_day_json(int64_t day)
{
    char text[SG_TIME_TEXT_SIZE];

    return json_stringn(sg_time_text(day * (int64_t) SG_DAY / 1000, text),
                        sizeof("2030-01-31") - 1);
}


static void
sg_day_rows_add(json_t *rows, json_t *day, const char *by, sg_str_t name,
                const sg_sums_t *sums)
{
    json_t *row = json_pack("{sO}", "day", day);

    if (by) {
        (void) json_object_set_new(
            row, by,
            name.len ? json_stringn((const char *) name.data, name.len)
                     : json_null());
    }

    (void) json_object_set_new(row, "requests", json_integer(sums->requests));
    (void) json_object_set_new(row, "credits", json_integer(sums->credits));
    (void) json_object_set_new(row, "bytes", json_integer(sums->bytes));
    (void) json_array_append_new(rows, row);
}


json_t *
sg_day_rows(sg_str_t total, sg_str_t names, const char *by, sg_str_t only)
{
    json_t         *day, *rows = json_array();
    sg_str_t        name;
    sg_sums_t       sums, rest;
    sg_day_record_t record;

    if (!sg_day_record_read(total, &record)
        || !sg_day_record_take(&record, &name, &rest))
    {
        return rows;
    }

    day = sg_day_json(record.day);
    (void) sg_day_record_read(names, &record);

    while (sg_day_record_take(&record, &name, &sums)) {
        if (only.len == 0 || sg_str_eq(only, name)) {
            sg_day_rows_add(rows, day, by, name, &sums);
        }

        rest.requests -= sums.requests;
        rest.credits -= sums.credits;
        rest.bytes -= sums.bytes;
    }

    if (only.len == 0 && (rest.requests || rest.credits || rest.bytes)) {
        sg_day_rows_add(rows, day, by, sg_literal(""), &rest);
    }

    json_decref(day);

    return rows;
}
