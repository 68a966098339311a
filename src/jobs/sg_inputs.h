/*
 * Splits the body of a new batch, [...] or {"input":[...]}, into one line of
 * compact JSON for each input, and the options that stand beside "input".  The
 * body may be fed in pieces of any size.  Readers of other formats add to the
 * same lines and options.
 */

#ifndef SG_INPUTS_H
#define SG_INPUTS_H

#include "core/json/sg_json_scan.h"
#include "core/json/sg_json_text.h"
#include "core/json/sg_reader.h"
#include "core/limits/sg_refusal.h"


#define SG_MAX_INPUT_SIZE ((size_t) 1024 * 1024)

#define SG_BODY_OPTIONS                                                        \
    "limit_per_input custom_output_fields limit_multiple_results"
#define SG_BODY_OPTION_NAMES                                                   \
    "limit_per_input, custom_output_fields and limit_multiple_results"

typedef struct {
    int64_t     min;
    int64_t     max;
    int64_t     count;
    sg_buffer_t lines;   /* the inputs so far; see sg_inputs_complete() */
    json_t     *options; /* an object of strings, as a query would have them */
    json_t     *deliver; /* the object of that name, or NULL */
    sg_code_e   code;    /* the refusal, after a mistake */
    sg_error_t  error;

    sg_json_scan_t       scan;
    unsigned             list_depth; /* 0 until the list has begun */
    bool                 listed;
    bool                 inside; /* the scanner is in an input */
    size_t               whole;
    sg_json_text_state_t text_state;
    sg_str_t unread; /* what is not yet copied or skipped of the piece */
    size_t   unread_at;
    char     option[32]; /* the option whose value comes next, or "" */
    bool     in_option_list;
    bool     in_deliver;
} sg_inputs_t;

/* *inputs must be zeroed. */
void sg_inputs_init(sg_inputs_t *inputs, int64_t min, int64_t max);
void sg_inputs_free(sg_inputs_t *inputs);

/* These read JSON.  They and the next three return false after a mistake. */
bool sg_inputs_feed(sg_inputs_t *inputs, sg_str_t piece);
bool sg_inputs_end(sg_inputs_t *inputs);

bool sg_inputs_add(sg_inputs_t *inputs, json_t *input);

/* A further value of the same option is joined to it with "|". */
bool sg_inputs_add_option(sg_inputs_t *inputs, sg_str_t name,
                          const sg_value_t *value);

/* After the last input: whether there are enough. */
bool sg_inputs_check_count(sg_inputs_t *inputs);

/*
 * These record a mistake, and return false.  If the message starts with a space
 * or a colon, "input[N]" is put in front of it.
 */
bool sg_inputs_fail(sg_inputs_t *inputs, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool sg_inputs_fail_memory(sg_inputs_t *inputs);

/* The complete lines so far.  After writing them out, call sg_inputs_drop(). */
#define sg_inputs_complete(inputs) sg_str((inputs)->lines.data, (inputs)->whole)
void sg_inputs_drop(sg_inputs_t *inputs);

#endif
