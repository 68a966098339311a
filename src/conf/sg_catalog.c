#include "conf/sg_catalog.h"

#include "core/base/sg_query.h"
#include "core/base/sg_regex_paths.h"


#define SG_MAX_PATHS 32 /* of one location */

typedef struct {
    sg_catalog_entry_t *entry;
    bool                failed;
} sg_path_list_t;


static ngx_int_t
sg_entry_add_path(sg_catalog_entry_t *entry, sg_str_t path)
{
    u_char   *copy = ngx_pnalloc(entry->paths.pool, path.len);
    sg_str_t *item = ngx_array_push(&entry->paths);

    if (copy == NULL || item == NULL) {
        return NGX_ERROR;
    }

    *item = sg_str(copy, sg_put(copy, path) - copy);

    return NGX_OK;
}


/* A path that only adds a slash to another counts as the same. */
static bool
sg_entry_has_path(const sg_catalog_entry_t *entry, sg_str_t path)
{
    sg_str_t   rest, *paths = entry->paths.elts;
    ngx_uint_t i;

    for (i = 0; i < entry->paths.nelts; i++) {
        rest = path;

        if (sg_str_skip(&rest, paths[i])
            && (rest.len == 0 || sg_str_eq(rest, sg_literal("/"))))
        {
            return true;
        }
    }

    return false;
}


static void
sg_entry_try_path(sg_str_t path, void *data)
{
    sg_path_list_t     *list = data;
    sg_catalog_entry_t *entry = list->entry;

    if (!list->failed && entry->paths.nelts < SG_MAX_PATHS
        && !sg_entry_has_path(entry, path)
        && sg_location_find(entry->server, path) == entry->location)
    {
        list->failed = sg_entry_add_path(entry, path) != NGX_OK;
    }
}


static sg_catalog_entry_t *
sg_entry_push(ngx_array_t *entries, const sg_catalog_entry_t *found)
{
    sg_catalog_entry_t *entry = ngx_array_push(entries);

    if (entry == NULL) {
        return NULL;
    }

    *entry = *found;

    if (ngx_array_init(&entry->paths, entries->pool, 1, sizeof(sg_str_t))
        != NGX_OK) {
        return NULL;
    }

    return entry;
}


static ngx_int_t
sg_catalog_add_scrape(sg_catalog_t *catalog, const sg_catalog_entry_t *found)
{
    sg_str_t       name = sg_view(found->location->name);
    sg_path_list_t list = { .entry = sg_entry_push(&catalog->scrapes, found) };

    if (list.entry == NULL) {
        return NGX_ERROR;
    }

    if (!sg_location_is_regex(found->location)) {
        return sg_entry_add_path(list.entry, name);
    }

    sg_regex_paths(name, sg_entry_try_path, &list);

    return list.failed ? NGX_ERROR : NGX_OK;
}


/*
 * A service is left out if another location, such as a regular expression, takes
 * its requests.  Those could be scrapes, and be charged.
 */
static ngx_int_t
sg_catalog_add_service(sg_catalog_t *catalog, const sg_catalog_entry_t *found)
{
    u_char             *text, *end;
    sg_str_t            prefix = sg_view(found->location->name), sample;
    sg_catalog_entry_t *entry;

    sample = sg_cstr(found->route->service->jobs ? "snapshots" : "plan");

    text = ngx_pnalloc(catalog->services.pool, prefix.len + 1 + sample.len);
    if (text == NULL) {
        return NGX_ERROR;
    }

    end = sg_put(text, prefix);

    if (end == text || end[-1] != '/') {
        *end++ = '/';
    }

    if (sg_location_find(found->server,
                         sg_str(text, sg_put(end, sample) - text))
        != found->location)
    {
        return NGX_OK;
    }

    entry = sg_entry_push(&catalog->services, found);

    return entry ? sg_entry_add_path(entry, sg_str(text, end - text))
                 : NGX_ERROR;
}


static ngx_int_t
sg_catalog_add(ngx_conf_t *cf, sg_catalog_t *catalog,
               const sg_catalog_entry_t *found)
{
    ngx_str_t             *scope;
    const sg_route_conf_t *route = found->route;

    if (route->scope.len && (route->job_start || sg_route_names_job(route))) {
        scope = ngx_array_push(&catalog->job_scopes);
        if (scope == NULL) {
            return NGX_ERROR;
        }

        *scope = route->scope;
    }

    if (!sg_location_takes_requests(cf, found->location)) {
        return NGX_OK;
    }

    if (route->mode == SG_MODE_ON && route->dry_run == SG_DRY_RUN_OFF) {
        return sg_catalog_add_scrape(catalog, found);
    }

    if (route->service
        && (route->service->jobs || route->service->kind == SG_SERVICE_ACCOUNT))
    {
        return sg_catalog_add_service(catalog, found);
    }

    return NGX_OK;
}


static ngx_int_t
sg_catalog_add_server(ngx_conf_t *cf, sg_catalog_t *catalog,
                      const sg_server_block_t *server)
{
    ngx_uint_t         i;
    ngx_array_t        list;
    sg_catalog_entry_t found = { .server = server };

    if (ngx_array_init(&list, cf->temp_pool, 8, sizeof(sg_location_t *))
            != NGX_OK
        || sg_locations_list(server, &list) != NGX_OK)
    {
        return NGX_ERROR;
    }

    for (i = 0; i < list.nelts; i++) {
        found.location = ((sg_location_t **) list.elts)[i];
        found.route = ngx_http_get_module_loc_conf(found.location,
                                                   ngx_http_scrapegate_module);

        if (sg_catalog_add(cf, catalog, &found) != NGX_OK) {
            return NGX_ERROR;
        }
    }

    return NGX_OK;
}


/* The scrape route that a decoded path leads to in that server, or NULL. */
static const sg_catalog_entry_t *
sg_catalog_find(const sg_catalog_t *catalog, const sg_server_block_t *server,
                sg_str_t path)
{
    ngx_uint_t          i;
    sg_location_t      *location = sg_location_find(server, path);
    sg_catalog_entry_t *scrapes = catalog->scrapes.elts;

    for (i = 0; i < catalog->scrapes.nelts; i++) {
        if (scrapes[i].location == location) {
            return &scrapes[i];
        }
    }

    return NULL;
}


/*
 * A URL whose port leads to no scrape route here is taken to be a balancer's,
 * in front of the server that has the dataset.
 */
static ngx_int_t
sg_catalog_add_dataset(ngx_conf_t *cf, sg_catalog_t *catalog,
                       const sg_catalog_entry_t *jobs,
                       const sg_dataset_t       *dataset)
{
    bool                      tls;
    u_char                   *path;
    sg_str_t                  host, decoded, rest = sg_view(dataset->scrape);
    ngx_url_t                 url = { .no_resolve = 1 };
    sg_server_block_t        *server = NULL;
    sg_catalog_dataset_t     *item;
    const sg_catalog_entry_t *scrape = NULL;

    rest = sg_str_cut(&rest, '?');
    tls = sg_str_among(sg_str_cut(&rest, ':'), "https");
    (void) sg_str_skip(&rest, sg_literal("//"));
    host = sg_str_cut(&rest, '/');

    path = ngx_pnalloc(cf->temp_pool, rest.len + 1);
    if (path == NULL) {
        return NGX_ERROR;
    }

    path[0] = '/';
    decoded = sg_str(path, 1 + sg_query_unescape(rest, path + 1).len);

    url.url = (ngx_str_t){ host.len, (u_char *) host.data };
    url.default_port = tls ? 443 : 80;

    if (ngx_parse_url(cf->temp_pool, &url) == NGX_OK) {
        server = sg_server_block_find(cf, &url);
    }

    if (server) {
        scrape = sg_catalog_find(catalog, server, decoded);
    }

    if (scrape == NULL) {
        scrape = sg_catalog_find(catalog, jobs->server, decoded);
    }

    item = ngx_array_push(&catalog->datasets);
    if (item == NULL) {
        return NGX_ERROR;
    }

    *item = (sg_catalog_dataset_t){ dataset->name, jobs, scrape };

    return NGX_OK;
}


/* Datasets point to entries, so the arrays of those must no longer grow. */
static ngx_int_t
sg_catalog_add_datasets(ngx_conf_t *cf, sg_catalog_t *catalog)
{
    ngx_uint_t          i, n;
    ngx_array_t        *datasets;
    sg_catalog_entry_t *services = catalog->services.elts;

    for (i = 0; i < catalog->services.nelts; i++) {
        datasets = services[i].route->datasets;

        for (n = 0; datasets && n < datasets->nelts; n++) {
            if (sg_catalog_add_dataset(cf, catalog, &services[i],
                                       (sg_dataset_t *) datasets->elts + n)
                != NGX_OK)
            {
                return NGX_ERROR;
            }
        }
    }

    return NGX_OK;
}


ngx_int_t
sg_catalog_create(ngx_conf_t *cf, sg_gate_conf_t *gate)
{
    size_t                     entry = sizeof(sg_catalog_entry_t);
    ngx_uint_t                 i;
    sg_catalog_t              *catalog;
    sg_server_block_t        **servers;
    ngx_http_core_main_conf_t *core;

    catalog = gate->catalog = ngx_palloc(cf->pool, sizeof(sg_catalog_t));

    if (catalog == NULL
        || ngx_array_init(&catalog->scrapes, cf->pool, 8, entry) != NGX_OK
        || ngx_array_init(&catalog->services, cf->pool, 2, entry) != NGX_OK
        || ngx_array_init(&catalog->datasets, cf->pool, 1,
                          sizeof(sg_catalog_dataset_t))
               != NGX_OK
        || ngx_array_init(&catalog->job_scopes, cf->pool, 1, sizeof(ngx_str_t))
               != NGX_OK)
    {
        return NGX_ERROR;
    }

    core = ngx_http_conf_get_module_main_conf(cf, ngx_http_core_module);
    servers = core->servers.elts;

    for (i = 0; i < core->servers.nelts; i++) {
        if (sg_catalog_add_server(cf, catalog, servers[i]) != NGX_OK) {
            return NGX_ERROR;
        }
    }

    return sg_catalog_add_datasets(cf, catalog);
}
