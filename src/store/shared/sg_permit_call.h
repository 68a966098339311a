/*
 * The calls of permit_ops.lua.
 */

#ifndef SG_PERMIT_CALL_H
#define SG_PERMIT_CALL_H

#include "store/shared/sg_permit_state.h"


/*
 * With target limits, all shared limits have this hash tag.  Without them, each
 * pool has its own.
 */
#define SG_SHARED_TAG sg_literal("~shared")


void sg_permit_calls_init(void);

/*
 * Returns false if the call could not be submitted.  Otherwise "done" is called
 * later, and must call sg_permit_call_end().
 */
bool sg_permit_call_send(sg_permit_t *permit, sg_permit_operation_e operation,
                         void (*done)(sg_redis_call_t *, redisReply *));

/* Reads the reply.  Returns false if there is no valid one. */
bool sg_permit_call_end(sg_permit_call_t *call, const redisReply *reply,
                        sg_permit_verdict_t *verdict);

#endif
