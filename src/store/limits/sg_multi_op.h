/*
 * Packs the operations of multi_op.lua, which runs all the admissions and
 * releases that a worker has gathered as one command.
 *
 * An operation is one argument, because Redis spends more time on each argument
 * than Lua does on unpacking one.  sg_script_values.h lists its values.  To
 * write one, fill in its struct and expand its list with SG_PACK:
 *
 *     sg_release_values_t values = { .lease = serial };
 *
 *     SG_RELEASE_VALUES(SG_PACK)
 *
 * An operation must also add the sg_feature_e that it needs to the command's
 * features.  If it misses one, Redis answers it with an error.
 */

#ifndef SG_MULTI_OP_H
#define SG_MULTI_OP_H

#include "core/limits/sg_rate.h"
#include "redis/sg_call.h"
#include "store/sg_script_values.h"


/* Room for any operation, without an admission's hosts and "asked". */
#define SG_OPERATION_SIZE 1280


/* The types of values, and what Lua gets for each. */
typedef int64_t  sg_packed_number_t;   /* a number */
typedef uint8_t  sg_packed_byte_t;     /* a number */
typedef uint64_t sg_packed_key_t;      /* its position in KEYS; 0 for none */
typedef sg_str_t sg_packed_text_t;     /* a string */
typedef int64_t  sg_packed_digits_t;   /* a decimal string; '' if negative */
typedef uint64_t sg_packed_lease_id_t; /* the lease id with that serial */

/* Lua gets rates as windows.lua takes them, and '' for none. */
typedef struct {
    const sg_rate_t *rate;
    size_t           n; /* SG_RATES_MAX at most */
} sg_packed_rates_t;

#define SG_MEMBER(type, name) sg_packed_##type##_t name;

/* clang-format off */
typedef struct {
    SG_ADMIT_VALUES(SG_MEMBER)
    SG_QUEUE_VALUES(SG_MEMBER)
    SG_CREDIT_VALUES(SG_MEMBER)
    SG_OTHER_VALUES(SG_MEMBER)
} sg_admit_values_t;

/* For a settlement or a refund.  Only a refund has the last two members. */
typedef struct {
    SG_SETTLE_VALUES(SG_MEMBER)
    SG_SPECIAL_VALUES(SG_MEMBER)
    sg_packed_lease_id_t lease;
    sg_packed_number_t   amount;
} sg_charge_values_t;

typedef struct {
    SG_RELEASE_VALUES(SG_MEMBER)
    SG_NOTIFY_VALUES(SG_MEMBER)
} sg_release_values_t;

typedef struct { SG_ADMIT_REPLY(SG_MEMBER) } sg_admit_reply_t;
/* clang-format on */

/* Writes a member of the variable "values" at "p", and moves "p" past it. */
#define SG_PACK(type, name) p = sg_pack_##type(p, values.name);

/* Takes a member of the variable "reply" from the start of *packed. */
#define SG_UNPACK(type, name) reply.name = sg_unpack_##type(packed);

/* The bytes that a packed list takes, if it has only bytes and numbers. */
#define SG_PACKED_SIZE(list)    sizeof(struct { list(SG_BYTES_OF) })
#define SG_BYTES_OF(type, name) u_char name[sizeof(sg_packed_##type##_t)];


extern sg_script_t sg_multi_op_script;

/* Adds that key of the tag to the command, and returns its position. */
sg_packed_key_t sg_operation_key(sg_command_t *cmd, sg_str_t tag,
                                 const char *name);

/* Each writes one value, and returns its end. */
u_char *sg_pack_byte(u_char *p, uint8_t n);
u_char *sg_pack_key(u_char *p, uint64_t position);
u_char *sg_pack_number(u_char *p, int64_t n);
u_char *sg_pack_text(u_char *p, sg_str_t text);
u_char *sg_pack_digits(u_char *p, int64_t n);
u_char *sg_pack_lease_id(u_char *p, uint64_t serial);
u_char *sg_pack_rates(u_char *p, sg_packed_rates_t rates);

/* Each takes a value from the start of *packed, which must be long enough. */
uint8_t sg_unpack_byte(sg_str_t *packed);
int64_t sg_unpack_number(sg_str_t *packed);

/* Adds rates as an argument of their own, which is empty if n is 0. */
void sg_command_rates(sg_command_t *cmd, const sg_rate_t *rates, size_t n);

#endif
