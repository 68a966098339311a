#include "store/status/sg_servers.h"

#include "nginx_hooks/sg_peer.h"
#include "store/sg_node.h"
#include "store/status/sg_metrics.h"


/* Which entries were given to the servers of this worker's configuration. */
static bool sg_listed[SG_SERVERS_MAX + 1];


static void
sg_servers_list_one(ngx_addr_t *server, void *data)
{
    sg_zone_t         *zone = data;
    sg_server_entry_t *entry;

    sg_zone_lock(zone);
    entry = sg_server_table_list(&zone->servers, sg_view(server->name));
    sg_zone_unlock(zone);

    if (entry) {
        sg_listed[entry - zone->servers.entry] = true;
    }
}


void
sg_servers_list(ngx_cycle_t *cycle)
{
    sg_peer_walk_all(cycle, sg_servers_list_one, sg_node.zone);
}


static sg_try_class_e
sg_try_class(const sg_try_t *try)
{
    if (try->failed) {
        return SG_TRY_ERROR;
    }

    if (try->timed_out) {
        return SG_TRY_TIMEOUT;
    }

    if (try->status == 0) {
        return SG_TRY_ABANDONED;
    }

    /* nginx takes any three digits for a status. */

    if (try->status < 100 || try->status > 599) {
        return SG_TRY_5XX;
    }

    return SG_TRY_1XX + try->status / 100 - 1;
}


static sg_server_result_e
sg_try_result(sg_try_class_e class, const sg_try_context_t *context)
{
    if (class == SG_TRY_ERROR) {
        return SG_SERVER_UNREACHABLE;
    }

    if (class >= SG_TRY_5XX || context->broken_off) {
        return SG_SERVER_FAILED;
    }

    return SG_SERVER_WORKED;
}


void
sg_servers_count(const sg_try_t *try, const sg_try_context_t *context,
                 uint64_t now)
{
    sg_try_class_e class = sg_try_class(try);
    sg_server_try_t    judged;
    sg_zone_t         *zone = sg_node.zone;
    sg_server_entry_t *entry;

    entry = sg_server_table_find(&zone->servers, sg_view(try->server), now);

    if (entry == NULL) {
        sg_zone_lock(zone);
        entry = sg_server_table_renew(&zone->servers, sg_view(try->server),
                                      now);
        sg_zone_unlock(zone);
    }

    entry->tries[class]++;

    if (context->cut_short) {
        return;
    }

    judged = (sg_server_try_t){ .result = sg_try_result(class, context),
                                .server = entry - zone->servers.entry,
                                .workspace = (uint32_t) context->workspace,
                                .site = sg_source_hash(context->site) };

    sg_server_health_note(&entry->health, &zone->servers.sources, &judged, now);
}


ngx_array_t *
sg_servers_read(ngx_pool_t *pool)
{
    size_t             i;
    ngx_array_t       *copies;
    sg_server_entry_t *copy;
    sg_server_table_t *table = &sg_node.zone->servers;

    copies = ngx_array_create(pool, sg_countof(table->entry),
                              sizeof(sg_server_entry_t));
    if (copies == NULL) {
        return NULL;
    }

    copy = copies->elts;

    sg_zone_lock(sg_node.zone);

    for (i = 0; i < sg_countof(table->entry); i++) {
        if (table->entry[i].len) {
            copy[copies->nelts++] = table->entry[i];
        }
    }

    sg_zone_unlock(sg_node.zone);

    return copies;
}


/*
 * This takes no lock, since health needs no token.  An entry changes its name
 * only after an hour without tries, and a race would then garble one answer.
 */
void
sg_servers_walk(sg_server_visit_pt visit, void *data)
{
    size_t             i, len;
    uint64_t           now = sg_now();
    sg_zone_t         *zone = sg_node.zone;
    sg_server_entry_t *entry;
    sg_server_status_t server;
    size_t             sample = zone->samples.oldest;

    for (i = 0; i < sg_countof(zone->servers.entry); i++) {
        entry = &zone->servers.entry[i];
        len = entry->len;

        if (len == 0) {
            continue;
        }

        server.recent = sg_server_counts_since(entry, sample);

        if (server.recent.tries == 0 && !sg_listed[i]) {
            continue;
        }

        server.state = sg_server_table_judge(&zone->servers, entry, sample,
                                             now);

        *ngx_cpymem(server.name, entry->name, len) = '\0';
        sg_make_label((u_char *) server.name, len);

        visit(&server, data);
    }
}
