/*
 * The steps that make a batch of a request's body.  It is in Redis as "new"
 * before it has files, so a runner removes those even if this worker dies.
 */

#ifndef SG_TRIGGER_H
#define SG_TRIGGER_H

#include "api/sg_api.h"


ngx_int_t sg_trigger_open(sg_api_t *api);
ngx_int_t sg_trigger_write_inputs(sg_api_t *api);
ngx_int_t sg_trigger_start(sg_api_t *api);
ngx_int_t sg_trigger_answer(sg_api_t *api);

/* In place of the last: these wait for it to be ready, or else answer 202. */
ngx_int_t sg_trigger_started(sg_api_t *api);
ngx_int_t sg_trigger_poll(sg_api_t *api);
ngx_int_t sg_trigger_polled(sg_api_t *api);

#endif
