/*
 * "scrapegate_egress", in a server of the stream block.
 */

#ifndef SG_EGRESS_CONF_H
#define SG_EGRESS_CONF_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_stream.h>

#include "core/base/sg_address.h"


typedef struct {
    bool       enabled;
    sg_cidrs_t allow; /* private addresses that may be reached */
    sg_cidrs_t from;  /* clients that need no ticket */
    off_t      limit; /* for each direction of a connection with no ticket */
    ngx_msec_t timeout;
    u_char     ports[(UINT16_MAX + 1) / 8]; /* a bit for each open one */
} sg_egress_conf_t;


#define sg_egress_port_is_open(conf, port)                                     \
    ((conf)->ports[(port) / 8] & 1 << (port) % 8)


void *sg_egress_conf_create(ngx_conf_t *cf);

/* Reads the directive's arguments. */
char *sg_egress_conf_parse(ngx_conf_t *cf, sg_egress_conf_t *conf);


extern ngx_module_t ngx_stream_scrapegate_module;

#endif
