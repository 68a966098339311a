/*
 * The steps that delete the batch in api->task:
 *
 *   delete   Redis hides it, ends its task lease, and frees its storage; see
 *            deletion.lua.
 *   remove   A thread removes its directory, which needs no runner and no free
 *            space.  With that go the checkpoints from which the batch could be
 *            restored, and no runner can write another.
 *   deleted  Answers with what the batch had, which is what it has cost.
 *
 * If the second fails or the client leaves, a runner removes the files.
 */

#ifndef SG_BATCH_DELETE_H
#define SG_BATCH_DELETE_H

#include "api/sg_api.h"


ngx_int_t sg_batch_delete(sg_api_t *api);
ngx_int_t sg_batch_remove_files(sg_api_t *api);
ngx_int_t sg_batch_deleted(sg_api_t *api);

#endif
