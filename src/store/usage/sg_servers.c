#include "store/usage/sg_servers.h"

#include "nginx_hooks/sg_peer.h"
#include "store/sg_node.h"


static void
sg_servers_list_one(ngx_addr_t *server, void *data)
{
    sg_zone_t *zone = data;

    sg_zone_lock(zone);
    sg_server_table_list(&zone->servers, sg_view(server->name));
    sg_zone_unlock(zone);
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


void
sg_servers_count(const sg_try_t *try, uint64_t now)
{
    sg_zone_t         *zone = sg_node.zone;
    sg_server_entry_t *entry;

    entry = sg_server_table_find(&zone->servers, sg_view(try->server), now);

    if (entry == NULL) {
        sg_zone_lock(zone);
        entry = sg_server_table_renew(&zone->servers, sg_view(try->server),
                                      now);
        sg_zone_unlock(zone);
    }

    entry->tries[sg_try_class(try)]++;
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
