#include "unit.h"

#include "core/limits/sg_refusal.h"


TEST(a_runner_finds_its_action_by_the_code)
{
    static const struct {
        const char     *code;
        sg_on_refusal_e action;
    } cases[] = {
        { "UPSTREAM_TIMEOUT", SG_ON_REFUSAL_RETRY },
        { "CAPACITY_EXCEEDED", SG_ON_REFUSAL_WAIT },
        { "CREDITS_EXHAUSTED", SG_ON_REFUSAL_WAIT_FOR_CREDITS },
        { "API_KEY_INVALID", SG_ON_REFUSAL_STOP_BATCH },
        { "VALIDATION_FAILED", SG_ON_REFUSAL_FINAL },
        { "FROM_A_NEWER_GATE", SG_ON_REFUSAL_FINAL },
        { "", SG_ON_REFUSAL_FINAL },
    };

    for (size_t i = 0; i < sg_countof(cases); i++) {
        assert_int_equal(sg_refusal_action(sg_cstr(cases[i].code)),
                         cases[i].action);
    }
}
