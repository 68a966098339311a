/*
 * A RATE is COUNT/TIME, with TIME in nginx's units: "500/10s", "25/5m".
 */

#ifndef SG_RATE_H
#define SG_RATE_H

#include "core/base/sg_str.h"


#define SG_RATES_MAX      8
#define SG_WINDOWS_MAX    ((size_t) 2 * SG_RATES_MAX)
#define SG_RATE_TEXT_SIZE 48

#define SG_DAY      (UINT64_C(24) * 3600 * 1000)
#define SG_MAX_TIME (366 * SG_DAY)


typedef struct {
    uint64_t count;
    uint64_t length; /* ms */
} sg_rate_t;

/*
 * The windows of one budget, no two of which have the same length.  A claim may
 * have those of two budgets in a row.
 */
typedef struct {
    size_t    n;
    sg_rate_t rate[SG_WINDOWS_MAX];
} sg_rates_t;


extern const sg_rates_t sg_default_rates;


/*
 * Parses "10s", "1h30m" or a bare unit into ms.  Returns 0 if the text is
 * invalid or more than 366d.
 */
uint64_t sg_time_length(sg_str_t text);

/* Both return NULL, or else what is wrong with the text. */
const char *sg_rate_parse(sg_str_t text, sg_rate_t *rate);
const char *sg_rates_add(sg_rates_t *rates, sg_str_t text);

/* Whether what passes all of the rates passes all of the bounds too. */
bool sg_rates_within(const sg_rates_t *rates, const sg_rates_t *bounds);

/*
 * Adds or lowers windows until the rates are within the bounds.  If there is no
 * room to add one, the shortest is made strict enough to stand for both.
 */
void sg_rates_narrow(sg_rates_t *rates, const sg_rates_t *bounds);

/*
 * Formats the rate in the largest unit, up to days, that gives a whole number.
 */
const char *sg_rate_text(sg_rate_t rate, char buf[SG_RATE_TEXT_SIZE]);

#endif
