#include "store/sg_layout.h"

#include <endian.h>
#include <math.h>

#include "sg_scripts.h"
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


u_char *
sg_pack_number(u_char *p, int64_t n)
{
    double   real = (double) n;
    uint64_t bits;

    ngx_memcpy(&bits, &real, sizeof(bits));
    bits = htole64(bits);

    return ngx_cpymem(p, &bits, sizeof(bits));
}


int64_t
sg_unpack_number(sg_str_t packed, size_t i)
{
    double   real;
    uint64_t bits;

    ngx_memcpy(&bits, packed.data + i * sizeof(bits), sizeof(bits));
    bits = le64toh(bits);
    ngx_memcpy(&real, &bits, sizeof(bits));

    return fabs(real) < 0x1p62 ? (int64_t) real : 0;
}


u_char *
sg_pack_text(u_char *p, sg_str_t text)
{
    p = sg_put(p, text);
    *p = '\0';

    return p + 1;
}


u_char *
sg_pack_digits(u_char *p, uint64_t n)
{
    return sg_pack_text(sg_put_number(p, n), sg_literal(""));
}


u_char *
sg_pack_rates(u_char *p, const sg_rate_t *rates, size_t n)
{
    size_t i;

    for (i = 0; i < n; i++) {
        p = sg_pack_number(p, (int64_t) rates[i].count);
        p = sg_pack_number(p, (int64_t) rates[i].length);
    }

    return p;
}


void
sg_layout_rates(sg_command_t *cmd, const sg_rate_t *rates, size_t n)
{
    u_char packed[SG_RATES_MAX * SG_PACKED_RATE];

    sg_command_add(cmd,
                   sg_str(packed, sg_pack_rates(packed, rates, n) - packed));
}


u_char *
sg_pack_lease_id(u_char *p, uint64_t serial)
{
    uint64_t node = htobe64(sg_node.zone->id);

    p = ngx_hex_dump(p, (u_char *) &node, sizeof(node));
    *p++ = '-';

    return sg_pack_digits(p, serial);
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


sg_script_t sg_multi_op_script = {
    .source = SG_LUA_CLOCK SG_LUA_WINDOWS SG_LUA_CREDITS SG_LUA_WAIT_LIST
        SG_LUA_ADMIT SG_LUA_RELEASE SG_LUA_MULTI_OP,
    .batched = true
};
