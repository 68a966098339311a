/*
 * The egress proxy as nginx sees it.  Start with sg_egress.h.
 */

#include "egress/sg_egress_conf.h"
#include "egress/sg_egress_request.h"
#include "egress/sg_egress_variables.h"


static char *ngx_stream_scrapegate_egress(ngx_conf_t *cf, ngx_command_t *cmd,
                                          void *conf);


/* clang-format off */

static ngx_command_t  ngx_stream_scrapegate_commands[] = {

    { ngx_string("scrapegate_egress"),
      NGX_STREAM_SRV_CONF|NGX_CONF_ANY,
      ngx_stream_scrapegate_egress,
      NGX_STREAM_SRV_CONF_OFFSET,
      0,
      NULL },

    ngx_null_command
};


static ngx_stream_module_t  ngx_stream_scrapegate_module_ctx = {
    sg_egress_variables_add,               /* preconfiguration */
    NULL,                                  /* postconfiguration */

    NULL,                                  /* create main configuration */
    NULL,                                  /* init main configuration */

    sg_egress_conf_create,                 /* create server configuration */
    NULL                                   /* merge server configuration */
};


ngx_module_t  ngx_stream_scrapegate_module = {
    NGX_MODULE_V1,
    &ngx_stream_scrapegate_module_ctx,     /* module context */
    ngx_stream_scrapegate_commands,        /* module directives */
    NGX_STREAM_MODULE,                     /* module type */
    NULL,                                  /* init master */
    NULL,                                  /* init module */
    NULL,                                  /* init process */
    NULL,                                  /* init thread */
    NULL,                                  /* exit thread */
    NULL,                                  /* exit process */
    NULL,                                  /* exit master */
    NGX_MODULE_V1_PADDING
};

/* clang-format on */


static char *
ngx_stream_scrapegate_egress(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_stream_core_srv_conf_t *core;

    core = ngx_stream_conf_get_module_srv_conf(cf, ngx_stream_core_module);

    if (core->handler == sg_egress_handler) {
        return "is duplicate";
    }

    if (core->handler) {
        return "cannot share a server with \"proxy_pass\" or \"return\"";
    }

    core->handler = sg_egress_handler;

    return sg_egress_conf_parse(cf, conf);
}
