#include "store/limits/sg_ceilings.h"


void
sg_ceilings_copy_ids(const sg_ceilings_t *ceilings,
                     uint64_t             id[SG_CEILINGS_MAX])
{
    size_t i;

    for (i = 0; i < SG_CEILINGS_MAX; i++) {
        id[i] = ceilings ? ceilings->ceiling[i].id : 0;
    }
}


sg_str_t
sg_ceilings_ids(const sg_ceilings_t *ceilings,
                u_char               buf[SG_CEILINGS_TEXT_SIZE])
{
    uint64_t id[SG_CEILINGS_MAX];

    sg_ceilings_copy_ids(ceilings, id);

    return sg_ceiling_ids_text(id, buf);
}


sg_str_t
sg_ceiling_ids_text(const uint64_t id[SG_CEILINGS_MAX],
                    u_char         buf[SG_CEILINGS_TEXT_SIZE])
{
    size_t  i;
    u_char *p = buf;

    for (i = 0; i < SG_CEILINGS_MAX && id[i]; i++) {
        p = ngx_sprintf(p, i ? ",%016xL" : "%016xL", id[i]);
    }

    return sg_str(buf, p - buf);
}


sg_str_t
sg_ceilings_limits(const sg_ceilings_t *ceilings,
                   u_char               buf[SG_CEILINGS_TEXT_SIZE])
{
    size_t  i;
    u_char *p = buf;

    for (i = 0; ceilings && i < SG_CEILINGS_MAX && ceilings->ceiling[i].id; i++)
    {
        p = ngx_sprintf(p, i ? ",%016xL=%L" : "%016xL=%L",
                        ceilings->ceiling[i].id,
                        ceilings->ceiling[i].monthly_credits);
    }

    return sg_str(buf, p - buf);
}
