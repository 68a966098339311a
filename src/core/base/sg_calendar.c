#include "core/base/sg_calendar.h"

#include <time.h>


/* Months count from 1; those past either end of the year roll over. */
static int64_t
sg_midnight(int year, int month, int day)
{
    struct tm tm = { .tm_year = year - 1900,
                     .tm_mon = month - 1,
                     .tm_mday = day };

    return timegm(&tm);
}


static int
sg_days_in_month(int year, int month)
{
    return (
        int) ((sg_midnight(year, month + 1, 1) - sg_midnight(year, month, 1))
              / 86400);
}


/* Takes a separator and then exactly "width" digits. */
static bool
sg_take_field(sg_str_t *text, const char *separator, size_t width, int max,
              int *value)
{
    size_t   before;
    uint64_t n;

    if (!sg_str_skip(text, sg_cstr(separator))) {
        return false;
    }

    before = text->len;

    if (!sg_str_take_number(text, max, &n) || before - text->len != width) {
        return false;
    }

    *value = (int) n;

    return true;
}


/* Parses "Z" or "+02:00" into seconds east of UTC. */
static bool
sg_zone_parse(sg_str_t text, int *offset)
{
    int  hours, minutes;
    bool west;

    if (sg_str_eq_nocase(text, sg_literal("Z"))) {
        *offset = 0;
        return true;
    }

    west = text.len && text.data[0] == '-';

    if (!sg_take_field(&text, west ? "-" : "+", 2, 23, &hours)
        || !sg_take_field(&text, ":", 2, 59, &minutes) || text.len)
    {
        return false;
    }

    *offset = (hours * 3600 + minutes * 60) * (west ? -1 : 1);

    return true;
}


/* Parses "T12:30:00.25Z" into seconds after midnight UTC. */
static bool
sg_time_of_day_parse(sg_str_t text, int *seconds)
{
    int      hour, minute, second, offset;
    uint64_t fraction;

    if (sg_lower(text.data[0]) != 't' && text.data[0] != ' ') {
        return false;
    }

    text = sg_str(text.data + 1, text.len - 1);

    if (!sg_take_field(&text, "", 2, 23, &hour)
        || !sg_take_field(&text, ":", 2, 59, &minute)
        || !sg_take_field(&text, ":", 2, 60, &second))
    {
        return false;
    }

    if (sg_str_skip(&text, sg_literal("."))
        && !sg_str_take_number(&text, UINT64_MAX, &fraction))
    {
        return false;
    }

    if (!sg_zone_parse(text, &offset)) {
        return false;
    }

    *seconds = hour * 3600 + minute * 60 + second - offset;

    return true;
}


bool
sg_time_parse(sg_str_t text, int64_t *seconds)
{
    int year, month, day, time_of_day;

    text = sg_str_trim(text);

    if (!sg_take_field(&text, "", 4, 9999, &year)
        || !sg_take_field(&text, "-", 2, 12, &month)
        || !sg_take_field(&text, "-", 2, 31, &day) || month == 0 || day == 0
        || day > sg_days_in_month(year, month))
    {
        return false;
    }

    time_of_day = 0;

    if (text.len && !sg_time_of_day_parse(text, &time_of_day)) {
        return false;
    }

    *seconds = sg_midnight(year, month, day) + time_of_day;

    return true;
}


static int64_t
sg_billing_day(int year, int month, int day)
{
    int last = sg_days_in_month(year, month);

    return sg_midnight(year, month, day < last ? day : last);
}


sg_period_t
sg_billing_period(int64_t now, int day)
{
    int       year, month;
    time_t    moment = now;
    struct tm tm;

    gmtime_r(&moment, &tm);

    year = tm.tm_year + 1900;
    month = tm.tm_mon + 1;
    month -= now < sg_billing_day(year, month, day);

    return (sg_period_t){ sg_billing_day(year, month, day),
                          sg_billing_day(year, month + 1, day) };
}


const char *
sg_time_text(int64_t seconds, char buf[SG_TIME_TEXT_SIZE])
{
    time_t    moment = seconds;
    struct tm tm = { 0 };

    (void) gmtime_r(&moment, &tm);
    (void) strftime(buf, SG_TIME_TEXT_SIZE, "%Y-%m-%dT%H:%M:%SZ", &tm);

    return buf;
}
