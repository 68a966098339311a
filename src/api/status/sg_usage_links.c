#include "api/status/sg_usage_links.h"

#include "api/sg_api_json.h"
#include "conf/sg_catalog.h"
#include "gate/request/sg_request.h"


static json_t *
sg_links_of(ngx_http_request_t *r, sg_service_e kind)
{
    json_t                   *links = json_array();
    ngx_uint_t                i;
    const sg_key_t           *key = sg_request_find(r)->key;
    const ngx_array_t        *services = &sg_gate_conf(r)->catalog->services;
    const sg_catalog_entry_t *all = services->elts;

    for (i = 0; i < services->nelts; i++) {
        if (all[i].server == sg_request_server(r)
            && all[i].route->service->kind == kind
            && sg_key_has_scope(key, sg_view(all[i].route->scope)))
        {
            (void) json_array_append_new(
                links,
                sg_api_path_json(r->pool, *(sg_str_t *) all[i].paths.elts));
        }
    }

    return links;
}


ngx_int_t
sg_usage_links(sg_api_t *api)
{
    json_t *links, *accounts = sg_links_of(api->r, SG_SERVICE_ACCOUNT);

    links = json_pack("{sO? so}", "account", json_array_get(accounts, 0),
                      "jobs", sg_links_of(api->r, SG_SERVICE_JOBS));
    json_decref(accounts);

    return json_object_set_new(api->answer, "links", links) == 0 ? NGX_OK
                                                                 : NGX_ERROR;
}
