/*
 * Commands are not encoded with hiredis, which allocates for each command and
 * calls sprintf() for each argument.  That takes longer than all the rest of an
 * admission.
 */

#include "redis/sg_command.h"

#define SG_OUTPUT_KEPT ((size_t) 256 * 1024)
#define SG_FRAME_SIZE  (sizeof("$" CRLF CRLF) + SG_NUMBER_SIZE)

static sg_output_t sg_keys;
static sg_output_t sg_args;


static bool
sg_output_grow(sg_output_t *out, size_t size)
{
    u_char *data = realloc(out->data, size);

    if (data) {
        out->data = data;
        out->size = size;
    }

    return data != NULL;
}


/* Makes room for "len" more bytes, and returns where they go, or NULL. */
static u_char *
sg_output_room(sg_output_t *out, size_t len)
{
    if (out->size - out->len < len
        && !sg_output_grow(out, 2 * (out->len + len))) {
        return NULL;
    }

    return out->data + out->len;
}


static u_char *
sg_write_count(u_char *p, u_char type, size_t n)
{
    *p++ = type;

    return ngx_cpymem(sg_put_number(p, n), CRLF, 2);
}


static u_char *
sg_write_string(u_char *p, sg_str_t s)
{
    return ngx_cpymem(sg_put(sg_write_count(p, '$', s.len), s), CRLF, 2);
}


/* Adds a string of "len" bytes, and returns where to write them, or NULL. */
static u_char *
sg_command_string(sg_command_t *cmd, sg_output_t *out, size_t len)
{
    u_char *p = sg_output_room(out, len + SG_FRAME_SIZE);

    if (p == NULL) {
        cmd->failed = true;
        return NULL;
    }

    p = sg_write_count(p, '$', len);
    out->len = ngx_cpymem(p + len, CRLF, 2) - out->data;

    return p;
}


void
sg_command_init(sg_command_t *cmd, sg_str_t name)
{
    *cmd = (sg_command_t){ 0 };

    sg_output_reset(&sg_keys);
    sg_output_reset(&sg_args);

    if (name.len) {
        sg_command_add(cmd, name);
    }
}


u_char *
sg_command_key(sg_command_t *cmd, size_t len)
{
    cmd->nkeys++;

    return sg_command_string(cmd, &sg_keys, len);
}


void
sg_command_join(sg_command_t *cmd, const sg_str_t *parts, size_t n)
{
    size_t  i, len = 0;
    u_char *p;

    for (i = 0; i < n; i++) {
        len += parts[i].len;
    }

    p = sg_command_string(cmd, &sg_args, len);

    for (i = 0; p && i < n; i++) {
        p = sg_put(p, parts[i]);
    }

    cmd->nargs++;
}


void
sg_command_add(sg_command_t *cmd, sg_str_t arg)
{
    u_char *p = sg_command_string(cmd, &sg_args, arg.len);

    if (p) {
        (void) sg_put(p, arg);
    }

    cmd->nargs++;
}


void
sg_command_number(sg_command_t *cmd, uint64_t n)
{
    u_char text[SG_NUMBER_SIZE];

    sg_command_add(cmd, sg_str(text, sg_put_number(text, n) - text));
}


void
sg_command_printf(sg_command_t *cmd, const char *format, ...)
{
    u_char  text[1024], *last;
    va_list args;

    va_start(args, format);
    last = ngx_vslprintf(text, text + sizeof(text), format, args);
    va_end(args);

    cmd->failed |= last == text + sizeof(text);
    sg_command_add(cmd, sg_str(text, last - text));
}


/*
 * Appends the strings of "head", the keys and the arguments as one command.  On
 * failure, nothing is appended.
 */
static ngx_int_t
sg_command_write(sg_command_t *cmd, const sg_str_t *head, size_t n,
                 sg_output_t *out)
{
    size_t  i, size = SG_FRAME_SIZE + sg_keys.len + sg_args.len;
    u_char *p;

    for (i = 0; i < n; i++) {
        size += head[i].len + SG_FRAME_SIZE;
    }

    p = cmd->failed ? NULL : sg_output_room(out, size);
    if (p == NULL) {
        return NGX_ERROR;
    }

    p = sg_write_count(p, '*', n + cmd->nkeys + cmd->nargs);

    for (i = 0; i < n; i++) {
        p = sg_write_string(p, head[i]);
    }

    p = sg_put(p, sg_view(sg_keys));
    out->len = sg_put(p, sg_view(sg_args)) - out->data;

    return NGX_OK;
}


ngx_int_t
sg_command_append(sg_command_t *cmd, sg_output_t *out)
{
    return sg_command_write(cmd, &cmd->instead, cmd->instead.len != 0, out);
}


ngx_int_t
sg_command_append_script(sg_command_t *cmd, sg_str_t verb, sg_str_t script,
                         sg_output_t *out)
{
    u_char   text[SG_NUMBER_SIZE];
    sg_str_t head[] = { verb, script,
                        sg_str(text, sg_put_number(text, cmd->nkeys) - text) };

    return sg_command_write(cmd, head, sg_countof(head), out);
}


bool
sg_output_add(sg_output_t *out, sg_str_t bytes)
{
    u_char *p = sg_output_room(out, bytes.len);

    if (p) {
        out->len = sg_put(p, bytes) - out->data;
    }

    return p != NULL;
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
