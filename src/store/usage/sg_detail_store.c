#include "store/usage/sg_detail_store.h"

#include "store/sg_node.h"
#include "store/usage/sg_tally_store.h"

#include <sg_scripts.h>


#define SG_KEY_SIZE           (sizeof("backlog: ") + NGX_INT64_LEN)
#define SG_FIELD_SIZE         (NGX_INT_T_LEN + sizeof(sg_host_t))
#define SG_INTERVALS_A_MINUTE (SG_INTERVALS / SG_MINUTES)

/* A read has the backlog's minutes, the sites' minutes, and the gauges. */
#define SG_HASHES_READ (2 * SG_MINUTES + 1)

#define sg_hash_kind(position) ((sg_detail_e) ((position) / SG_MINUTES))

/* The numbers of a tally's counts are all below these. */
#define sg_detail_name(workspace, kind, period, number)                        \
    ((sg_name_t){ (workspace),                                                 \
                  (period) << 16 | ((uint64_t) (kind) + 1) << 12 | (number) })


static sg_script_t sg_details_script = { SG_SCRIPT_DETAILS };

static const struct {
    const char *key;
    uint64_t    ttl;
    unsigned    numbers; /* in shared memory, where each site has its own */
} sg_kinds[] = {
    { "backlog:%uL ", SG_TALLY_TTL, SG_INTERVALS_A_MINUTE },
    { "sites:%uL ", SG_TALLY_TTL, SG_SITES_PER_MINUTE *SG_CAUSES },
    { "gauges:%uL ", UINT64_C(3) * SG_GAUGE_PERIOD, SG_GAUGES },
};


_Static_assert(SG_TALLY_SIZE <= 1 << 12, "see sg_detail_name()");
_Static_assert(SG_TALLY_TTL == (uint64_t) SG_INTERVALS * SG_INTERVAL_MS,
               "the backlog spans what the tallies do");


static json_t *
sg_detail_field(unsigned number, sg_str_t site)
{
    u_char text[SG_FIELD_SIZE], *p = ngx_sprintf(text, "%ud", number);

    if (site.len) {
        *p++ = ' ';
        p = sg_put(p, site);
    }

    return json_stringn((char *) text, p - text);
}


static void
sg_details_send(sg_str_t id, const sg_detail_t *details, size_t n)
{
    u_char             keys[(SG_DETAILS_PER_CALL + 1) * SG_KEY_SIZE], *p = keys;
    json_t            *args = json_pack("[i]", 0), *three;
    uint64_t           period = sg_tallies_now() / SG_GAUGE_PERIOD;
    const sg_detail_t *d;

    for (d = details; d < details + n; d++) {
        three = json_pack(
            "[oII]", sg_detail_field(d->number, sg_host_text(&d->site)),
            (json_int_t) d->amount, (json_int_t) sg_kinds[d->kind].ttl);

        if (json_array_extend(args, three) != 0) {
            json_decref(three);
            json_decref(args);
            return;
        }

        json_decref(three);
        p = ngx_sprintf(p, sg_kinds[d->kind].key, d->period);

        if (d->kind == SG_DETAIL_GAUGES && d->number == SG_GAUGE_INPUT_SLOTS
            && d->period == period)
        {
            (void) json_integer_set(json_array_get(args, 0), d - details + 1);
        }
    }

    ngx_sprintf(p, "batch%Z");

    (void) sg_store_call_send(NULL, &sg_details_script, id, (char *) keys,
                              args);
}


/*
 * The table drops its lowest counts when it is full, so the sign is stored as
 * the lowest bit.  The zone is locked for this function and the next three.
 */
static int64_t
sg_detail_get(sg_name_t name, uint64_t now)
{
    uint64_t count = sg_table_get(&sg_node.zone->tallies, name, now).count;

    return count % 2 ? -(int64_t) (count / 2) : (int64_t) (count / 2);
}


static sg_str_t
sg_detail_site(sg_name_t name)
{
    const sg_ring_entry_t *entry = sg_ring_cache_get(&sg_node.zone->ring_cache,
                                                     name);

    return entry ? sg_str(entry->data, entry->len) : sg_literal("");
}


/* Finds the site's name, or gives it a free one.  False if there is none. */
static bool
sg_detail_name_site(uint64_t workspace, const sg_detail_t *d, sg_name_t *name)
{
    unsigned i;
    sg_str_t other, site = sg_host_text(&d->site);

    for (i = 0; i < SG_SITES_PER_MINUTE; i++) {
        *name = sg_detail_name(workspace, d->kind, d->period,
                               d->number * SG_SITES_PER_MINUTE + i);
        other = sg_detail_site(*name);

        if (other.len == 0) {
            return sg_ring_cache_put(&sg_node.zone->ring_cache, *name,
                                     sg_literal(""), site);
        }

        if (sg_str_eq(other, site)) {
            return true;
        }
    }

    return false;
}


static void
sg_detail_add_to_zone(uint64_t workspace, const sg_detail_t *d, uint64_t now)
{
    int64_t   sum;
    sg_name_t name = sg_detail_name(workspace, d->kind, d->period, d->number);

    if (d->site.len && !sg_detail_name_site(workspace, d, &name)) {
        return;
    }

    sum = sg_detail_get(name, now) + d->amount;

    (void) sg_table_put(&sg_node.zone->tallies, name,
                        (sg_window_t){ (uint64_t) ngx_abs(sum) * 2 + (sum < 0),
                                       sum ? now + sg_kinds[d->kind].ttl : 0 },
                        now);
}


void
sg_detail_store_add(sg_str_t id, uint64_t workspace, const sg_detail_t *details,
                    size_t n)
{
    size_t   i;
    uint64_t now;

    if (sg_node.redis) {
        sg_details_send(id, details, n);
        return;
    }

    now = sg_zone_lock_now(sg_node.zone);

    for (i = 0; i < n; i++) {
        sg_detail_add_to_zone(workspace, &details[i], now);
    }

    sg_zone_unlock(sg_node.zone);
}


static uint64_t
sg_hash_period(size_t position, uint64_t now)
{
    if (sg_hash_kind(position) == SG_DETAIL_GAUGES) {
        return now / SG_GAUGE_PERIOD;
    }

    return now / SG_MINUTE - (SG_MINUTES - 1) + position % SG_MINUTES;
}


static void
sg_details_read_zone(json_t *result, uint64_t workspace, size_t position,
                     uint64_t period)
{
    json_t     *field, *three;
    int64_t     amount;
    unsigned    i;
    sg_name_t   name;
    sg_detail_e kind = sg_hash_kind(position);
    uint64_t    now = sg_zone_lock_now(sg_node.zone);

    for (i = 0; i < sg_kinds[kind].numbers; i++) {
        name = sg_detail_name(workspace, kind, period, i);
        amount = sg_detail_get(name, now);

        if (amount == 0) {
            continue;
        }

        if (kind == SG_DETAIL_SITES) {
            field = sg_detail_field(i / SG_SITES_PER_MINUTE,
                                    sg_detail_site(name));

        } else {
            field = sg_detail_field(i, sg_literal(""));
        }

        three = json_pack("[IoI]", (json_int_t) position, field,
                          (json_int_t) amount);

        (void) json_array_extend(result, three);
        json_decref(three);
    }

    sg_zone_unlock(sg_node.zone);
}


ngx_int_t
sg_detail_store_read(sg_store_call_t *call, const sg_workspace_t *workspace,
                     uint64_t now)
{
    size_t  i;
    json_t *result;
    u_char  keys[(SG_HASHES_READ + 1) * SG_KEY_SIZE], *p;

    if (sg_node.redis == NULL) {
        result = json_pack("[i]", 0);

        for (i = 0; i < SG_HASHES_READ; i++) {
            sg_details_read_zone(result, workspace->fingerprint, i,
                                 sg_hash_period(i, now));
        }

        return sg_store_call_finish(call, result);
    }

    p = ngx_sprintf(keys, "leases ");

    for (i = 0; i < SG_HASHES_READ; i++) {
        p = ngx_sprintf(p, sg_kinds[sg_hash_kind(i)].key,
                        sg_hash_period(i, now));
    }

    *p = '\0';

    return sg_store_call_send(call, &sg_details_script, workspace->id,
                              (char *) keys, json_pack("[s]", ""));
}


/* Of the field at result[i], and what follows it there.  Or NGX_ERROR. */
static ngx_int_t
sg_field_number(sg_store_call_t *call, size_t i, sg_str_t *site)
{
    sg_str_t number;

    *site = sg_result_text(call, i);
    number = sg_str_cut(site, ' ');

    return ngx_atoi((u_char *) number.data, number.len);
}


void
sg_details_parse(sg_store_call_t *call, sg_details_t *details)
{
    size_t      i, position;
    int64_t     amount;
    sg_str_t    site;
    ngx_int_t   number;
    sg_detail_e kind;

    details->job_slots = sg_result_number(call, 0);

    for (i = 1; i + 2 < json_array_size(call->result); i += 3) {
        position = sg_result_number(call, i);
        number = sg_field_number(call, i + 1, &site);
        amount = sg_result_number(call, i + 2);
        kind = sg_hash_kind(position);

        if (position >= SG_HASHES_READ || number == NGX_ERROR
            || number >= sg_kinds[kind].numbers)
        {
            continue;
        }

        /* A gauge can be negative if Redis has missed a call. */

        if (kind == SG_DETAIL_GAUGES) {
            details->gauge[number] = ngx_max(amount, 0);

        } else if (kind == SG_DETAIL_BACKLOG) {
            details->growth[position * SG_INTERVALS_A_MINUTE + number] = amount;
        }
    }
}


/* An object with the count of each site over all minutes. */
static json_t *
sg_details_count_sites(sg_store_call_t *call, sg_cause_e cause)
{
    size_t      i;
    json_t     *counts = json_object();
    sg_str_t    site;
    json_int_t  sum;
    const char *host;

    for (i = 1; i + 2 < json_array_size(call->result); i += 3) {
        if (sg_field_number(call, i + 1, &site) != cause || site.len == 0) {
            continue;
        }

        /* It is the end of a JSON string, and so is terminated. */

        host = (const char *) site.data;
        sum = json_integer_value(json_object_get(counts, host))
              + sg_result_number(call, i + 2);

        (void) json_object_set_new(counts, host, json_integer(sum));
    }

    return counts;
}


json_t *
sg_details_sites(sg_store_call_t *call, sg_cause_e cause)
{
    size_t      i;
    json_t     *counts = sg_details_count_sites(call, cause), *count;
    json_t     *sites = json_array();
    json_int_t  most;
    const char *host, *worst;

    for (i = 0; i < SG_SITES_SHOWN; i++) {
        most = 0;
        worst = NULL;

        json_object_foreach(counts, host, count)
        {
            if (json_integer_value(count) > most) {
                most = json_integer_value(count);
                worst = host;
            }
        }

        if (worst) {
            (void) json_array_append_new(sites, json_string(worst));
            (void) json_object_del(counts, worst);
        }
    }

    json_decref(counts);

    return sites;
}
