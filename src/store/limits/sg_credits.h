/*
 * Reads and changes a workspace's credits, apart from what leases reserve and
 * settle.  Credits are kept in Redis, as credits.lua describes.  The node also
 * keeps the last balance that Redis reported, and decides by that in an outage.
 */

#ifndef SG_CREDITS_H
#define SG_CREDITS_H

#include "core/base/sg_calendar.h"
#include "store/sg_store_call.h"


/* The workspace's current billing period. */
sg_period_t sg_credits_period(const sg_workspace_t *workspace);

/*
 * These three read, set and change the node's copy of a balance, which lasts
 * until the period ends.  Without a copy, the first gives the plan's monthly
 * credits, and the last does nothing.  The zone must be locked.
 */
int64_t sg_credits_known(const sg_workspace_t *workspace, uint64_t now);
void    sg_credits_remember(const sg_workspace_t *workspace, int64_t balance,
                            uint64_t now);
void    sg_credits_adjust(uint64_t workspace, int64_t change, uint64_t now);

/* The result of this and of the next two is laid out as sg_balance_e. */
ngx_int_t sg_credits_show(sg_store_call_t      *call,
                          const sg_workspace_t *workspace);

/*
 * A top-up.  "receipt" is its Idempotency-Key, or empty.  A top-up that repeats
 * the receipt of an earlier one adds nothing.
 */
ngx_int_t sg_credits_add(sg_store_call_t *call, const sg_workspace_t *workspace,
                         int64_t credits, sg_str_t receipt);

/*
 * Overwrites the account with the figures of the period that starts at
 * "period".  If that has ended, the current period begins from them as it
 * usually would.
 */
ngx_int_t sg_credits_set(sg_store_call_t *call, const sg_workspace_t *workspace,
                         int64_t period, int64_t used, int64_t added);

/* Deletes the account and its reservations.  The result is empty. */
ngx_int_t sg_credits_forget(sg_store_call_t *call, sg_str_t workspace);

#endif
