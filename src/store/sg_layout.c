#include "store/sg_layout.h"

#include <endian.h>

#include "store/sg_node.h"


void
sg_layout_key(sg_command_t *cmd, sg_str_t tag, const char *name, sg_str_t id)
{
    u_char  *p;
    sg_str_t prefix = sg_view(sg_node.conf->redis->prefix);
    sg_str_t open = sg_literal(":{"), close = sg_literal("}:v1:");
    sg_str_t kind = sg_cstr(name), colon = sg_str(":", kind.len && id.len);

    p = sg_command_key(cmd, prefix.len + open.len + tag.len + close.len
                                + kind.len + colon.len + id.len);
    if (p == NULL) {
        return;
    }

    p = sg_put(sg_put(p, prefix), open);
    p = sg_put(sg_put(p, tag), close);
    p = sg_put(sg_put(p, kind), colon);

    (void) sg_put(p, id);
}


void
sg_layout_credit_keys(sg_command_t *cmd, sg_str_t tag)
{
    sg_layout_plain_key(cmd, tag, "credits");
    sg_layout_plain_key(cmd, tag, "reservations");
}


void
sg_layout_node_id(sg_command_t *cmd)
{
    sg_command_printf(cmd, "%016xL", sg_node.zone->id);
}


void
sg_layout_lease_id(sg_command_t *cmd, uint64_t serial)
{
    sg_command_printf(cmd, SG_LEASE_ID, sg_node.zone->id, serial);
}
