/*
 * Reads and changes a workspace's credits, apart from what leases reserve and
 * settle.  Credits are kept in Redis, as credits.lua describes.  The node also
 * keeps the last balance that Redis reported, and decides by that in an outage.
 */

#ifndef SG_CREDITS_H
#define SG_CREDITS_H

#include "store/sg_store_call.h"


/* What an export keeps of an account. */
typedef struct {
    int64_t starts; /* its period, in seconds since 1970 */
    int64_t used;
    int64_t added;
    int64_t covered;  /* by monthly credits, if that is more than the plan's */
    bool    restored; /* they come with the history that explains them */
} sg_credit_figures_t;


/*
 * These four read, set and change the node's copy of a balance, which lasts
 * until the period ends at "resets_at", in seconds on Redis's clock.  Without a
 * copy, the balance is the plan's monthly credits, and the last does nothing.
 * The zone must be locked.
 */
int64_t sg_credits_known(const sg_workspace_t *workspace, int64_t *resets_at,
                         uint64_t now);
void    sg_credits_remember(const sg_workspace_t *workspace, int64_t balance,
                            int64_t resets_at, uint64_t now);
void    sg_credits_spend(const sg_workspace_t *workspace, int64_t cost,
                         uint64_t now);
void    sg_credits_adjust(uint64_t workspace, int64_t change, uint64_t now);

/* The result of this and of the next two is laid out as sg_balance_e. */
ngx_int_t sg_credits_show(sg_store_call_t      *call,
                          const sg_workspace_t *workspace);

/* Whether by such a result nothing is left, of its overage either. */
bool sg_credits_are_used_up(sg_store_call_t      *call,
                            const sg_workspace_t *workspace);

/*
 * A top-up, or with negative credits a correction.  "receipt" is its
 * Idempotency-Key, or empty.  One that repeats the receipt of an earlier one
 * adds nothing.  This and the next list their change in the history.
 */
ngx_int_t sg_credits_add(sg_store_call_t *call, const sg_workspace_t *workspace,
                         int64_t credits, sg_str_t receipt);

/*
 * Overwrites the account.  If the figures' period has ended, the running one
 * begins from them as it usually would.  A later start than the running
 * period's stands for that period.  A repeat with the same receipt and figures
 * does nothing.
 */
ngx_int_t sg_credits_set(sg_store_call_t *call, const sg_workspace_t *workspace,
                         const sg_credit_figures_t *figures, sg_str_t receipt);

/*
 * Reads the ceilings of n keys, n being 1 at least.  For each of a key's
 * SG_CEILINGS_MAX, the result has the credits used and those reserved.
 */
ngx_int_t sg_credits_show_ceilings(sg_store_call_t      *call,
                                   const sg_workspace_t *workspace,
                                   const sg_ceilings_t *ceilings, size_t n);

/* The result is the end of the running period, in seconds since 1970. */
ngx_int_t sg_credits_period_end(sg_store_call_t *call, sg_str_t workspace,
                                int64_t billing_day);

/* Deletes the account, its reservations and its history.  The result is empty,
 * or 1 if the call must be repeated. */
ngx_int_t sg_credits_forget(sg_store_call_t *call, sg_str_t workspace);

#endif
