/*
 * The steps that answer with the daily sums of one workspace, or of all.
 *
 *   read  Asks Redis for the next days of the workspace whose turn it is.
 *   take  Makes rows of them, and goes back to "read" until the page is full.
 *   send  Answers with the page.  A CSV that is not paged goes on with "read",
 *         so it passes through the memory of one page.
 *
 * A page ends between two days, unless a day alone has more rows than a page.
 * So today's rows, which traffic reorders, are of one moment and add up.
 */

#ifndef SG_HISTORY_PAGE_H
#define SG_HISTORY_PAGE_H

#include "api/history/sg_history_query.h"


#define SG_HISTORY_PAGE                                                        \
    sg_history_page_read, sg_history_page_take, sg_history_page_send

/* A step that begins the history of api->workspace. */
ngx_int_t sg_history_page_begin(sg_api_t *api);

/*
 * Begins the history of all workspaces, or of the one that the query names.
 * The steps in "list" are run whenever more workspaces are needed.  They must
 * list api->limit of those after api->cursor, and pass them to the next function
 * as the admin API shows them.  That takes over the reference.
 */
ngx_int_t sg_history_page_begin_all(sg_api_t *api, const sg_api_step_pt *list);
ngx_int_t sg_history_page_listed(sg_api_t *api, json_t *listed);

ngx_int_t sg_history_page_read(sg_api_t *api);
ngx_int_t sg_history_page_take(sg_api_t *api);
ngx_int_t sg_history_page_send(sg_api_t *api);

#endif
