#include "jobs/sg_keep.h"

#include "core/json/sg_json_text.h"


sg_str_t
sg_keep_strip(sg_str_t input, sg_buffer_t *copy)
{
    sg_str_t name, value, members;

    if (sg_json_at(input, sg_literal(SG_KEEP)).len == 0) {
        return input;
    }

    sg_buffer_put(copy, "{");

    for (members = sg_json_inside(input); members.len;) {
        name = sg_json_next(&members);
        value = sg_json_next(&members);

        if (!sg_str_eq(sg_json_bare(name), sg_literal(SG_KEEP))) {
            sg_buffer_put(copy, copy->len > 1 ? "," : "");
            sg_buffer_add(copy, name);
            sg_buffer_put(copy, ":");
            sg_buffer_add(copy, value);
        }
    }

    sg_buffer_put(copy, "}");

    return sg_view(*copy);
}
