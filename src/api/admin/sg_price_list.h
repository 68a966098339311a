/*
 * Describes what the catalog's scrape routes cost.  gate/response/sg_price.c
 * does the charging, and a change there may need one here.
 */

#ifndef SG_PRICE_LIST_H
#define SG_PRICE_LIST_H

#include "api/sg_api.h"
#include "conf/sg_catalog.h"


/*
 * An array of the server's routes, then those elsewhere that its datasets use;
 * with NULL, of every server's.  Unless the path is empty, it has only the
 * routes that this path leads to.
 */
json_t *sg_price_list(ngx_http_request_t *r, const sg_server_block_t *server,
                      sg_str_t path);

#endif
