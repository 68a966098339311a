/*
 * Notes for the sizing (sg_sizing.h) which direct requests find no free slot,
 * when they get one after all, and which are retries of a refused one.
 */

#ifndef SG_DEMAND_H
#define SG_DEMAND_H

#include "gate/request/sg_request.h"


/* With each verdict on a claim of the workspace's limit. */
void sg_demand_note_verdict(sg_request_t *req, const sg_admission_t *admission);

/* When it is certain that the request gets no slot. */
void sg_demand_note_refusal(sg_request_t *req);

#endif
