#include "fuzz.h"

#include "core/inspect/sg_field.h"


/* An input is a FIELD, a space, and a name from a request. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sg_str_t   name = sg_str(data, size);
    sg_field_t field, again;

    if (!sg_field_parse(sg_str_cut(&name, ' '), &field)) {
        return 0;
    }

    assert(sg_field_parse(field.text, &again) && sg_field_eq(&field, &again));
    assert(!sg_str_has(field.text, '"') && !sg_str_has(field.text, '\\'));
    assert(field.n == 0
           || sg_field_match_form(&field, field.text).match == SG_MATCH_EXACT);

    (void) sg_field_match_form(&field, name);

    for (unsigned i = 0; i < field.n; i++) {
        assert((sg_field_match_name(&field, i, name) == SG_MATCH_EXACT)
               == sg_str_eq(name, field.name[i]));
    }

    return 0;
}
