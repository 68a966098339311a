/*
 * Credits, apart from what scrapes reserve and settle.  They are kept in Redis;
 * the last balance that it reported serves a node during an outage.
 */

#ifndef SG_CREDITS_H
#define SG_CREDITS_H

#include "core/base/sg_calendar.h"
#include "store/sg_store_call.h"


/* The workspace's current billing period. */
sg_period_t sg_credits_period(const sg_workspace_t *workspace);

/* The zone is locked for these.  A balance that is not known is the plan's. */
int64_t sg_credits_known(const sg_workspace_t *workspace, uint64_t now);
void    sg_credits_remember(const sg_workspace_t *workspace, int64_t balance,
                            uint64_t now);
void    sg_credits_adjust(uint64_t workspace, int64_t change, uint64_t now);

ngx_int_t sg_credits_show(sg_store_call_t      *call,
                          const sg_workspace_t *workspace);

/* Adds nothing for a receipt that is known.  An empty one is none. */
ngx_int_t sg_credits_add(sg_store_call_t *call, const sg_workspace_t *workspace,
                         int64_t credits, sg_str_t receipt);

/* If the period that they are of has ended, the next begins from them. */
ngx_int_t sg_credits_set(sg_store_call_t *call, const sg_workspace_t *workspace,
                         int64_t period, int64_t used, int64_t added);

/* Has an empty result. */
ngx_int_t sg_credits_forget(sg_store_call_t *call, sg_str_t workspace);

#endif
