/*
 * Takes the inputs out of a body, [...] or {"input":[...]}, one at a time and in
 * pieces of any size.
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
    sg_buffer_t lines; /* the inputs so far; see sg_inputs_whole() */
    sg_code_e   code;  /* of the mistake */
    sg_error_t  error;

    sg_json_scan_t  scan;
    unsigned        list_depth; /* 0 until the list has begun */
    bool            listed;
    bool            inside; /* of an input */
    size_t          whole;
    sg_json_place_t place;
    sg_str_t        unsqueezed; /* of the piece */
    size_t          unsqueezed_at;
} sg_inputs_t;

/* The rest is zeroes. */
void sg_inputs_init(sg_inputs_t *inputs, int64_t min, int64_t max);

/* Both return false once there is a mistake. */
bool sg_inputs_feed(sg_inputs_t *inputs, sg_str_t piece);
bool sg_inputs_end(sg_inputs_t *inputs);

/* The lines that are complete, until they are dropped. */
#define sg_inputs_whole(inputs) sg_str((inputs)->lines.data, (inputs)->whole)
void sg_inputs_drop(sg_inputs_t *inputs);

#endif
