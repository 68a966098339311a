#include "core/accounts/sg_history_piece.h"

#include "core/limits/sg_history_record.h"


#define SG_DAMAGED "is not as an export has it"

/* Both are above what a gate writes, and a day of that size fits in a call. */
#define SG_MAX_DAY_NAMES 1000
#define SG_MAX_DAY_SIZE  60000

#define SG_MAX_RECORD_SIZE ((size_t) 2 * SG_HISTORY_ENTRY_SIZE)
#define SG_ENTRY_TABS      10


/* Returns how often the text has the separator, or -1 if it has a control. */
static int
sg_count_separators(sg_str_t text, uint8_t separator, size_t max_len)
{
    int    n = 0;
    size_t i;

    for (i = 0; i < text.len; i++) {
        if (text.data[i] == separator) {
            n++;

        } else if (text.data[i] < ' ' || text.data[i] > '~') {
            return -1;
        }
    }

    return text.len <= max_len ? n : -1;
}


static bool
sg_take_count(sg_str_t *text)
{
    int64_t n;

    return sg_record_take_number(text, ' ', &n) && n >= 0;
}


static const char *
sg_check_unmetered(void *data, sg_str_t text)
{
    int n = 0;

    while (n < 3 && sg_take_count(&text)) {
        n++;
    }

    return n == 3 && text.len == 0 ? NULL : SG_DAMAGED;
}


static const char *
sg_check_ceiling(void *data, sg_str_t text)
{
    size_t   i;
    bool     valid = sg_take_count(&text);
    sg_str_t id = sg_str_cut(&text, ' ');

    for (i = 0; i < id.len; i++) {
        valid &= sg_hex_digit(id.data[i]) >= 0;
    }

    valid &= id.len == 16 && sg_take_count(&text) && text.len == 0;

    return valid ? NULL : SG_DAMAGED;
}


static const char *
sg_check_day(void *data, sg_str_t text)
{
    int             lines = sg_count_separators(text, '\n', SG_MAX_DAY_SIZE);
    sg_str_t        name;
    sg_sums_t       sums;
    sg_day_record_t day;

    if (lines < 1 || lines > SG_MAX_DAY_NAMES
        || !sg_day_record_read(text, &day)) {
        return SG_DAMAGED;
    }

    if (sg_str_eq(day.dimension, sg_literal("total"))) {
        return lines == 1 && sg_day_record_take(&day, &name, &sums)
                       && sg_str_eq(name, sg_literal("-"))
                   ? NULL
                   : SG_DAMAGED;
    }

    while (lines && sg_day_record_take(&day, &name, &sums)) {
        lines--;
    }

    return lines == 0
                   && (sg_str_eq(day.dimension, sg_literal("key"))
                       || sg_str_eq(day.dimension, sg_literal("outcome"))
                       || sg_str_eq(day.dimension, sg_literal("domain")))
               ? NULL
               : SG_DAMAGED;
}


static const char *
sg_check_change(void *data, sg_str_t text)
{
    int64_t time;
    json_t *change = sg_change_record_read(text, &time);
    bool    valid = change && text.len <= SG_MAX_RECORD_SIZE;

    json_decref(change);

    return valid ? NULL : SG_DAMAGED;
}


static const char *
sg_check_request(void *data, sg_str_t text)
{
    sg_charge_record_t record;

    if (sg_count_separators(text, '\t', SG_MAX_RECORD_SIZE) < 3 + SG_ENTRY_TABS
        || !sg_request_record_read(text, &record))
    {
        return SG_DAMAGED;
    }

    return NULL;
}


static const char *
sg_check_job(void *data, sg_str_t text)
{
    sg_charge_record_t record;

    if (sg_count_separators(text, '\t', SG_MAX_RECORD_SIZE) < 8 + SG_ENTRY_TABS
        || !sg_job_record_read(text, &record))
    {
        return SG_DAMAGED;
    }

    return NULL;
}


bool
sg_history_piece_check(sg_reader_t *reader, json_t *piece)
{
    json_t     *items;
    const char *part;

    if (!sg_reader_object(reader, piece, SG_HISTORY_PARTS)) {
        return false;
    }

    json_object_foreach(piece, part, items)
    {
        if (!json_is_array(items)) {
            return sg_reader_fail(reader, part, "must be a list");
        }
    }

    return sg_reader_strings(reader, piece, "unmetered", sg_check_unmetered,
                             NULL)
           && sg_reader_strings(reader, piece, "ceilings", sg_check_ceiling,
                                NULL)
           && sg_reader_strings(reader, piece, "days", sg_check_day, NULL)
           && sg_reader_strings(reader, piece, "changes", sg_check_change, NULL)
           && sg_reader_strings(reader, piece, "requests", sg_check_request,
                                NULL)
           && sg_reader_strings(reader, piece, "jobs", sg_check_job, NULL);
}


bool
sg_history_piece_needs_history(json_t *piece)
{
    return json_object_size(piece)
           > (json_object_get(piece, "ceilings") != NULL);
}
