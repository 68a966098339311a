#include "api/admin/sg_price_list.h"

#include "api/sg_api_json.h"
#include "core/limits/sg_outcomes.h"


static void
sg_statuses_add_class(json_t *list, const u_char *charge_on, unsigned first)
{
    unsigned status, n = 0;

    for (status = first; status < first + 100; status++) {
        n += sg_status_is_charged(charge_on, status);
    }

    if (n == 100) {
        (void) json_array_append_new(list, json_sprintf("%uxx", first / 100));
        return;
    }

    for (status = first; status < first + 100; status++) {

        /* A 101 that is not named is charged as a 200. */

        if (sg_status_is_charged(charge_on, status)
            && (status != 101 || (charge_on && charge_on[status])))
        {
            (void) json_array_append_new(list, json_sprintf("%u", status));
        }
    }
}


/* Whether each target's own outcome decides the charge. */
static bool
sg_price_is_by_outcome(const sg_route_conf_t *route)
{
    const sg_outcome_conf_t *outcome = route->outcome;

    if (outcome == NULL) {
        return false;
    }

    return outcome->reads_body
           || (route->job_start == NULL
               && (outcome->status_is_backends || outcome->status_header.len));
}


/* A job is charged if it has started, unless its results have statuses. */
static json_t *
sg_price_statuses(const sg_route_conf_t *route)
{
    json_t  *list;
    unsigned first;

    if (route->job_start && !sg_price_is_by_outcome(route)) {
        return json_pack("[s]", "2xx");
    }

    list = json_array();

    for (first = 100; first < SG_STATUSES; first += 100) {
        sg_statuses_add_class(list, route->charge_on, first);
    }

    return list;
}


/* A list ends in "[]" here, whether or not "per=" has that. */
static json_t *
sg_price_factors(const sg_route_conf_t *route)
{
    bool              mark;
    size_t            i;
    json_t           *list = json_array();
    const sg_field_t *field;
    const sg_rules_t *rules = &route->rules;

    for (i = 0; i < rules->nper; i++) {
        field = &route->cost->per[i];
        mark = rules->rule[rules->per[i]].kind == SG_RULE_COUNT
               && !sg_field_list_at(field, field->n);

        (void) json_array_append_new(
            list, json_pack("s%+", sg_packed(field->text), mark ? "[]" : ""));
    }

    return list;
}


static bool
sg_price_renders(const sg_route_conf_t *route)
{
    return route->rendered.amount && route->cost->rendered != NGX_CONF_UNSET;
}


/* The prices of a plain and of a rendered request. */
static json_t *
sg_price_amounts(const sg_route_conf_t *route)
{
    json_t               *fields;
    ngx_uint_t            i;
    const ngx_array_t    *rules = route->rendered.rules;
    const sg_cost_conf_t *cost = route->cost;
    bool                  renders = sg_price_renders(route);

    /* Without "if=", every request is rendered. */

    if (renders && rules == NULL) {
        return json_pack("{sI sn s[]}", "cost", (json_int_t) cost->rendered,
                         "rendered", "rendered_if");
    }

    fields = json_array();

    for (i = 0; renders && i < rules->nelts; i++) {
        (void) json_array_append_new(
            fields,
            json_pack("s%",
                      sg_packed(((sg_rule_t *) rules->elts)[i].field.text)));
    }

    /* clang-format off */
    return json_pack("{so? so? so}",
        "cost", cost->variable ? NULL : json_integer(cost->credits),
        "rendered", renders ? json_integer(cost->rendered) : NULL,
        "rendered_if", fields);
    /* clang-format on */
}


static json_t *
sg_price_period(uint64_t ms)
{
    return ms % 1000 ? json_real((double) ms / 1000)
                     : json_integer((json_int_t) ms / 1000);
}


/* An answer from the cache costs no more than its scrape would have. */
static json_int_t
sg_price_cached(const sg_route_conf_t *route)
{
    const sg_cost_conf_t *cost = route->cost;
    int64_t highest = cost->variable ? cost->cached : cost->credits;

    if (sg_price_renders(route)) {
        highest = route->rendered.rules ? ngx_max(highest, cost->rendered)
                                        : cost->rendered;
    }

    return ngx_min(cost->cached, highest);
}


/* "cached=", "header=" and "every=" do not apply to a backend's job. */
static json_t *
sg_price_conditions(const sg_route_conf_t *route)
{
    const sg_cost_conf_t      *cost = route->cost;
    const sg_job_start_conf_t *job = route->job_start;
    bool cached = !job && route->has_cache && cost->cached != NGX_CONF_UNSET;

    /* clang-format off */
    return json_pack("{so? so sb so? so sb sb so?}",
        "cached", cached ? json_integer(sg_price_cached(route)) : NULL,
        "per", sg_price_factors(route),
        "stated_by_backend", job ? job->cost.len != 0 : cost->header != NULL,
        "every_seconds", cost->every && !job ? sg_price_period(cost->every)
                                             : NULL,
        "charge_on", sg_price_statuses(route),
        "by_outcome", sg_price_is_by_outcome(route),
        "job", job != NULL,
        "scope", route->scope.len ? json_pack("s%", sg_packed(route->scope))
                                  : NULL);
    /* clang-format on */
}


static const char *
sg_location_match(const sg_location_t *location)
{
    if (sg_location_is_regex(location)) {
        return "regex";
    }

    return location->exact_match ? "exact" : "prefix";
}


/* A name from the configuration, which is escaped only if it is not UTF-8. */
static json_t *
sg_name_json(ngx_pool_t *pool, ngx_str_t name)
{
    json_t *text = json_pack("s%", sg_packed(name));

    return text ? text : sg_api_path_json(pool, sg_view(name));
}


static json_t *
sg_price_names(ngx_pool_t *pool, const sg_catalog_entry_t *entry)
{
    json_t    *route, *pattern = NULL, *paths = json_array();
    ngx_uint_t i;

    for (i = 0; i < entry->paths.nelts; i++) {
        (void) json_array_append_new(
            paths, sg_api_path_json(pool, ((sg_str_t *) entry->paths.elts)[i]));
    }

    if (sg_location_is_regex(entry->location)) {
        pattern = sg_name_json(pool, entry->location->name);
    }

    route = entry->paths.nelts ? json_array_get(paths, 0) : pattern;

    return json_pack("{sO ss so so?}", "route", route, "match",
                     sg_location_match(entry->location), "paths", paths,
                     "pattern", pattern);
}


static bool
sg_names_have(const json_t *names, const json_t *name)
{
    size_t i;

    for (i = 0; i < json_array_size(names); i++) {
        if (json_equal(json_array_get(names, i), name)) {
            return true;
        }
    }

    return false;
}


/*
 * The datasets of that server, or with NULL of any, that use the route.  Two
 * locations may offer one name.
 */
static json_t *
sg_price_datasets(const sg_catalog_t *catalog, const sg_catalog_entry_t *entry,
                  const sg_server_block_t *server)
{
    json_t               *name, *names = json_array();
    ngx_uint_t            i;
    sg_catalog_dataset_t *all = catalog->datasets.elts;

    for (i = 0; i < catalog->datasets.nelts; i++) {
        if (all[i].scrape == entry
            && (server == NULL || all[i].jobs->server == server)) {
            name = json_pack("s%", sg_packed(all[i].name));

            if (!sg_names_have(names, name)) {
                (void) json_array_append(names, name);
            }

            json_decref(name);
        }
    }

    return names;
}


/* Adds nothing if the route is of no use at that server. */
static ngx_int_t
sg_price_list_add(ngx_http_request_t *r, json_t *list,
                  const sg_catalog_entry_t *entry,
                  const sg_server_block_t  *server)
{
    int     failed;
    bool    direct = server == NULL || server == entry->server;
    json_t *shown, *datasets, *name = NULL;

    datasets = sg_price_datasets(sg_gate_conf(r)->catalog, entry, server);

    if (!direct && json_array_size(datasets) == 0) {
        json_decref(datasets);
        return NGX_OK;
    }

    if (server == NULL) {
        name = sg_name_json(r->pool, entry->server->server_name);
    }

    shown = sg_price_names(r->pool, entry);

    failed = json_object_update_new(shown, sg_price_amounts(entry->route));
    failed |= json_object_update_new(shown, sg_price_conditions(entry->route));
    failed |= json_object_update_new(shown, json_pack("{so sb so*}", "datasets",
                                                      datasets, "direct",
                                                      direct, "server", name));
    failed |= json_array_append_new(list, shown);

    return failed ? NGX_ERROR : NGX_OK;
}


json_t *
sg_price_list(ngx_http_request_t *r, const sg_server_block_t *server,
              sg_str_t path)
{
    json_t                   *list = json_array(), *elsewhere = json_array();
    ngx_int_t                 rc = NGX_OK;
    ngx_uint_t                i;
    const ngx_array_t        *scrapes = &sg_gate_conf(r)->catalog->scrapes;
    const sg_location_t      *found = NULL;
    const sg_catalog_entry_t *all = scrapes->elts;

    for (i = 0; rc == NGX_OK && i < scrapes->nelts; i++) {

        /* The routes of one server follow each other. */

        if (path.len && (i == 0 || all[i].server != all[i - 1].server)) {
            found = sg_location_find(all[i].server, path);
        }

        if (path.len == 0 || all[i].location == found) {
            rc = sg_price_list_add(
                r, server && all[i].server != server ? elsewhere : list,
                &all[i], server);
        }
    }

    if (rc != NGX_OK || json_array_extend(list, elsewhere) != 0) {
        json_decref(list);
        list = NULL;
    }

    json_decref(elsewhere);

    return list;
}
