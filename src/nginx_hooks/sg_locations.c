#include "nginx_hooks/sg_locations.h"

#include "nginx_hooks/sg_modules.h"


#define sg_server_level(server)                                                \
    ((sg_location_t *) (server)->ctx->loc_conf[ngx_http_core_module.ctx_index])

#if (NGX_PCRE)
#define sg_regex_locations(outer) ((outer)->regex_locations)
#define sg_regex_matches(location, path)                                       \
    (ngx_regex_exec((location)->regex->regex, path, NULL, 0) >= 0)
#else
#define sg_regex_locations(outer)        ((sg_location_t **) NULL)
#define sg_regex_matches(location, path) ((void) (path), false)
#endif


static ngx_int_t sg_list_nested(const sg_location_t *outer, ngx_array_t *list);


/* The recursion is as deep as nginx's own trees of locations. */
/* NOLINTBEGIN(misc-no-recursion) */

static ngx_int_t
sg_list_location(sg_location_t *location, ngx_array_t *list)
{
    sg_location_t **item;

    if (location == NULL) {
        return NGX_OK;
    }

    item = ngx_array_push(list);
    if (item == NULL) {
        return NGX_ERROR;
    }

    *item = location;

    return sg_list_nested(location, list);
}


static ngx_int_t
sg_list_tree(const ngx_http_location_tree_node_t *node, ngx_array_t *list)
{
    for (; node; node = node->right) {
        if (sg_list_tree(node->left, list) != NGX_OK
            || sg_list_location(node->exact, list) != NGX_OK
            || sg_list_location(node->inclusive, list) != NGX_OK
            || sg_list_tree(node->tree, list) != NGX_OK)
        {
            return NGX_ERROR;
        }
    }

    return NGX_OK;
}


static ngx_int_t
sg_list_nested(const sg_location_t *outer, ngx_array_t *list)
{
    ngx_int_t       rc = sg_list_tree(outer->static_locations, list);
    sg_location_t **regex = sg_regex_locations(outer);

    for (; rc == NGX_OK && regex && *regex; regex++) {
        rc = sg_list_location(*regex, list);
    }

    return rc;
}


ngx_int_t
sg_locations_list(const sg_server_block_t *server, ngx_array_t *list)
{
    return sg_list_nested(sg_server_level(server), list);
}


/* The exact location, or else the one with the longest prefix; or NULL. */
static sg_location_t *
sg_find_in_tree(const ngx_http_location_tree_node_t *node, sg_str_t path)
{
    sg_str_t       rest = path;
    sg_location_t *found;

    if (node == NULL) {
        return NULL;
    }

    if (node->exact && sg_str_eq(path, sg_view(node->exact->name))) {
        return node->exact;
    }

    if (node->inclusive && sg_str_skip(&rest, sg_view(node->inclusive->name))) {
        found = sg_find_in_tree(node->tree, path);
        return found ? found : node->inclusive;
    }

    found = sg_find_in_tree(node->left, path);

    return found ? found : sg_find_in_tree(node->right, path);
}


/*
 * Moves *location to the one inside it that has the path, as
 * ngx_http_core_find_location() does.  Returns true if the choice is final, so
 * that no regular expression of an outer level is tried.
 */
static bool
sg_find_nested(sg_location_t **location, sg_str_t path)
{
    ngx_str_t       subject = { path.len, (u_char *) path.data };
    sg_location_t **regex = sg_regex_locations(*location);
    sg_location_t *found = sg_find_in_tree((*location)->static_locations, path);

    if (found) {
        *location = found;

        if (found->exact_match || sg_find_nested(location, path)) {
            return true;
        }

        if (found->noregex) {
            return false;
        }
    }

    for (; regex && *regex; regex++) {
        if (sg_regex_matches(*regex, &subject)) {
            *location = *regex;
            (void) sg_find_nested(location, path);
            return true;
        }
    }

    return false;
}

/* NOLINTEND(misc-no-recursion) */


sg_location_t *
sg_location_find(const sg_server_block_t *server, sg_str_t path)
{
    sg_location_t *location = sg_server_level(server);

    (void) sg_find_nested(&location, path);

    return location;
}


/* The first instruction of the location's rewrite directives, or NULL. */
static ngx_http_script_code_pt
sg_first_rewrite_code(ngx_conf_t *cf, const sg_location_t *location)
{
    ngx_array_t  *codes;
    ngx_module_t *rewrite = sg_module_find(cf, "ngx_http_rewrite_module");

    if (rewrite == NULL) {
        return NULL;
    }

    codes = *(ngx_array_t **) location->loc_conf[rewrite->ctx_index];

    return codes ? *(ngx_http_script_code_pt *) codes->elts : NULL;
}


bool
sg_location_takes_requests(ngx_conf_t *cf, const sg_location_t *location)
{
    bool passes_on = location->static_locations || sg_regex_locations(location);
    ngx_http_script_code_pt first = sg_first_rewrite_code(cf, location);

#if (NGX_PCRE)
    passes_on |= first == ngx_http_script_regex_start_code;
#endif

    return !location->internal && first != ngx_http_script_return_code
           && (location->handler || !passes_on);
}


/* Names with a wildcard or a regular expression are not looked at. */
static sg_server_block_t *
sg_server_block_named(const ngx_http_conf_addr_t *address, ngx_str_t host)
{
    ngx_uint_t              i, n;
    sg_server_block_t     **servers = address->servers.elts;
    ngx_http_server_name_t *names;

    for (i = 0; i < address->servers.nelts; i++) {
        names = servers[i]->server_names.elts;

        for (n = 0; n < servers[i]->server_names.nelts; n++) {
            if (sg_str_eq_nocase(sg_view(names[n].name), sg_view(host))) {
                return servers[i];
            }
        }
    }

    return address->default_server;
}


sg_server_block_t *
sg_server_block_find(ngx_conf_t *cf, const ngx_url_t *url)
{
    ngx_uint_t                 i, n;
    ngx_http_conf_addr_t      *addresses, *found = NULL;
    ngx_http_conf_port_t      *ports;
    ngx_http_core_main_conf_t *core;

    core = ngx_http_conf_get_module_main_conf(cf, ngx_http_core_module);

    for (i = 0; core->ports && i < core->ports->nelts; i++) {
        ports = core->ports->elts;
        addresses = ports[i].addrs.elts;

        if (ports[i].port != url->port) {
            continue;
        }

        for (n = 0; n < ports[i].addrs.nelts; n++) {
            if (found == NULL
                || sg_str_eq(sg_view(addresses[n].opt.addr_text),
                             sg_view(url->url)))
            {
                found = &addresses[n];
            }
        }
    }

    return found ? sg_server_block_named(found, url->host) : NULL;
}
