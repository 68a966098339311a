#include "core/shm/sg_server_health.h"


/* Fewer faults than this are stray ones. */
#define SG_MANY_FAULTS 5

/*
 * Fewer suffice if it has not worked for so long before the last of them, as
 * with little traffic, or once nginx has taken it out.
 */
#define SG_FEW_FAULTS 3
#define SG_LONG_OUT   20000

/* After so many tries without a fault, the earlier ones are forgiven. */
#define SG_RECOVERED 30


uint32_t
sg_source_hash(sg_str_t name)
{
    size_t   i;
    uint32_t hash = 2166136261;

    for (i = 0; i < name.len; i++) {
        hash = (hash ^ name.data[i]) * 16777619;
    }

    return name.len && hash ? hash : name.len != 0;
}


static void
sg_source_worked(sg_failing_sources_t *sources, uint32_t source)
{
    if (source && sources->entry[source % SG_FAILING_SOURCES].source == source)
    {
        sources->entry[source % SG_FAILING_SOURCES].source = 0;
    }
}


/* Notes a failure, and returns whether it repeats one on that server. */
static bool
sg_source_failed(sg_failing_sources_t *sources, uint32_t source, size_t server)
{
    size_t   i = source % SG_FAILING_SOURCES;
    uint64_t before = 0, bit = UINT64_C(1) << server % 64;

    if (source == 0) {
        return false;
    }

    if (sources->entry[i].source == source) {
        before = sources->entry[i].servers;
    }

    sources->entry[i].source = source;
    sources->entry[i].servers = before | bit;

    return before & bit;
}


static bool
sg_server_has_worked_lately(const sg_server_health_t *health, uint64_t now)
{
    return health->worked_at && now < health->worked_at + SG_RECENT
           && health->faults_in_row < SG_FEW_FAULTS;
}


static void
sg_server_note_fault(sg_server_health_t *health, uint64_t now)
{
    health->faults++;
    health->faults_in_row++;
    health->row_grew_at = now;
    health->worked_since_fault = 0;
}


static void
sg_server_note_failure(sg_server_health_t    *health,
                       sg_failing_sources_t  *sources,
                       const sg_server_try_t *try, uint64_t now)
{
    bool site = sg_source_failed(sources, try->site, try->server);
    bool workspace = sg_source_failed(sources, try->workspace, try->server);

    if (sg_server_has_worked_lately(health, now)
        && ((site && try->site != health->worked_for_site)
            || (workspace && try->workspace != health->worked_for_workspace)))
    {
        return;
    }

    if (site) {
        health->unclear_in_row++;
        health->row_grew_at = now;

    } else {
        sg_server_note_fault(health, now);
    }
}


void
sg_server_health_note(sg_server_health_t *health, sg_failing_sources_t *sources,
                      const sg_server_try_t *try, uint64_t now)
{
    switch (try->result) {

    case SG_SERVER_WORKED:
        sg_source_worked(sources, try->site);
        sg_source_worked(sources, try->workspace);

        health->worked_at = now;
        health->worked_for_site = try->site;
        health->worked_for_workspace = try->workspace;
        health->worked_since_fault += health->worked_since_fault < SG_RECOVERED;
        health->faults_in_row = 0;
        health->unclear_in_row = 0;
        break;

    case SG_SERVER_FAILED:
        health->failed++;
        sg_server_note_failure(health, sources, try, now);
        break;

    case SG_SERVER_UNREACHABLE:
        health->failed++;
        sg_server_note_fault(health, now);
        break;
    }
}


sg_server_state_e
sg_server_health_state(const sg_server_health_t *health,
                       sg_server_counts_t recent, uint64_t now)
{
    uint32_t many = SG_MANY_FAULTS;

    if (recent.failed == 0 || now >= health->row_grew_at + SG_RECENT) {
        return SG_SERVER_WELL;
    }

    if (health->worked_at == 0
        || health->row_grew_at >= health->worked_at + SG_LONG_OUT)
    {
        many = SG_FEW_FAULTS;
    }

    if (health->faults_in_row >= many) {
        return SG_SERVER_DOWN;
    }

    /* The share is that of the alert ScrapegateBackendServerIsFailing. */

    if (recent.faults >= SG_MANY_FAULTS && recent.faults > recent.tries / 10
        && health->worked_since_fault < SG_RECOVERED)
    {
        return SG_SERVER_FAILING;
    }

    if (health->faults_in_row + health->unclear_in_row >= many) {
        return SG_SERVER_SUSPECT;
    }

    return SG_SERVER_WELL;
}
