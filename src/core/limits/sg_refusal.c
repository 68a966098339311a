#include "core/limits/sg_refusal.h"

#include <stddef.h>


#define SG_REFUSAL(code, status, action, challenge, message)                   \
    { #code, status, SG_ON_REFUSAL_##action, challenge, message },

#define SG_PAUSED                                                              \
    "This domain is paused, since its responses were too large several times."

/* clang-format off */

const sg_refusal_t sg_refusals[] = {
    { "PASSED", 200, SG_ON_REFUSAL_FINAL, NULL, "" },
    SG_REFUSALS(SG_REFUSAL)
    { "TARGET_RESPONSE_TOO_LARGE", 502, SG_ON_REFUSAL_FINAL, NULL, SG_PAUSED },
    SG_ADMIN_REFUSALS(SG_REFUSAL)
};
/* clang-format on */


sg_on_refusal_e
sg_refusal_action(sg_str_t code)
{
    size_t i;

    for (i = 0; i < sg_countof(sg_refusals); i++) {
        if (sg_str_eq_nocase(code, sg_cstr(sg_refusals[i].code))) {
            return sg_refusals[i].action;
        }
    }

    return SG_ON_REFUSAL_FINAL;
}
