#include "core/limits/sg_history_record.h"


/* Lua's numbers are exact up to here. */
#define SG_MAX_EXACT (INT64_C(1) << 53)


bool
sg_record_take_number(sg_str_t *rest, int separator, int64_t *number)
{
    uint64_t n;
    sg_str_t text = sg_str_cut(rest, separator);
    bool     negative = sg_str_skip(&text, sg_literal("-"));

    /* Redis adds only to numbers that are written as it would write them. */

    if ((text.len && text.data[0] == '0' && (text.len > 1 || negative))
        || !sg_str_take_number(&text, SG_MAX_EXACT, &n) || text.len)
    {
        return false;
    }

    *number = negative ? -(int64_t) n : (int64_t) n;

    return true;
}


bool
sg_day_record_read(sg_str_t text, sg_day_record_t *record)
{
    record->dimension = sg_str_cut(&text, '\n');
    record->lines = text;

    return sg_record_take_number(&record->dimension, ' ', &record->day)
           && record->day >= 0 && record->day <= SG_LAST_DAY;
}


bool
sg_day_record_take(sg_day_record_t *record, sg_str_t *name, sg_sums_t *sums)
{
    int      spaces = 0;
    sg_str_t line = sg_str_cut(&record->lines, '\n');

    /* The sums are found from the end, because a name may have spaces. */

    for (*name = line; name->len && spaces < 3; name->len--) {
        spaces += name->data[name->len - 1] == ' ';
    }

    if (name->len == 0) {
        return false;
    }

    line = sg_str(line.data + name->len + 1, line.len - name->len - 1);

    return sg_record_take_number(&line, ' ', &sums->requests)
           && sg_record_take_number(&line, ' ', &sums->credits)
           && sg_record_take_number(&line, ' ', &sums->bytes)
           && sums->requests >= 0 && sums->bytes >= 0;
}


/* Reads the first "n" numbers of the record, and the entry after them. */
static bool
sg_charge_record_read(sg_str_t text, sg_charge_record_t *record, size_t n)
{
    size_t   i;
    int64_t *numbers[] = { &record->time,     &record->cost, &record->refunded,
                           &record->requests, &record->ok,   &record->blocked,
                           &record->failed,   &record->bytes };

    *record = (sg_charge_record_t){ 0 };

    for (i = 0; i < n; i++) {
        if (!sg_record_take_number(&text, '\t', numbers[i])
            || (*numbers[i] < 0 && numbers[i] != &record->cost))
        {
            return false;
        }
    }

    record->entry = sg_history_entry_read(text);

    return true;
}


bool
sg_request_record_read(sg_str_t text, sg_charge_record_t *record)
{
    return sg_charge_record_read(text, record, 3) && record->entry.id.len;
}


bool
sg_job_record_read(sg_str_t text, sg_charge_record_t *record)
{
    return sg_charge_record_read(text, record, 8) && record->entry.job.len;
}


json_t *
sg_change_record_read(sg_str_t text, int64_t *time)
{
    json_t *change;

    if (!sg_record_take_number(&text, ' ', time) || *time < 0) {
        return NULL;
    }

    change = json_loadb((const char *) text.data, text.len, 0, NULL);

    if (!json_is_string(json_object_get(change, "type"))) {
        json_decref(change);
        return NULL;
    }

    return change;
}
