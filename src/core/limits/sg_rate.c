#include "core/limits/sg_rate.h"

#include <inttypes.h>
#include <stdio.h>


#define SG_RATE_MAX_COUNT 1000000000


const sg_rates_t sg_default_rates = { 1, { { 500, 10000 } } };


static const struct {
    const char *name;
    uint64_t    ms;
} sg_units[] = {
    { "ms", 1 },          { "s", 1000 },         { "m", 60000 },
    { "h", 3600000 },     { "d", SG_DAY },       { "w", 7 * SG_DAY },
    { "M", 30 * SG_DAY }, { "y", 365 * SG_DAY },
};


/*
 * Takes the unit at the start of *text and returns it in ms, or 0 if it is
 * unknown.  As in nginx, no unit means seconds.
 */
static uint64_t
sg_rate_take_unit(sg_str_t *text)
{
    size_t i;

    for (i = 0; i < sg_countof(sg_units); i++) {
        if (sg_str_skip(text, sg_cstr(sg_units[i].name))) {
            return sg_units[i].ms;
        }
    }

    return text->len == 0 ? 1000 : 0;
}


uint64_t
sg_time_length(sg_str_t text)
{
    uint64_t n, unit, total;

    if (text.len && text.data[0] > '9') {
        unit = sg_rate_take_unit(&text);
        return text.len == 0 ? unit : 0;
    }

    for (total = 0; text.len && total <= SG_MAX_TIME;) {
        if (!sg_str_take_number(&text, SG_MAX_TIME, &n)) {
            return 0;
        }

        unit = sg_rate_take_unit(&text);

        if (unit == 0 || n > SG_MAX_TIME / unit) {
            return 0;
        }

        total += n * unit;
        text = sg_str_trim(text);
    }

    return total <= SG_MAX_TIME ? total : 0;
}


const char *
sg_rate_parse(sg_str_t text, sg_rate_t *rate)
{
    sg_str_t count;

    count = sg_str_trim(sg_str_cut(&text, '/'));
    text = sg_str_trim(text);

    if (text.len == 0) {
        return "a rate is COUNT/TIME, such as 500/10s";
    }

    if (!sg_str_take_number(&count, SG_RATE_MAX_COUNT, &rate->count)
        || count.len != 0 || rate->count == 0)
    {
        return "a rate's count is a whole number from 1 to 1000000000";
    }

    rate->length = sg_time_length(text);

    if (rate->length == 0) {
        return "a rate's time is from 1ms to 366d, such as 10s, 5m or 1h";
    }

    return NULL;
}


const char *
sg_rates_add(sg_rates_t *rates, sg_str_t text)
{
    size_t      i;
    sg_rate_t   rate;
    const char *error;

    error = sg_rate_parse(text, &rate);
    if (error) {
        return error;
    }

    for (i = 0; i < rates->n; i++) {
        if (rates->rate[i].length == rate.length) {
            return "two rates have the same time";
        }
    }

    if (rates->n == SG_RATES_MAX) {
        return "a budget has 8 rates at most";
    }

    rates->rate[rates->n++] = rate;

    return NULL;
}


/* The bound's time may span several of a shorter window's. */
static bool
sg_rates_keep(const sg_rates_t *rates, sg_rate_t bound)
{
    size_t   i;
    uint64_t spanned;

    for (i = 0; i < rates->n; i++) {
        spanned = (bound.length - 1) / rates->rate[i].length + 1;

        if (rates->rate[i].count <= bound.count / spanned) {
            return true;
        }
    }

    return false;
}


bool
sg_rates_within(const sg_rates_t *rates, const sg_rates_t *bounds)
{
    size_t i;

    for (i = 0; i < bounds->n; i++) {
        if (!sg_rates_keep(rates, bounds->rate[i])) {
            return false;
        }
    }

    return true;
}


static void
sg_rates_impose(sg_rates_t *rates, sg_rate_t bound)
{
    size_t     i;
    sg_rate_t *shortest = &rates->rate[0];

    for (i = 0; i < rates->n; i++) {
        if (rates->rate[i].length == bound.length) {
            rates->rate[i] = bound;
            return;
        }

        if (rates->rate[i].length < shortest->length) {
            shortest = &rates->rate[i];
        }
    }

    if (rates->n < SG_RATES_MAX) {
        rates->rate[rates->n++] = bound;
        return;
    }

    if (shortest->count > bound.count) {
        shortest->count = bound.count;
    }

    if (shortest->length < bound.length) {
        shortest->length = bound.length;
    }
}


void
sg_rates_narrow(sg_rates_t *rates, const sg_rates_t *bounds)
{
    size_t i;

    for (i = 0; i < bounds->n; i++) {
        if (!sg_rates_keep(rates, bounds->rate[i])) {
            sg_rates_impose(rates, bounds->rate[i]);
        }
    }
}


const char *
sg_rate_text(sg_rate_t rate, char buf[SG_RATE_TEXT_SIZE])
{
    size_t i = sg_countof(sg_units) - 1;

    /* The largest unit up to a day that divides the time. */

    while (i > 0 && (sg_units[i].ms > SG_DAY || rate.length % sg_units[i].ms)) {
        i--;
    }

    (void) snprintf(buf, SG_RATE_TEXT_SIZE, "%" PRIu64 "/%" PRIu64 "%s",
                    rate.count, rate.length / sg_units[i].ms, sg_units[i].name);

    return buf;
}
