/*
 * A key's ceilings, as the scripts take them; see charges.lua.
 */

#ifndef SG_CEILINGS_H
#define SG_CEILINGS_H

#include <ngx_config.h>
#include <ngx_core.h>

#include "core/accounts/sg_accounts.h"


#define SG_CEILINGS_TEXT_SIZE (SG_CEILINGS_MAX * (18 + SG_NUMBER_SIZE))


/* "ceilings" may be NULL in all of these.  The texts are then empty. */
void sg_ceilings_copy_ids(const sg_ceilings_t *ceilings,
                          uint64_t             id[SG_CEILINGS_MAX]);

/* "ID,ID", of a key's ceilings or of such a copy. */
sg_str_t sg_ceilings_ids(const sg_ceilings_t *ceilings,
                         u_char               buf[SG_CEILINGS_TEXT_SIZE]);
sg_str_t sg_ceiling_ids_text(const uint64_t id[SG_CEILINGS_MAX],
                             u_char         buf[SG_CEILINGS_TEXT_SIZE]);

/* "ID=CREDITS,ID=CREDITS". */
sg_str_t sg_ceilings_limits(const sg_ceilings_t *ceilings,
                            u_char               buf[SG_CEILINGS_TEXT_SIZE]);

#endif
