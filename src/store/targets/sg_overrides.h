/*
 * The limits of targets that the admin API has set; see sg_override.h.
 *
 * Redis has their text, with a version.  On each tick one worker asks whether
 * that has changed, and if so copies the text to shared memory.  Each worker
 * parses it from there when it next needs it, so matching a host takes no lock
 * and no call.  If Redis has lost the text, the first node to notice puts its
 * own copy back.  Without Redis, the copy in shared memory is all there is.
 */

#ifndef SG_OVERRIDES_H
#define SG_OVERRIDES_H

#include "store/sg_store_call.h"


/*
 * The configured rules with the node's latest overrides, or NULL without
 * "scrapegate_target_limit".  The next call may change the overrides.
 */
const sg_target_rules_t *sg_overrides_rules(void);

/* False from the start of a node until Redis has first told them. */
bool sg_overrides_are_known(void);

/*
 * The first brings the node's copy up to date.  The second sets an override, or
 * lifts it if the rule gives nothing.  Once either has ended, pass its call to
 * sg_overrides_learn().
 */
ngx_int_t sg_overrides_fetch(sg_store_call_t *call);
ngx_int_t sg_overrides_change(sg_store_call_t        *call,
                              const sg_target_rule_t *rule);

void sg_overrides_learn(sg_store_call_t *call);

/* What sg_overrides_change() has done. */
#define sg_overrides_changed(call)                                             \
    ((sg_override_change_e) sg_result_number(call, 3))

void sg_overrides_poll(void);

#endif
