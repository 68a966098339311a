/*
 * Lets a batch follow its key's rotation.
 *
 * A runner knows only the digest in the batch's spec.  Once that is refused, it
 * reports the batch as failed with API_KEY_INVALID.  Before such a report is
 * stored, the gate looks for the key that stands in its place:
 *
 *   - in the accounts file, the key with the id "spec.key_id";
 *   - else in the registry, the last of the key's successors.
 *
 * If that key is valid, the spec gets its digest and the next "run", and the
 * report becomes one that only ends the task lease.  So the batch never shows
 * as failed.  The runner gets 409 all the same, because it would take anything
 * else for the end, and one of version 0.1.0 would remove the inputs.
 *
 * The key may be the very one that was refused, while some workers have been
 * reloaded and others not yet.  The batch then tries again, with a growing
 * delay, but not for ever.  "spec.rekeyed" counts the restarts in a row that
 * have brought no outcome.
 */

#ifndef SG_ADMIN_REKEY_H
#define SG_ADMIN_REKEY_H

#include "api/sg_api.h"


/* These two follow sg_admin_report_check(), and pass other reports by. */
ngx_int_t sg_admin_rekey_find(sg_api_t *api);
ngx_int_t sg_admin_rekey_store(sg_api_t *api);

/* Once the report is stored: answers with 409 if the batch was restarted. */
ngx_int_t sg_admin_rekey_answer(sg_api_t *api);

#endif
