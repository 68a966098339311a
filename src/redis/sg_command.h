/*
 * The arguments of one Redis command while it is put together.  Strings are
 * not copied: they must last until the command is formatted.
 */

#ifndef SG_COMMAND_H
#define SG_COMMAND_H

#include <ngx_config.h>
#include <ngx_core.h>

#include "core/sg_str.h"


#define SG_COMMAND_MAX_ARGS 320
#define SG_COMMAND_SCRATCH  8192


typedef struct {
    int         argc;
    const char *argv[SG_COMMAND_MAX_ARGS];
    size_t      argvlen[SG_COMMAND_MAX_ARGS];
    ngx_uint_t  nkeys; /* of a script; counted by whoever adds them */
    bool        overflow;
    size_t      used;
    u_char      scratch[SG_COMMAND_SCRATCH];
} sg_command_t;

/* Bytes on their way to a socket.  Starts as all zeroes. */
typedef struct {
    u_char *data;
    size_t  size;
    size_t  len;
    size_t  sent;
} sg_output_t;


void sg_command_init(sg_command_t *cmd, sg_str_t name);
void sg_command_add(sg_command_t *cmd, sg_str_t arg);
void sg_command_number(sg_command_t *cmd, uint64_t n);

/* With the formats of ngx_sprintf(). */
void sg_command_printf(sg_command_t *cmd, const char *format, ...);

ngx_int_t sg_command_append(sg_command_t *cmd, sg_output_t *out);

/* Forgets what is in it; memory that a burst has needed is given back. */
void sg_output_reset(sg_output_t *out);

#endif
