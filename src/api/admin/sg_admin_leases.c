#include "api/admin/sg_admin_leases.h"

#include "api/sg_api_query.h"
#include "store/limits/sg_api_leases.h"
#include "store/sg_node.h"


#define SG_MIN_TTL 1000


static bool
sg_lease_is_from_api(sg_str_t id)
{
    return sg_str_skip(&id, sg_literal(SG_API_LEASE_PREFIX));
}


static const char *
sg_lease_holder(sg_str_t id)
{
    if (sg_lease_is_from_api(id)) {
        return "api";
    }

    if (sg_str_skip(&id, sg_literal(SG_JOB_LEASE_PREFIX))) {
        return "job";
    }

    return "request";
}


static json_t *
sg_lease_json(sg_str_t id, json_int_t left)
{
    return json_pack("{ss% ss sI}", "id", sg_packed(id), "holder",
                     sg_lease_holder(id), "expires_in_ms", left);
}


ngx_int_t
sg_admin_leases_list(sg_api_t *api)
{
    uint64_t offset;

    if (!sg_api_cursor_number(api, &offset)) {
        return sg_api_invalid(api);
    }

    api->next_offset = (int64_t) (offset + api->limit);

    return sg_api_leases_list(sg_api_store_call(api), api->workspace, offset,
                              api->limit);
}


ngx_int_t
sg_admin_leases_listed(sg_api_t *api)
{
    size_t  i;
    json_t *items = json_array(), *next = NULL;

    for (i = 1; i < sg_api_result_count(api); i += 2) {
        (void) json_array_append_new(
            items,
            sg_lease_json(sg_api_text(api, i), sg_api_number(api, i + 1)));
    }

    if (sg_api_number(api, 0) > api->next_offset) {
        next = sg_api_cursor_json(api->next_offset);
    }

    return sg_api_page(api, "leases", items, next);
}


ngx_int_t
sg_admin_lease_read_ttl(sg_api_t *api)
{
    uint64_t     ttl = api->conf->lease_ttl;
    sg_reader_t *reader = &api->loader.reader;

    if (!sg_reader_object(reader, api->body, "ttl")
        || !sg_reader_duration(reader, api->body, "ttl", &ttl))
    {
        return sg_api_invalid(api);
    }

    if (ttl < SG_MIN_TTL || ttl > ngx_max(SG_DAY, api->conf->lease_ttl)) {
        (void) sg_reader_fail(reader, "ttl", "must be from 1s to 1d");
        return sg_api_invalid(api);
    }

    api->lease_ttl = (int64_t) ttl;

    return NGX_OK;
}


ngx_int_t
sg_admin_lease_take(sg_api_t *api)
{
    if (api->workspace->suspended) {
        return sg_api_fail(api, SG_WORKSPACE_SUSPENDED, NULL);
    }

    if (sg_workspace_has_expired(api->workspace)) {
        return sg_api_fail(api, SG_WORKSPACE_EXPIRED, NULL);
    }

    return sg_api_leases_take(sg_api_store_call(api), api->workspace,
                              api->lease_ttl);
}


ngx_int_t
sg_admin_lease_taken(sg_api_t *api)
{
    api->name = sg_api_text(api, 1);

    if (sg_api_number(api, 0) == 0) {
        return sg_api_fail(api, SG_CONCURRENCY_LIMIT_EXCEEDED, NULL);
    }

    return sg_api_reply(api, NGX_HTTP_CREATED,
                        sg_lease_json(api->name, api->lease_ttl));
}


/*
 * Only an API lease may be renewed or freed here.  If a request's lease were
 * freed, its worker would put it back at its next renewal, and the workspace
 * could exceed its limit in between.
 */
ngx_int_t
sg_admin_lease_renew(sg_api_t *api)
{
    if (!sg_id_valid(api->name) || !sg_lease_is_from_api(api->name)) {
        return sg_api_fail(api, SG_NOT_FOUND,
                           "No lease of that id was taken through the API.");
    }

    return sg_api_leases_renew(sg_api_store_call(api), api->workspace,
                               api->name, api->lease_ttl);
}


ngx_int_t
sg_admin_lease_renewed(sg_api_t *api)
{
    if (sg_api_number(api, 0) == 0) {
        return sg_api_fail(api, SG_NOT_FOUND,
                           "The lease has expired, or was freed.");
    }

    if (api->lease_ttl) {
        return sg_api_reply(api, NGX_HTTP_OK,
                            sg_lease_json(api->name, api->lease_ttl));
    }

    return sg_api_reply(api, NGX_HTTP_NO_CONTENT, NULL);
}
