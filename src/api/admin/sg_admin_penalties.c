#include "api/admin/sg_admin_penalties.h"

#include "api/sg_api_json.h"
#include "api/sg_api_query.h"
#include "store/penalties/sg_blocks.h"
#include "store/penalties/sg_pauses.h"


static json_t *
sg_block_json(sg_str_t kind, sg_str_t address, uint64_t left)
{
    return json_pack("{ss% ss% so}", "address", sg_packed(address), "kind",
                     sg_packed(kind), "until", sg_api_time_json(left));
}


ngx_int_t
sg_admin_blocks_list(sg_api_t *api)
{
    uint64_t cursor;

    if (!sg_api_cursor_number(api, &cursor)) {
        return sg_api_invalid(api);
    }

    return sg_blocks_list(sg_api_store_call(api), cursor, api->limit);
}


ngx_int_t
sg_admin_blocks_listed(sg_api_t *api)
{
    size_t     i;
    json_t    *items = json_array();
    sg_str_t   kind, address;
    json_int_t next = sg_api_number(api, 0);

    for (i = 1; i < sg_api_result_count(api); i += 2) {
        address = sg_api_text(api, i);
        kind = sg_str_cut(&address, ' ');

        (void) json_array_append_new(
            items, sg_block_json(kind, address, sg_api_number(api, i + 1)));
    }

    return sg_api_page(api, "blocks", items,
                       next ? sg_api_cursor_json(next) : NULL);
}


ngx_int_t
sg_admin_block_read_address(sg_api_t *api)
{
    char        *text = ngx_pnalloc(api->r->pool, SG_NETWORK_TEXT_SIZE);
    sg_address_t address;

    if (text == NULL) {
        return NGX_ERROR;
    }

    if (!sg_network_parse(api->name, &address)) {
        (void) sg_reader_fail(&api->loader.reader, "address", SG_NETWORK_RULE);
        return sg_api_invalid(api);
    }

    if (api->r->method == NGX_HTTP_PUT
        && sg_gate_exempts(sg_gate_conf(api->r), &address))
    {
        return sg_api_fail(api, SG_STATE_CONFLICT,
                           "\"scrapegate_exempt\" covers that address.");
    }

    api->network = sg_network_of(&address);
    api->name = sg_network_text(api->network, text);

    return NGX_OK;
}


ngx_int_t
sg_admin_block_read_ban(sg_api_t *api)
{
    int64_t      until = 0;
    uint64_t     left = SG_FOREVER;
    sg_reader_t *reader = &api->loader.reader;
    bool         has_until = sg_reader_get(api->body, "until");

    if (!sg_reader_object(reader, api->body, "for until")
        || !sg_reader_duration(reader, api->body, "for", &left)
        || !sg_reader_time(reader, api->body, "until", &until))
    {
        return sg_api_invalid(api);
    }

    if (has_until) {
        api->ban_length = ngx_min((until - ngx_time()) * 1000
                                      - (int64_t) ngx_cached_time->msec,
                                  (int64_t) SG_FOREVER);

    } else {
        api->ban_length = (int64_t) left;
    }

    if (api->ban_length <= 0) {
        (void) sg_reader_fail(reader, has_until ? "until" : "for",
                              "the ban would be over");
        return sg_api_invalid(api);
    }

    if (has_until && left != SG_FOREVER) {
        (void) sg_reader_fail(reader, "until", "cannot be given with \"for\"");
        return sg_api_invalid(api);
    }

    if (api->conf->ban.rate.count == 0) {
        return sg_api_fail(api, SG_STATE_CONFLICT,
                           "Bans apply only with \"scrapegate_ban\".");
    }

    if (api->conf->redis == NULL && api->ban_length >= (int64_t) SG_FOREVER) {
        return sg_api_fail(api, SG_STATE_CONFLICT,
                           "A ban without an end needs Redis.");
    }

    return NGX_OK;
}


ngx_int_t
sg_admin_block_change(sg_api_t *api)
{
    return sg_blocks_change(sg_api_store_call(api), api->network,
                            api->ban_length);
}


ngx_int_t
sg_admin_block_changed(sg_api_t *api)
{
    size_t local_blocks = sg_blocks_change_locally(api->network,
                                                   api->ban_length);

    if (api->ban_length) {
        return sg_api_reply(
            api, NGX_HTTP_OK,
            sg_block_json(sg_literal("ban"), api->name, api->ban_length));
    }

    if (local_blocks == 0 && sg_api_number(api, 0) == 0) {
        return sg_api_fail(api, SG_NOT_FOUND, "%V is not blocked.", &api->name);
    }

    return sg_api_reply(api, NGX_HTTP_NO_CONTENT, NULL);
}


ngx_int_t
sg_admin_pause_end(sg_api_t *api)
{
    sg_host_t *host = ngx_palloc(api->r->pool, sizeof(sg_host_t));

    if (host == NULL) {
        return NGX_ERROR;
    }

    if (sg_url_host(api->name, false, host) == SG_URL_MALFORMED
        || host->len == 0) {
        (void) sg_reader_fail(&api->loader.reader, "host",
                              "must be a host name or an address");
        return sg_api_invalid(api);
    }

    api->name = sg_host_text(host);

    return sg_pauses_clear(sg_api_store_call(api), api->workspace, host);
}


ngx_int_t
sg_admin_pause_ended(sg_api_t *api)
{
    if (sg_api_result_count(api) == 0) {
        return sg_api_fail(api, SG_NOT_FOUND, "That host is not paused.");
    }

    return sg_api_reply(api, NGX_HTTP_NO_CONTENT, NULL);
}
