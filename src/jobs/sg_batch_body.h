/*
 * Reads the body of a new batch by its type: CSV, a form whose field "data" is
 * a CSV file, or else JSON.  The body may be fed in pieces of any size.  The
 * inputs, the options and any mistake are in "inputs".
 */

#ifndef SG_BATCH_BODY_H
#define SG_BATCH_BODY_H

#include "core/inspect/sg_multipart.h"
#include "jobs/sg_csv_reader.h"
#include "jobs/sg_inputs.h"


typedef enum {
    SG_BATCH_JSON,
    SG_BATCH_CSV,
    SG_BATCH_FORM
} sg_batch_body_e;

typedef struct {
    sg_inputs_t     inputs;
    sg_batch_body_e type;
    sg_csv_reader_t csv;
    sg_multipart_t  form;
    sg_buffer_t     file; /* bytes of "data" that are not yet read as CSV */
    bool            file_ended;
} sg_batch_body_t;


/* *body must be zeroed.  "min" and "max" bound the number of inputs. */
void sg_batch_body_init(sg_batch_body_t *body, sg_str_t content_type,
                        int64_t min, int64_t max);

/* Both return false once there is a mistake. */
bool sg_batch_body_feed(sg_batch_body_t *body, sg_str_t piece);
bool sg_batch_body_end(sg_batch_body_t *body);

void sg_batch_body_free(sg_batch_body_t *body);

#endif
