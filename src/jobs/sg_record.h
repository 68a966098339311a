/*
 * Turns the answer or the error for one input into lines of a results file.
 */

#ifndef SG_RECORD_H
#define SG_RECORD_H

#include <jansson.h>

#include "core/base/sg_buffer.h"


/* Starts as all zeroes. */
typedef struct {
    sg_buffer_t lines;
    int64_t     records;
    int64_t     errors;
} sg_outcome_t;

typedef struct {
    long     status;
    sg_str_t type;
    sg_str_t body;
    bool     truncated;
} sg_page_t;

/*
 * Adds the records of an answer.  "input" is compact JSON, and each record
 * repeats it.  If the lines come to more than "max" bytes, one error replaces
 * them.  The batch's "spec" may limit the records and select their fields.
 */
void sg_record_page(sg_outcome_t *outcome, json_t *spec, sg_str_t input,
                    const sg_page_t *page, size_t max);
void sg_record_error(sg_outcome_t *outcome, sg_str_t input, const char *code,
                     const char *message);

#endif
