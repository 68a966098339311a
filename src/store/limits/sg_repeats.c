#include "store/limits/sg_repeats.h"


/* So many bytes of a digest are stored. */
#define SG_STORED_DIGEST_SIZE 16


sg_str_t
sg_repeats_claim_text(const sg_repeat_claim_t *claim,
                      u_char                   buf[SG_REPEAT_TEXT_SIZE])
{
    u_char *p = buf;

    p = ngx_hex_dump(p, (u_char *) claim->key.byte, SG_STORED_DIGEST_SIZE);
    *p++ = ' ';
    p = ngx_hex_dump(p, (u_char *) claim->request.byte, SG_STORED_DIGEST_SIZE);
    p = ngx_sprintf(p, " %L %uL %s", claim->price, claim->time,
                    claim->starts_job ? "job" : "scrape");

    return sg_str(buf, p - buf);
}


sg_str_t
sg_repeats_end_text(const sg_lease_record_t *record, const char *use,
                    u_char buf[SG_REPEAT_TEXT_SIZE])
{
    u_char *end;

    if (!record->keyed) {
        return sg_literal("");
    }

    end = ngx_snprintf(buf, SG_REPEAT_TEXT_SIZE, "%s %s",
                       record->key_used ? "used" : "unused", use ? use : "");

    return sg_str(buf, end - buf);
}


void
sg_repeats_take_job(sg_repeat_claim_t *claim, sg_str_t *reply, size_t size)
{
    sg_str_t job;

    if (reply->len <= size) {
        return;
    }

    job = sg_str(reply->data + size, reply->len - size);
    reply->len = size;

    if (sg_id_valid(job)) {
        *sg_put((u_char *) claim->job, job) = '\0';
    }
}
