/*
 * Serves the console's files from scrapegate/console/ under nginx's prefix.
 *
 * The operating.conf of 0.1.0 has a location for www/index.html alone, and any
 * other path would reach a scrape route.  So that page loads its files from the
 * admin API.  Today's operating.conf has nginx serve them.
 */

#ifndef SG_ADMIN_CONSOLE_H
#define SG_ADMIN_CONSOLE_H

#include "api/sg_api.h"


/* A step that answers with the file api->name. */
ngx_int_t sg_admin_console_file(sg_api_t *api);

#endif
