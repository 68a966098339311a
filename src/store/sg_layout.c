#include "store/sg_layout.h"

#include "store/sg_node.h"


void
sg_layout_key(sg_command_t *cmd, sg_str_t tag, const char *name, sg_str_t id)
{
    sg_command_printf(cmd, "%V:{%V}:v1:%s%s%V", &sg_node.conf->redis->prefix,
                      &tag, name, *name && id.len ? ":" : "", &id);
    cmd->nkeys++;
}


void
sg_layout_credit_keys(sg_command_t *cmd, sg_str_t tag)
{
    sg_layout_plain_key(cmd, tag, "credits");
    sg_layout_plain_key(cmd, tag, "reservations");
}


void
sg_layout_rates(sg_command_t *cmd, const sg_rate_t *rates, size_t n)
{
    size_t i;
    u_char text[(NGX_INT64_LEN + 1) * 2 * SG_RATES_MAX], *p = text;

    for (i = 0; i < n; i++) {
        p = ngx_sprintf(p, "%uL %uL ", rates[i].count, rates[i].length);
    }

    sg_command_printf(cmd, "%*s", (size_t) (p - text), text);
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
