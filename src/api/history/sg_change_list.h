/*
 * The steps that list the changes of api->workspace, newest first.
 */

#ifndef SG_CHANGE_LIST_H
#define SG_CHANGE_LIST_H

#include "api/history/sg_history_query.h"


#define SG_LIST_CHANGES sg_change_list_read, sg_change_list_answer

ngx_int_t sg_change_list_read(sg_api_t *api);
ngx_int_t sg_change_list_answer(sg_api_t *api);

/* A stored change as answers have it, or NULL if it cannot be read. */
json_t *sg_change_json(sg_str_t text);

#endif
