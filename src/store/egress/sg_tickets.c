#include "store/egress/sg_tickets.h"

#include "os/sg_random.h"
#include "store/limits/sg_orphans.h"
#include "store/sg_zone.h"


static struct {
    sg_ticket_table_t *table; /* NULL without the zone */
    ngx_shmtx_t       *mutex;
} sg_tickets;


static ngx_int_t
sg_tickets_init_zone(ngx_shm_zone_t *shm_zone, void *previous)
{
    ngx_slab_pool_t *pool = (ngx_slab_pool_t *) shm_zone->shm.addr;

    /* New pages are zeroed already, and cost nothing until they are used. */

    shm_zone->data = previous ? previous
                              : ngx_slab_alloc(pool, sizeof(sg_ticket_table_t));

    return shm_zone->data ? NGX_OK : NGX_ERROR;
}


ngx_shm_zone_t *
sg_tickets_add_zone(ngx_conf_t *cf, void *tag)
{
    static ngx_str_t name = ngx_string("scrapegate_egress");

    ngx_shm_zone_t *shm_zone;

    shm_zone = ngx_shared_memory_add(
        cf, &name, sg_zone_size_for(sizeof(sg_ticket_table_t)), tag);

    if (shm_zone) {
        shm_zone->init = sg_tickets_init_zone;
    }

    return shm_zone;
}


void
sg_tickets_init(ngx_shm_zone_t *shm_zone)
{
    sg_tickets.table = shm_zone->data;
    sg_tickets.mutex = &((ngx_slab_pool_t *) shm_zone->shm.addr)->mutex;
}


bool
sg_ticket_draw(sg_egress_ticket_t *ticket)
{
    char hex[SG_DIGEST_HEX_LEN + 1];

    if (!sg_random_hex(hex)) {
        return false;
    }

    hex[SG_TICKET_USER_LEN] = ':';

    return sg_ticket_parse(sg_str(hex, SG_TICKET_LEN), ticket);
}


bool
sg_ticket_open(const sg_egress_ticket_t *ticket, uint64_t limit, bool dry_run)
{
    sg_ticket_record_t *record;

    ngx_shmtx_lock(sg_tickets.mutex);

    record = sg_ticket_table_find(sg_tickets.table, ticket);

    if (record == NULL) {
        record = sg_ticket_table_add(sg_tickets.table, ticket, ngx_pid);
    }

    if (record) {
        record->use.budget.limit = limit;
        record->use.budget.dry_run = dry_run;
    }

    sg_ticket_unlock();

    return record != NULL;
}


void
sg_ticket_read(const sg_egress_ticket_t *ticket, sg_egress_use_t *use)
{
    sg_ticket_record_t *record = sg_ticket_lock(ticket);

    if (record) {
        *use = record->use;
        sg_ticket_unlock();
    }
}


void
sg_ticket_close(const sg_egress_ticket_t *ticket, sg_egress_use_t *use)
{
    sg_ticket_record_t *record = sg_ticket_lock(ticket);

    if (record) {
        *use = record->use;
        sg_ticket_table_remove(sg_tickets.table, record);
        sg_ticket_unlock();
    }
}


void
sg_tickets_close_orphans(void)
{
    size_t   i;
    int32_t  owner, alive[SG_ALIVE_PIDS] = { 0 };
    int32_t *owners = sg_tickets.table->owner;

    for (i = 0; i < SG_TICKET_SLOTS; i++) {
        owner = owners[i];

        if (owner && sg_owner_is_dead(owner, alive)) {
            ngx_shmtx_lock(sg_tickets.mutex);

            if (owners[i] == owner) {
                owners[i] = 0;
            }

            ngx_shmtx_unlock(sg_tickets.mutex);
        }
    }
}


sg_ticket_record_t *
sg_ticket_lock(const sg_egress_ticket_t *ticket)
{
    sg_ticket_record_t *record;

    if (sg_tickets.table == NULL) {
        return NULL;
    }

    ngx_shmtx_lock(sg_tickets.mutex);

    record = sg_ticket_table_find(sg_tickets.table, ticket);

    if (record == NULL) {
        ngx_shmtx_unlock(sg_tickets.mutex);
    }

    return record;
}


void
sg_ticket_unlock(void)
{
    ngx_shmtx_unlock(sg_tickets.mutex);
}
