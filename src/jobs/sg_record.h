/*
 * Turns the answer or the error for one input into lines of a results file.
 * The lines go straight to a stream, so a large answer needs no second copy.
 *
 * In both functions, "input" is compact JSON, which each line repeats.  They
 * do not flush the stream.  If a write fails, they return false with errno, and
 * leave the counts as they were and the stream's position undefined.
 */

#ifndef SG_RECORD_H
#define SG_RECORD_H

#include <jansson.h>
#include <stdio.h>

#include "core/base/sg_str.h"


/* Lines go to the file's position, and are added to the counts. */
typedef struct {
    FILE   *file;
    int64_t records;
    int64_t errors;
} sg_outcome_t;

typedef struct {
    long     status;
    sg_str_t type;
    uint8_t *body;
    size_t   size;
    bool     truncated;
} sg_page_t;

/*
 * Writes the records of an answer, or else exactly one error.  The batch's
 * "spec" may limit the records and select their fields.
 *
 * JSON is made compact where it lies.  The page then has that form and its
 * size, so the call can be repeated after a failure.
 *
 * If the records turn out too large, the error is written over them, and the
 * file may have bytes past its position that do not count.
 */
bool sg_record_page(sg_outcome_t *outcome, json_t *spec, sg_str_t input,
                    sg_page_t *page);

/* "target_status" is 0 unless a target's answer is the cause. */
bool sg_record_error(sg_outcome_t *outcome, sg_str_t input, const char *code,
                     const char *message, unsigned target_status);

#endif
