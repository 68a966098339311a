/*
 * What a key may do, beside the other keys of its workspace.
 */

#ifndef SG_KEY_RIGHTS_H
#define SG_KEY_RIGHTS_H

#include "core/accounts/sg_accounts.h"


/*
 * Returns the first field in which the key has more than the manager, or NULL.
 * If the manager has a ceiling, a key whose charges do not count toward it has
 * more, however small its own ceiling is.
 */
const char *sg_key_excess(const sg_key_t *key, const sg_key_t *manager);

/*
 * A key that has its own credits or domains, and may not manage keys, is taken
 * to be in a stranger's hands.  It sees only what it has done itself.
 */
bool sg_key_is_restricted(const sg_key_t *key);

#endif
