#include "gate/request/sg_request_egress.h"

#include "store/egress/sg_tickets.h"
#include "store/sg_zone.h"


#define SG_NO_TICKET_LOG_INTERVAL 10000


const sg_egress_ticket_t *
sg_request_egress_ticket(sg_request_t *req)
{
    sg_request_egress_t *egress;

    if (!sg_route_gives_tickets(req->route)) {
        return NULL;
    }

    if (req->egress == NULL) {
        egress = ngx_pcalloc(req->r->pool, sizeof(sg_request_egress_t));

        if (egress == NULL || !sg_ticket_draw(&egress->ticket)) {
            return NULL;
        }

        req->egress = egress;
    }

    return &req->egress->ticket;
}


bool
sg_request_egress_open(sg_request_t *req)
{
    static ngx_atomic_t next_log;

    const sg_egress_ticket_t *ticket = sg_request_egress_ticket(req);

    if (ticket
        && sg_ticket_open(ticket, sg_request_byte_limit(req),
                          req->route->dry_run != SG_DRY_RUN_OFF))
    {
        req->egress->opened = true;
        req->egress->closed = false;

        return true;
    }

    if (sg_interval_due(&next_log, SG_NO_TICKET_LOG_INTERVAL)) {
        ngx_log_error(NGX_LOG_ERR, req->r->connection->log, 0,
                      "scrapegate: no room for more egress tickets");
    }

    return false;
}


const sg_egress_use_t *
sg_request_egress_use(sg_request_t *req)
{
    sg_request_egress_t *egress = req->egress;

    if (egress == NULL || !egress->opened) {
        return NULL;
    }

    if (!egress->closed) {
        sg_ticket_read(&egress->ticket, &egress->use);
    }

    return &egress->use;
}


void
sg_request_egress_close(sg_request_t *req)
{
    sg_ticket_close(&req->egress->ticket, &req->egress->use);
    req->egress->closed = true;

    sg_request_debug(req, "the egress ticket is closed, bytes:%uL",
                     req->egress->use.budget.bytes[SG_DOWNLOAD]);
}
