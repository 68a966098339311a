#include "api/admin/sg_admin_plan.h"

#include "api/admin/sg_price_list.h"
#include "api/sg_api_json.h"
#include "api/sg_api_query.h"
#include "api/sg_reply.h"
#include "core/accounts/sg_key_rights.h"
#include "core/base/sg_query.h"
#include "gate/request/sg_request.h"


static json_t *
sg_texts_json(const sg_str_t *texts, size_t n)
{
    size_t  i;
    json_t *list = json_array();

    for (i = 0; i < n; i++) {
        (void) json_array_append_new(list,
                                     json_pack("s%", sg_packed(texts[i])));
    }

    return list;
}


static json_t *
sg_domains_json(const sg_domains_t *domains)
{
    return domains->n ? sg_texts_json(domains->name, domains->n) : NULL;
}


/* NULL for a dashboard user, who has no key. */
static json_t *
sg_plan_key_json(sg_api_t *api)
{
    const sg_key_t    *key = sg_request_find(api->r)->key;
    const sg_scopes_t *scopes = key->scopes;
    sg_domain_lists_t  domains = { 0 };

    if (key->is_user) {
        return NULL;
    }

    if (key->domains) {
        domains = *key->domains;
    }

    /* clang-format off */
    return json_pack("{ss% sb sb so? so? so so? so?}",
        "id", sg_packed(key->id),
        "manage", key->manage,
        "restricted", sg_key_is_restricted(key),
        "scopes", scopes ? sg_texts_json(scopes->name, scopes->n) : NULL,
        "expires", sg_api_date_json(key->expires),
        "rate", sg_api_rates_json(key->rates),
        "allow_domains", sg_domains_json(&domains.allow),
        "deny_domains", sg_domains_json(&domains.deny));
    /* clang-format on */
}


ngx_int_t
sg_admin_plan_show(sg_api_t *api)
{
    bool                  customer, editable;
    json_t               *plan;
    u_char               *buf;
    sg_str_t              path;
    const sg_workspace_t *ws = api->workspace;

    if (!sg_api_query_read(api, "route", 0)) {
        return sg_api_invalid(api);
    }

    /* The history gives a route escaped, and nginx matches it decoded. */

    path = sg_api_option(api, "route");

    buf = ngx_pnalloc(api->r->pool, path.len + 1);
    if (buf == NULL) {
        return NGX_ERROR;
    }

    path = sg_query_unescape(path, buf);

    customer = sg_route_conf(api->r)->service->kind == SG_SERVICE_ACCOUNT;
    editable = api->conf->registry
               && !sg_accounts_workspace(api->conf->accounts, ws->id);

    /* clang-format off */
    plan = json_pack("{ss% ss% so so? sb sb so}",
        "workspace", sg_packed(ws->id),
        "plan", sg_packed(ws->plan),
        "limits", sg_api_limits_json(&ws->limits),
        "key", customer ? sg_plan_key_json(api) : NULL,
        "editable", editable,
        "history", api->conf->history.days != 0,
        "routes", sg_price_list(api->r, customer ? sg_request_server(api->r)
                                                 : NULL, path));
    /* clang-format on */

    return sg_api_reply(api, NGX_HTTP_OK, plan);
}
