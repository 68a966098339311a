#include "core/shm/sg_server_health.h"

#include "core/base/sg_hash.h"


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

/* The lead is capped, so that the vote follows the latest faults. */
#define SG_MAX_LEAD 20

/* Likewise, so that a source which has no more tries soon gives way. */
#define SG_MAX_WEIGHT 3


uint32_t
sg_source_hash(sg_str_t name)
{
    uint32_t hash = sg_hash(name);

    /* 0 stands for no source. */

    if (name.len == 0) {
        return 0;
    }

    return hash ? hash : 1;
}


static void
sg_source_worked(sg_failing_sources_t *sources, uint32_t source)
{
    sg_failing_source_t *entry = &sources->entry[source % SG_FAILING_SOURCES];

    if (source && entry->source == source) {
        *entry = (sg_failing_source_t){ 0 };
    }
}


/* Notes a failure, and returns whether it repeats one on that server. */
static bool
sg_source_failed(sg_failing_sources_t *sources, uint32_t source, size_t server)
{
    uint64_t             bit = UINT64_C(1) << server % 64;
    sg_failing_source_t *entry = &sources->entry[source % SG_FAILING_SOURCES];
    sg_failing_source_t  old = *entry;

    if (source == 0) {
        return false;
    }

    if (old.source == source) {
        entry->weight = old.weight + (old.weight < SG_MAX_WEIGHT);
        entry->servers = old.servers | bit;

        return old.servers & bit;
    }

    if (old.weight) {
        entry->weight = old.weight - 1;

    } else {
        *entry = (sg_failing_source_t){ .source = source, .servers = bit };
    }

    return false;
}


static bool
sg_server_has_worked_lately(const sg_server_health_t *health, uint64_t now)
{
    return health->worked_at && now < health->worked_at + SG_RECENT
           && health->faults_in_row < SG_FEW_FAULTS;
}


/* "workspace" is 0 if none can be to blame. */
static void
sg_server_note_fault(sg_server_health_t *health, uint32_t workspace,
                     uint64_t now)
{
    uint32_t lead = health->lead;

    if (lead == 0 || now >= health->row_grew_at + SG_RECENT) {
        health->leader = workspace;
        health->lead = 1;

    } else if (workspace == health->leader) {
        health->lead = lead + (lead < SG_MAX_LEAD);

    } else {
        health->lead = lead - 1;
    }

    health->faults++;
    health->faults_in_row++;
    health->faults_since_run++;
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
        sg_server_note_fault(health, try->workspace, now);
    }
}


static void
sg_server_note_success(sg_server_health_t    *health,
                       sg_failing_sources_t  *sources,
                       const sg_server_try_t *try, uint64_t now)
{
    sg_source_worked(sources, try->site);
    sg_source_worked(sources, try->workspace);

    health->worked_at = now;
    health->worked_for_site = try->site;
    health->worked_for_workspace = try->workspace;
    health->faults_in_row = 0;
    health->unclear_in_row = 0;

    if (++health->worked_since_fault >= SG_RECOVERED) {
        health->tries_since_run = 0;
        health->faults_since_run = 0;
    }
}


void
sg_server_health_note(sg_server_health_t *health, sg_failing_sources_t *sources,
                      const sg_server_try_t *try, uint64_t now)
{
    health->tries_since_run++;

    switch (try->result) {

    case SG_SERVER_WORKED:
        sg_server_note_success(health, sources, try, now);
        break;

    case SG_SERVER_FAILED:
        health->failed++;
        sg_server_note_failure(health, sources, try, now);
        break;

    case SG_SERVER_UNREACHABLE:
        health->failed++;
        sg_server_note_fault(health, 0, now);
        break;
    }
}


uint32_t
sg_server_health_leader(const sg_server_health_t *health,
                        sg_server_counts_t        recent)
{
    uint32_t votes = recent.faults < SG_MAX_LEAD ? recent.faults : SG_MAX_LEAD;

    return votes >= SG_FEW_FAULTS && health->lead > votes / 2 ? health->leader
                                                              : 0;
}


/* The share is that of the alert ScrapegateBackendServerIsFailing. */
static bool
sg_are_too_many(uint32_t faults, uint32_t tries)
{
    return faults >= SG_MANY_FAULTS && faults > tries / 10;
}


sg_server_state_e
sg_server_health_state(const sg_server_health_t *health,
                       sg_server_counts_t recent, bool shares_leader,
                       uint64_t now)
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

    if (sg_are_too_many(recent.faults, recent.tries)
        && sg_are_too_many(health->faults_since_run, health->tries_since_run))
    {
        return shares_leader ? SG_SERVER_SUSPECT : SG_SERVER_FAILING;
    }

    if (health->faults_in_row + health->unclear_in_row >= many) {
        return SG_SERVER_SUSPECT;
    }

    return SG_SERVER_WELL;
}
