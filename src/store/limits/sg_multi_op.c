#include "store/limits/sg_multi_op.h"

#include "store/sg_layout.h"
#include "store/sg_node.h"

#include <math.h>
#include <sg_scripts.h>


sg_script_t sg_multi_op_script = { SG_SCRIPT_MULTI_OP, .multi_op = true };

_Static_assert(SG_SOURCE_COUNT <= 8 * sizeof(sg_multi_op_script.bit),
               "a script without a bit would be sent whole with every call");


sg_packed_key_t
sg_operation_key(sg_command_t *cmd, sg_str_t tag, const char *name)
{
    sg_layout_plain_key(cmd, tag, name);

    return cmd->nkeys;
}


u_char *
sg_pack_byte(u_char *p, uint8_t n)
{
    *p = n;

    return p + 1;
}


uint8_t
sg_unpack_byte(sg_str_t *packed)
{
    uint8_t n = packed->data[0];

    *packed = sg_str(packed->data + 1, packed->len - 1);

    return n;
}


u_char *
sg_pack_key(u_char *p, uint64_t position)
{
    uint16_t bits = htole16(position);

    return ngx_cpymem(p, &bits, sizeof(bits));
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
sg_unpack_number(sg_str_t *packed)
{
    double   real;
    uint64_t bits;

    ngx_memcpy(&bits, packed->data, sizeof(bits));
    *packed = sg_str(packed->data + sizeof(bits), packed->len - sizeof(bits));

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
sg_pack_digits(u_char *p, int64_t n)
{
    if (n >= 0) {
        p = sg_put_number(p, n);
    }

    return sg_pack_text(p, sg_literal(""));
}


static u_char *
sg_put_rates(u_char *p, const sg_rate_t *rates, size_t n)
{
    size_t i;

    for (i = 0; i < n; i++) {
        p = sg_pack_number(p, (int64_t) rates[i].count);
        p = sg_pack_number(p, (int64_t) rates[i].length);
    }

    return p;
}


u_char *
sg_pack_rates(u_char *p, sg_packed_rates_t rates)
{
    *p++ = rates.n * SG_PACKED_RATE_SIZE;

    return sg_put_rates(p, rates.rate, rates.n);
}


void
sg_command_rates(sg_command_t *cmd, const sg_rate_t *rates, size_t n)
{
    u_char packed[SG_RATES_MAX * SG_PACKED_RATE_SIZE];

    sg_command_add(cmd,
                   sg_str(packed, sg_put_rates(packed, rates, n) - packed));
}


u_char *
sg_pack_lease_id(u_char *p, uint64_t serial)
{
    static u_char   text[SG_NODE_ID_LEN];
    static uint64_t written;

    uint64_t node = htobe64(sg_node.zone->id);

    if (node != written || text[0] == '\0') {
        written = node;
        ngx_hex_dump(text, (u_char *) &node, sizeof(node));
    }

    p = ngx_cpymem(p, text, sizeof(text));
    *p++ = '-';

    return sg_pack_digits(p, (int64_t) serial);
}
