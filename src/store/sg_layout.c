#include "store/sg_layout.h"

#include <endian.h>

#include "store/sg_node.h"


void
sg_layout_key(sg_command_t *cmd, sg_str_t tag, const char *name, sg_str_t id)
{
    sg_str_t parts[] = { sg_view(sg_node.conf->redis->prefix),
                         sg_literal(":{"),
                         tag,
                         sg_literal("}:v1:"),
                         sg_cstr(name),
                         sg_str(":", *name && id.len),
                         id };

    sg_command_key(cmd, parts, sg_countof(parts));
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
