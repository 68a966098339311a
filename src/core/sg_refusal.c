#include "core/sg_refusal.h"

#include <stddef.h>


#define SG_REFUSAL(code, status, challenge, message)                           \
    { #code, status, challenge, message },

const sg_refusal_t sg_refusals[] = { { "PASSED", 200, NULL, "" },
                                     SG_REFUSALS(SG_REFUSAL) };
