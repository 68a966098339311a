/*
 * What a node knows of credits by itself.  They are kept in Redis; the last
 * balance that it reported serves during an outage.
 */

#ifndef SG_CREDITS_H
#define SG_CREDITS_H

#include "store/sg_store.h"


/* The zone is locked for these.  A balance that is not known is the plan's. */
int64_t sg_credits_known(const sg_workspace_t *workspace, uint64_t now);
void    sg_credits_remember(const sg_workspace_t *workspace, int64_t balance,
                            uint64_t now);
void    sg_credits_adjust(uint64_t workspace, int64_t change, uint64_t now);

/* Warns if Redis is set up so that it may lose credits. */
void sg_credits_check_redis(void);

#endif
