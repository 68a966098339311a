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

/* Adds the rates of windows.lua, which are empty if there are none. */
void sg_layout_rates(sg_command_t *cmd, const sg_rate_t *rates, size_t n);

/* A lease's id begins with its node's. */
void sg_layout_node_id(sg_command_t *cmd);
void sg_layout_lease_id(sg_command_t *cmd, uint64_t serial);

/*
 * An operation of multi_op.lua is one argument: a byte for its kind, one
 * for the number of its keys, and then values as Lua's struct library reads
 * them.  Each function writes one, and returns its end.
 */
typedef enum {
    SG_OPERATION_ADMIT = 1,
    SG_OPERATION_RELEASE,
    SG_OPERATION_SETTLE
} sg_operation_e;

#define SG_OPERATION_SIZE 1024
#define SG_PACKED_RATE    (2 * sizeof(double))

extern sg_script_t sg_multi_op_script;

u_char *sg_pack_number(u_char *p, int64_t n); /* "<d" */
u_char *sg_pack_rates(u_char *p, const sg_rate_t *rates, size_t n);
u_char *sg_pack_text(u_char *p, sg_str_t text); /* "s", as the next two */
u_char *sg_pack_digits(u_char *p, uint64_t n);
u_char *sg_pack_lease_id(u_char *p, uint64_t serial);

/* One of a row of "<d". */
int64_t sg_unpack_number(sg_str_t packed, size_t i);

#endif
