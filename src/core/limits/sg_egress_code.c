#include "core/limits/sg_egress_code.h"


const sg_egress_refusal_t *
sg_egress_refusal(sg_egress_code_e code)
{
    /* clang-format off */
    static const sg_egress_refusal_t refusals[] = {
        { "PASSED", 200, "OK", "" },
#define SG_ROW(code, status, phrase, message) { #code, status, phrase, message },
        SG_EGRESS_REFUSALS(SG_ROW)
#undef SG_ROW
    };
    /* clang-format on */

    return &refusals[code];
}
