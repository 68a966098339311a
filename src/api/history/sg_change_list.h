/*
 * The steps that list the changes of api->workspace.
 */

#ifndef SG_CHANGE_LIST_H
#define SG_CHANGE_LIST_H

#include "api/sg_reply.h"


ngx_int_t sg_change_list_read(sg_api_t *api);
ngx_int_t sg_change_list_answer(sg_api_t *api);

#endif
