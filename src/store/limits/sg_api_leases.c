#include "store/limits/sg_api_leases.h"

#include "store/limits/sg_queue_notify.h"
#include "store/sg_layout.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


#define SG_LEASE_ID_SIZE 64


static sg_script_t sg_api_leases_script = { SG_SCRIPT_API_LEASES };


static sg_str_t
sg_api_lease_id(bool is_api, uint64_t serial, u_char buf[SG_LEASE_ID_SIZE])
{
    return sg_str(buf, ngx_sprintf(buf, "%s" SG_LEASE_ID,
                                   is_api ? SG_API_LEASE_PREFIX : "",
                                   sg_node.zone->id, serial)
                           - buf);
}


/* The id of a lease's slot, which counts from 1, as slots.lua makes it. */
static sg_str_t
sg_api_lease_slot_id(const sg_lease_record_t *record, int32_t slot,
                     u_char buf[SG_LEASE_ID_SIZE])
{
    sg_str_t id = sg_api_lease_id(record->owner == SG_OWNER_API, record->serial,
                                  buf);

    if (slot > 1) {
        id.len = ngx_sprintf(buf + id.len, "-%D", slot) - buf;
    }

    return id;
}


/*
 * The next record from *i on that has a slot of the workspace.  The zone is
 * locked.
 */
static sg_lease_record_t *
sg_api_leases_next(const sg_workspace_t *workspace, size_t *i, uint64_t now)
{
    sg_lease_record_t *record;

    while (*i < sg_node.zone->leases.used) {
        record = &sg_node.zone->leases.records[(*i)++];

        if (record->owner && record->occupies
            && record->workspace_fingerprint == workspace->fingerprint
            && !sg_api_lease_has_expired(record, now))
        {
            return record;
        }
    }

    return NULL;
}


ngx_int_t
sg_api_leases_list(sg_store_call_t *call, const sg_workspace_t *workspace,
                   size_t offset, size_t limit)
{
    int32_t            slot;
    size_t             i = 0, n = 0;
    u_char             buf[SG_LEASE_ID_SIZE];
    json_t            *result;
    uint64_t           now, left;
    sg_lease_record_t *record;

    if (sg_node.redis) {
        return sg_store_call_send(
            call, &sg_api_leases_script, workspace->id, "leases",
            json_pack("[sII]", "list", (json_int_t) offset,
                      (json_int_t) limit));
    }

    result = json_array();
    now = sg_zone_lock_now(sg_node.zone);

    while ((record = sg_api_leases_next(workspace, &i, now))) {
        left = record->owner == SG_OWNER_API ? record->api_expires - now
                                             : sg_node.conf->lease_ttl;

        for (slot = 1; slot <= record->slots; slot++, n++) {
            if (n >= offset && n - offset < limit) {
                sg_result_add(result, sg_api_lease_slot_id(record, slot, buf),
                              left);
            }
        }
    }

    sg_zone_unlock(sg_node.zone);

    (void) json_array_insert_new(result, 0, json_integer((json_int_t) n));

    return sg_store_call_finish(call, result);
}


/*
 * Takes a slot without Redis.  Returns the lease's serial, or 0 if no slot or
 * record is free.  The zone is locked.
 */
static uint64_t
sg_api_leases_open(const sg_workspace_t *workspace, uint64_t expires)
{
    sg_lease_record_t *record = NULL;
    sg_lease_table_t  *leases = &sg_node.zone->leases;

    if ((int64_t) sg_lease_table_in_use(leases, workspace->fingerprint)
        < workspace->limits.concurrency)
    {
        record = sg_lease_table_open(leases, workspace, SG_OWNER_API);
    }

    if (record == NULL) {
        return 0;
    }

    if (!sg_lease_table_occupy(leases, record)) {
        sg_lease_table_close(leases, record);
        return 0;
    }

    record->api_expires = expires;

    return record->serial;
}


ngx_int_t
sg_api_leases_take(sg_store_call_t *call, const sg_workspace_t *workspace,
                   uint64_t ttl)
{
    u_char   buf[SG_LEASE_ID_SIZE];
    uint64_t now, serial;
    sg_str_t id;

    now = sg_zone_lock_now(sg_node.zone);

    if (sg_node.redis) {
        serial = ++sg_node.zone->leases.serial;

    } else {
        serial = sg_api_leases_open(workspace, now + ttl);
    }

    sg_zone_unlock(sg_node.zone);

    id = sg_api_lease_id(true, serial, buf);

    if (sg_node.redis == NULL) {
        return sg_store_call_finish(
            call, json_pack("[is%]", serial != 0, sg_packed(id)));
    }

    if (sg_node_is_recovering(workspace->id)) {
        return sg_store_call_finish(call, NULL);
    }

    return sg_store_call_send(
        call, &sg_api_leases_script, workspace->id, "leases",
        json_pack("[ss%II]", "take", sg_packed(id), (json_int_t) ttl,
                  (json_int_t) workspace->limits.concurrency));
}


ngx_int_t
sg_api_leases_renew(sg_store_call_t *call, const sg_workspace_t *workspace,
                    sg_str_t id, uint64_t ttl)
{
    size_t             i = 0;
    u_char             buf[SG_LEASE_ID_SIZE];
    uint64_t           now;
    sg_lease_record_t *record;

    if (sg_node.redis && ttl) {
        return sg_store_call_send(
            call, &sg_api_leases_script, workspace->id, "leases",
            json_pack("[ss%I]", "renew", sg_packed(id), (json_int_t) ttl));
    }

    if (sg_node.redis) {
        return sg_store_call_send(
            call, &sg_api_leases_script, workspace->id, "leases",
            json_pack("[ss%s%s%]", "free", sg_packed(id),
                      sg_packed(sg_node.conf->redis->channel),
                      sg_packed(workspace->id)));
    }

    now = sg_zone_lock_now(sg_node.zone);

    do {
        record = sg_api_leases_next(workspace, &i, now);
    } while (
        record
        && !(record->owner == SG_OWNER_API
             && sg_str_eq(id, sg_api_lease_id(true, record->serial, buf))));

    if (record && ttl) {
        record->api_expires = now + ttl;

    } else if (record) {
        sg_lease_table_close(&sg_node.zone->leases, record);
    }

    sg_zone_unlock(sg_node.zone);

    if (ttl == 0) {
        sg_queue_notify(workspace->fingerprint);
    }

    return sg_store_call_finish(
        call, json_pack("[is%]", record != NULL, sg_packed(id)));
}
