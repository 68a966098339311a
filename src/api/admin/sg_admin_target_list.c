#include "api/admin/sg_admin_target_list.h"

#include "api/sg_api_query.h"
#include "core/base/sg_calendar.h"
#include "core/inspect/sg_override.h"
#include "core/limits/sg_ranked.h"
#include "store/shared/sg_shared_state.h"
#include "store/targets/sg_overrides.h"
#include "store/targets/sg_target_tallies.h"


#define SG_WORKSPACES_SHOWN 5
#define SG_WORKSPACES_READ  64


static sg_target_t
sg_target_named(sg_str_t name, sg_host_t *host)
{
    host->len = ngx_min(name.len, SG_HOST_MAX);
    *sg_put((uint8_t *) host->text, sg_str(name.data, host->len)) = '\0';

    return sg_target_of(sg_overrides_rules(), host);
}


ngx_int_t
sg_admin_target_choose(sg_api_t *api)
{
    sg_host_t host;
    sg_str_t  domain = sg_target_named(api->name, &host).domain;

    api->targets_since = sg_target_tallies_since();
    api->targets = json_pack("[s%]", sg_packed(domain));

    return api->targets ? NGX_OK : NGX_ERROR;
}


ngx_int_t
sg_admin_targets_rank(sg_api_t *api)
{
    bool     only_set;
    uint64_t offset;

    if (!sg_api_cursor_number(api, &offset)
        || !sg_api_query_flag(api, "set", &only_set))
    {
        return sg_api_invalid(api);
    }

    api->next_offset = (int64_t) offset;
    api->targets_since = sg_target_tallies_since();

    /* Without a ranking there are only the overrides, in a steady order. */

    if (only_set) {
        return sg_store_call_finish(sg_api_store_call(api), json_array());
    }

    return sg_target_tallies_rank(sg_api_store_call(api), api->targets_since);
}


ngx_int_t
sg_admin_targets_ranked(sg_api_t *api)
{
    size_t                   i, n, scraped = sg_api_result_count(api) / 2;
    sg_ranked_t             *all;
    const sg_target_table_t *overrides = &sg_overrides_rules()->overrides;

    all = ngx_palloc(api->r->pool, (scraped + overrides->n + 1) * sizeof(*all));
    api->targets = json_array();

    if (all == NULL || api->targets == NULL) {
        return NGX_ERROR;
    }

    for (n = 0; n < scraped; n++) {
        all[n] = (sg_ranked_t){ sg_api_text(api, 2 * n),
                                sg_api_number(api, 2 * n + 1) };
    }

    qsort(all, n, sizeof(*all), sg_ranked_by_name);

    for (i = 0; i < overrides->n; i++) {
        all[n] = (sg_ranked_t){ overrides->rule[i].domain, 0 };
        n += bsearch(&all[n], all, scraped, sizeof(*all), sg_ranked_by_name)
             == NULL;
    }

    qsort(all, n, sizeof(*all), sg_ranked_by_count);

    for (i = api->next_offset;
         i < n && json_array_size(api->targets) < api->limit; i++)
    {
        if (json_array_append_new(api->targets,
                                  json_pack("s%", sg_packed(all[i].name)))
            != 0)
        {
            return NGX_ERROR;
        }
    }

    api->next_offset = i < n ? (int64_t) i : 0;

    return NGX_OK;
}


/* Where the targets end that the store is asked about next. */
static size_t
sg_targets_end(sg_api_t *api)
{
    return ngx_min(json_array_size(api->targets),
                   api->targets_shown + SG_TARGETS_MAX);
}


/* A new reference to a list of their domains. */
static json_t *
sg_targets_next(sg_api_t *api)
{
    size_t  i;
    json_t *domains = json_array();

    for (i = api->targets_shown; i < sg_targets_end(api); i++) {
        (void) json_array_append(domains, json_array_get(api->targets, i));
    }

    return domains;
}


static ngx_int_t
sg_targets_answer(sg_api_t *api)
{
    json_t *next = NULL;

    if (api->name.len) {
        return sg_api_reply(api, NGX_HTTP_OK,
                            json_incref(json_array_get(api->targets, 0)));
    }

    if (api->next_offset) {
        next = sg_api_cursor_json(api->next_offset);
    }

    return sg_api_page(api, "targets", json_incref(api->targets), next);
}


ngx_int_t
sg_admin_targets_read_tallies(sg_api_t *api)
{
    json_t   *domains;
    ngx_int_t rc;

    if (api->targets_shown == json_array_size(api->targets)) {
        return sg_targets_answer(api);
    }

    domains = sg_targets_next(api);
    rc = sg_target_tallies_read(sg_api_store_call(api), api->targets_since,
                                domains);
    json_decref(domains);

    return rc;
}


/* Takes a word from the text of a tally; 0 if it is no number. */
static json_int_t
sg_take_count(sg_str_t *tally)
{
    uint64_t count = 0;
    sg_str_t word = sg_str_cut(tally, ' ');

    (void) sg_str_take_number(&word, INT64_MAX, &count);

    return (json_int_t) count;
}


static json_t *
sg_workspaces_json(sg_str_t text)
{
    size_t      i, n;
    json_t     *list = json_array();
    sg_ranked_t all[SG_WORKSPACES_READ];

    for (n = 0; text.len && n < SG_WORKSPACES_READ; n++) {
        all[n].name = sg_str_cut(&text, ' ');
        all[n].count = sg_take_count(&text);
    }

    qsort(all, n, sizeof(*all), sg_ranked_by_count);

    for (i = 0; i < n && i < SG_WORKSPACES_SHOWN; i++) {
        (void) json_array_append_new(
            list, json_pack("{ss% sI}", "id", sg_packed(all[i].name),
                            "requests", (json_int_t) all[i].count));
    }

    return list;
}


static json_t *
sg_limit_json(const sg_target_limit_t *limit)
{
    char rate[SG_RATE_TEXT_SIZE];

    /* clang-format off */
    return json_pack("{so? ss? sI sb sb}",
        "concurrency",
            limit->concurrency ? json_integer(limit->concurrency) : NULL,
        "rate", limit->rate.count ? sg_rate_text(limit->rate, rate) : NULL,
        "wait_ms", (json_int_t) limit->wait,
        "backoff", limit->backoff,
        "deny", limit->deny);
    /* clang-format on */
}


static json_t *
sg_target_json(sg_api_t *api, sg_str_t domain, sg_str_t tally)
{
    char                    since[SG_TIME_TEXT_SIZE];
    sg_host_t               host;
    json_int_t              requests = sg_take_count(&tally);
    json_int_t              blocked = sg_take_count(&tally);
    json_int_t              failed = sg_take_count(&tally);
    sg_target_t             target = sg_target_named(domain, &host);
    const sg_target_rule_t *override;

    override = sg_target_table_find(&sg_overrides_rules()->overrides, domain);

    /* clang-format off */
    return json_pack("{ss% ss sI sI sI si si sn so so so?}",
        "domain", sg_packed(domain),
        "since", sg_time_text(api->targets_since, since),
        "requests", requests,
        "blocked", blocked,
        "failed", failed,
        "in_flight", 0,
        "waiting", 0,
        "backoff_until",
        "workspaces", sg_workspaces_json(tally),
        "limit", sg_limit_json(&target.limit),
        "set", override ? sg_override_json(override) : NULL);
    /* clang-format on */
}


ngx_int_t
sg_admin_targets_read_state(sg_api_t *api)
{
    size_t  i;
    json_t *target, *domain, *domains = sg_targets_next(api);

    json_array_foreach(domains, i, domain)
    {
        target = sg_target_json(api, sg_json_text(domain), sg_api_text(api, i));

        if (json_array_set_new(api->targets, api->targets_shown + i, target)
            != 0) {
            json_decref(domains);
            return NGX_ERROR;
        }
    }

    return sg_shared_read(sg_api_store_call(api), domains);
}


ngx_int_t
sg_admin_targets_show(sg_api_t *api)
{
    char       text[SG_TIME_TEXT_SIZE];
    size_t     i, end = sg_targets_end(api);
    json_t    *state;
    json_int_t until;

    for (i = 0; api->targets_shown < end; i += 3) {
        until = sg_api_number(api, i + 2);

        /* clang-format off */
        state = json_pack("{sI sI ss?}",
            "in_flight", sg_api_number(api, i),
            "waiting", sg_api_number(api, i + 1),
            "backoff_until",
                until ? sg_time_text((until + 999) / 1000, text) : NULL);
        /* clang-format on */

        if (json_object_update_new(
                json_array_get(api->targets, api->targets_shown++), state)
            != 0)
        {
            return NGX_ERROR;
        }
    }

    return sg_api_go_to(api, sg_admin_targets_read_tallies);
}
