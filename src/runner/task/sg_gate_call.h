/*
 * A call of the gate's admin API, on the loop.
 */

#ifndef SG_GATE_CALL_H
#define SG_GATE_CALL_H

#include <jansson.h>

#include "runner/loop/sg_transfer.h"


/* Starts as all zeroes, and can be used again once "done" has been called. */
typedef struct {
    /* These are the result, and last until the next call. */
    long     status; /* 0 if no whole answer came */
    CURLcode result;
    json_t  *answer; /* NULL unless it is JSON */

    sg_transfer_t *transfer; /* while the call is under way */
    sg_handler_pt  done;
    void          *data;
} sg_gate_call_t;


/* Takes over "body".  The timeout is in ms. */
void sg_gate_call(sg_gate_call_t *call, const char *method, const char *path,
                  json_t *body, int64_t timeout, sg_handler_pt done,
                  void *data);

#define sg_gate_call_is_busy(call) ((call)->transfer != NULL)
#define sg_gate_call_succeeded(call)                                           \
    ((call)->status == 200 && json_is_object((call)->answer))

/* Says why it has failed, in a text that lasts until this is called again. */
const char *sg_gate_call_error(const sg_gate_call_t *call);

/* It must not be busy. */
void sg_gate_call_free(sg_gate_call_t *call);

#endif
