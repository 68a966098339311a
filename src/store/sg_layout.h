/*
 * The names and encodings of what is stored in Redis, version 1.  A key is
 * PREFIX:{TAG}:v1:NAME, and a script touches the keys of one tag only: a
 * workspace's id, or one that begins with "~".  docs/redis.md lists them.
 */

#ifndef SG_LAYOUT_H
#define SG_LAYOUT_H

#include "redis/sg_call.h"


#define SG_ADDRESS_TAG  sg_literal("~")
#define SG_ACCOUNTS_TAG sg_literal("~accounts")
#define SG_ACTIVITY_TAG sg_literal("~activity")
#define SG_TARGETS_TAG  sg_literal("~targets")

/* The format of a lease's id, which takes the node's id and a serial number. */
#define SG_LEASE_ID "%016xL-%uL"


/*
 * Adds the key NAME:ID of that tag.  If either part is empty, so is the colon.
 */
void sg_layout_key(sg_command_t *cmd, sg_str_t tag, const char *name,
                   sg_str_t id);

#define sg_layout_plain_key(cmd, tag, name)                                    \
    sg_layout_key(cmd, tag, name, sg_literal(""))

/* Adds the two keys of credits.lua. */
void sg_layout_credit_keys(sg_command_t *cmd, sg_str_t tag);


/*
 * Each adds an id as one argument: this node's, or that of one of its leases.
 */
void sg_layout_node_id(sg_command_t *cmd);
void sg_layout_lease_id(sg_command_t *cmd, uint64_t serial);

#endif
