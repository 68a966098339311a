/*
 * Builds a Redis command.  All commands share the same static buffers, so
 * finish one before starting the next.
 */

#ifndef SG_COMMAND_H
#define SG_COMMAND_H

#include <ngx_config.h>
#include <ngx_core.h>

#include "core/base/sg_str.h"

/* Bytes on their way to a socket.  Starts as all zeroes. */
typedef struct {
    u_char *data;
    size_t  size;
    size_t  len;
    size_t  sent;
} sg_output_t;

typedef struct {
    ngx_uint_t nkeys;
    ngx_uint_t nargs;
    bool       failed; /* memory ran out, or an argument was too long */

    /* The calls of a script add those that they need; see sg_script_t. */
    ngx_uint_t features;

    /*
     * A call of a script that finds no argument here yet may name a plain
     * command to run instead.  That gets its keys, and then its arguments, and
     * no other call joins it.
     */
    sg_str_t instead;
} sg_command_t;

/*
 * Starts a command.  For a script's call, pass an empty name; keys and
 * arguments may then be interleaved.
 */
void sg_command_init(sg_command_t *cmd, sg_str_t name);
void sg_command_add(sg_command_t *cmd, sg_str_t arg);
void sg_command_number(sg_command_t *cmd, uint64_t n);

/* With the formats of ngx_sprintf(), and 1 KiB at most. */
void sg_command_printf(sg_command_t *cmd, const char *format, ...);

/* Joins the parts to one argument. */
void sg_command_join(sg_command_t *cmd, const sg_str_t *parts, size_t n);

/* Adds a key of "len" bytes, and returns where to write them, or NULL. */
u_char *sg_command_key(sg_command_t *cmd, size_t len);

ngx_int_t sg_command_append(sg_command_t *cmd, sg_output_t *out);

/* The verb is EVAL or EVALSHA. */
ngx_int_t sg_command_append_script(sg_command_t *cmd, sg_str_t verb,
                                   sg_str_t script, sg_output_t *out);

bool sg_output_add(sg_output_t *out, sg_str_t bytes);

/* Empties the output, and frees its memory if a burst has made it large. */
void sg_output_reset(sg_output_t *out);

#endif
