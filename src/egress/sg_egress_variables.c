#include "egress/sg_egress_variables.h"

#include "egress/sg_egress_connect.h"


#define SG_VARIABLE_SIZE (sizeof(sg_host_t) + sizeof("[]:65535"))


/* Writes the value to "buf" and returns its end, or NULL if there is none. */
typedef u_char *(*sg_egress_variable_pt)(sg_egress_t *e, u_char *buf);


static u_char *
sg_egress_variable_status(sg_egress_t *e, u_char *buf)
{
    return e->has_status
               ? ngx_sprintf(buf, "%s", sg_egress_refusal(e->status)->code)
               : NULL;
}


static u_char *
sg_egress_variable_bytes(sg_egress_t *e, u_char *buf)
{
    return ngx_sprintf(buf, "%uL", e->budget.bytes[SG_DOWNLOAD]);
}


static u_char *
sg_egress_variable_target(sg_egress_t *e, u_char *buf)
{
    if (e->port == 0) {
        return NULL;
    }

    return ngx_sprintf(buf, strchr(e->host.text, ':') ? "[%s]:%ud" : "%s:%ud",
                       e->host.text, e->port);
}


static u_char *
sg_egress_variable_peer(sg_egress_t *e, u_char *buf)
{
    return e->tries ? buf + sg_egress_peer_text(e, buf).len : NULL;
}


static u_char *
sg_egress_variable_user(sg_egress_t *e, u_char *buf)
{
    return e->has_ticket ? sg_put(buf, sg_ticket_user(&e->ticket)) : NULL;
}


static struct {
    ngx_str_t             name;
    sg_egress_variable_pt write;
} sg_egress_variables[] = {
    { ngx_string("scrapegate_egress_status"), sg_egress_variable_status },
    { ngx_string("scrapegate_egress_bytes"), sg_egress_variable_bytes },
    { ngx_string("scrapegate_egress_target"), sg_egress_variable_target },
    { ngx_string("scrapegate_egress_peer"), sg_egress_variable_peer },
    { ngx_string("scrapegate_egress_user"), sg_egress_variable_user },
};


static ngx_int_t
sg_egress_variable_get(ngx_stream_session_t *s, ngx_stream_variable_value_t *v,
                       uintptr_t i)
{
    u_char      *buf, *end;
    sg_egress_t *e = ngx_stream_get_module_ctx(s, ngx_stream_scrapegate_module);

    buf = ngx_pnalloc(s->connection->pool, SG_VARIABLE_SIZE);
    if (buf == NULL) {
        return NGX_ERROR;
    }

    end = e ? sg_egress_variables[i].write(e, buf) : NULL;

    *v = (ngx_stream_variable_value_t){ .len = end ? end - buf : 0,
                                        .valid = end != NULL,
                                        .not_found = end == NULL,
                                        .no_cacheable = 1,
                                        .data = buf };

    return NGX_OK;
}


ngx_int_t
sg_egress_variables_add(ngx_conf_t *cf)
{
    size_t                 i;
    ngx_stream_variable_t *v;

    for (i = 0; i < sg_countof(sg_egress_variables); i++) {
        v = ngx_stream_add_variable(cf, &sg_egress_variables[i].name,
                                    NGX_STREAM_VAR_NOCACHEABLE);
        if (v == NULL) {
            return NGX_ERROR;
        }

        v->get_handler = sg_egress_variable_get;
        v->data = i;
    }

    return NGX_OK;
}
