/*
 * scrapegate_outcome: where a backend states what the target has answered.
 */

#ifndef SG_OUTCOME_CONF_H
#define SG_OUTCOME_CONF_H

#include "conf/sg_directive.h"
#include "core/inspect/sg_outcome_scan.h"


/* All zeroes for "off". */
typedef struct {
    bool                status_is_backends;
    sg_str_t            status_header;
    sg_str_t            retry_after_header;
    bool                reads_body;
    sg_outcome_fields_t fields;
} sg_outcome_conf_t;


/* The command's offset is that of a pointer to sg_outcome_conf_t. */
char *sg_set_outcome(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

#endif
