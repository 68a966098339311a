#include "redis/sg_command.h"

#include <hiredis/hiredis.h>


#define SG_OUTPUT_KEPT ((size_t) 256 * 1024)


void
sg_command_init(sg_command_t *cmd, sg_str_t name)
{
    cmd->argc = 0;
    cmd->overflow = false;
    cmd->nkeys = 0;
    cmd->used = 0;

    sg_command_add(cmd, name);
}


void
sg_command_add(sg_command_t *cmd, sg_str_t arg)
{
    if (cmd->argc == SG_COMMAND_MAX_ARGS) {
        cmd->overflow = true;
        return;
    }

    cmd->argv[cmd->argc] = arg.len ? (const char *) arg.data : "";
    cmd->argvlen[cmd->argc++] = arg.len;
}


void
sg_command_number(sg_command_t *cmd, uint64_t n)
{
    sg_command_printf(cmd, "%uL", n);
}


void
sg_command_printf(sg_command_t *cmd, const char *format, ...)
{
    u_char *start, *last, *end;
    va_list args;

    start = cmd->scratch + cmd->used;
    end = cmd->scratch + SG_COMMAND_SCRATCH;

    va_start(args, format);
    last = ngx_vslprintf(start, end, format, args);
    va_end(args);

    cmd->overflow |= last == end;
    cmd->used += last - start;

    sg_command_add(cmd, sg_str(start, last - start));
}


static ngx_int_t
sg_output_add(sg_output_t *out, const char *text, size_t len)
{
    size_t  size;
    u_char *data;

    if (out->size - out->len < len) {
        size = 2 * (out->len + len);

        data = realloc(out->data, size);
        if (data == NULL) {
            return NGX_ERROR;
        }

        out->data = data;
        out->size = size;
    }

    ngx_memcpy(out->data + out->len, text, len);
    out->len += len;

    return NGX_OK;
}


ngx_int_t
sg_command_append(sg_command_t *cmd, sg_output_t *out)
{
    char     *text;
    ngx_int_t rc;
    long long len;

    if (cmd->overflow) {
        return NGX_ERROR;
    }

    len = redisFormatCommandArgv(&text, cmd->argc, cmd->argv, cmd->argvlen);
    if (len < 0) {
        return NGX_ERROR;
    }

    rc = sg_output_add(out, text, len);

    redisFreeCommand(text);

    return rc;
}


void
sg_output_reset(sg_output_t *out)
{
    if (out->size > SG_OUTPUT_KEPT) {
        ngx_free(out->data);
        out->data = NULL;
        out->size = 0;
    }

    out->len = 0;
    out->sent = 0;
}
