/*
 * Splits the body of a new batch, [...] or {"input":[...]}, into one line of
 * compact JSON for each input.  The body may be fed in pieces of any size.
 */

#ifndef SG_INPUTS_H
#define SG_INPUTS_H

#include "core/json/sg_json_scan.h"
#include "core/json/sg_json_text.h"
#include "core/json/sg_reader.h"
#include "core/limits/sg_refusal.h"


#define SG_MAX_INPUT_SIZE ((size_t) 1024 * 1024)

typedef struct {
    int64_t     min;
    int64_t     max;
    int64_t     count;
    sg_buffer_t lines; /* the inputs so far; see sg_inputs_complete() */
    sg_code_e   code;  /* the refusal, after a mistake */
    sg_error_t  error;

    sg_json_scan_t       scan;
    unsigned             list_depth; /* 0 until the list has begun */
    bool                 listed;
    bool                 inside; /* the scanner is in an input */
    size_t               whole;
    sg_json_text_state_t text_state;
    sg_str_t unread; /* what is not yet copied or skipped of the piece */
    size_t   unread_at;
} sg_inputs_t;

/* *inputs must be zeroed. */
void sg_inputs_init(sg_inputs_t *inputs, int64_t min, int64_t max);

/* Both return false once there is a mistake. */
bool sg_inputs_feed(sg_inputs_t *inputs, sg_str_t piece);
bool sg_inputs_end(sg_inputs_t *inputs);

/* The complete lines so far.  After writing them out, call sg_inputs_drop(). */
#define sg_inputs_complete(inputs) sg_str((inputs)->lines.data, (inputs)->whole)
void sg_inputs_drop(sg_inputs_t *inputs);

#endif
