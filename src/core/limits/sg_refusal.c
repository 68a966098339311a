#include "core/limits/sg_refusal.h"

#include <stddef.h>


#define SG_REFUSAL(code, status, challenge, message)                           \
    { #code, status, challenge, message },

#define SG_PAUSED                                                              \
    "This domain is paused, since its responses were too large several times."

/* clang-format off */

const sg_refusal_t sg_refusals[] = {
    { "PASSED", 200, NULL, "" },
    SG_REFUSALS(SG_REFUSAL)
    { "TARGET_RESPONSE_TOO_LARGE", 502, NULL, SG_PAUSED },
    SG_ADMIN_REFUSALS(SG_REFUSAL)
};
