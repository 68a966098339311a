/*
 * The names and encodings of what is stored in Redis, version 1.  A key is
 * PREFIX:{TAG}:v1:NAME, and a script touches the keys of one tag only: a
 * workspace's id, or one that begins with "~".  docs/redis.md lists them.
 */

#ifndef SG_LAYOUT_H
#define SG_LAYOUT_H

#include "core/limits/sg_rate.h"
#include "redis/sg_call.h"


#define SG_ADDRESS_TAG  sg_literal("~")
#define SG_ACCOUNTS_TAG sg_literal("~accounts")

/* Of a node and a serial number. */
#define SG_LEASE_ID "%016xL-%uL"


/* Adds the key NAME:ID, or the one of the two that is not empty. */
void sg_layout_key(sg_command_t *cmd, sg_str_t tag, const char *name,
                   sg_str_t id);

#define sg_layout_plain_key(cmd, tag, name)                                    \
    sg_layout_key(cmd, tag, name, sg_literal(""))

/* The keys of credits.lua. */
void sg_layout_credit_keys(sg_command_t *cmd, sg_str_t tag);


/* A lease's id begins with its node's. */
void sg_layout_node_id(sg_command_t *cmd);
void sg_layout_lease_id(sg_command_t *cmd, uint64_t serial);

#endif
