#include "core/accounts/sg_loader.h"

#include <stdlib.h>
#include <string.h>

#include "core/accounts/sg_webhook_url.h"
#include "core/inspect/sg_target_rules.h"


#define SG_MAX_COUNT 1000000
#define SG_MAX_LIST  1000

/* In bytes.  A node caches the workspace's fields with each of its keys. */
#define SG_MAX_METADATA 1024

/* The names in one list, which is cached likewise. */
#define SG_MAX_DOMAINS 200


typedef struct {
    sg_arena_t   *arena;
    sg_domains_t *domains;
} sg_domain_taker_t;


bool
sg_load_allocated(sg_loader_t *ld, const void *piece)
{
    return piece || sg_reader_fail(&ld->reader, NULL, "out of memory");
}


bool
sg_load_id(sg_loader_t *ld, const char *field, sg_str_t text, sg_str_t *id)
{
    if (!sg_id_valid(text)) {
        return sg_reader_fail(&ld->reader, field, "an id is " SG_ID_RULE);
    }

    *id = sg_str(sg_arena_copy(ld->arena, text.data, text.len), text.len);

    return sg_load_allocated(ld, id->data);
}


static const char *
sg_take_rate(void *rates, sg_str_t text)
{
    return sg_rates_add(rates, text);
}


bool
sg_load_rates(sg_loader_t *ld, json_t *object, const char *field,
              const sg_rates_t **result)
{
    sg_rates_t rates = { 0 };

    if (sg_reader_get(object, field) == NULL) {
        return true;
    }

    if (!sg_reader_strings(&ld->reader, object, field, sg_take_rate, &rates)) {
        return false;
    }

    if (rates.n == 0) {
        return sg_reader_fail(&ld->reader, field, "needs one rate at least");
    }

    *result = sg_arena_copy(ld->arena, &rates, sizeof(rates));

    return sg_load_allocated(ld, *result);
}


static bool
sg_load_limits(sg_loader_t *ld, json_t *object, sg_limits_t *limits)
{
    sg_reader_t *reader = &ld->reader;

    return sg_reader_integer(reader, object, "concurrency", 0, SG_MAX_COUNT,
                             &limits->concurrency)
           && sg_reader_integer(reader, object, "monthly_credits", 0,
                                SG_MAX_CREDITS, &limits->monthly_credits)
           && sg_reader_integer(reader, object, "overage_credits", 0,
                                SG_MAX_CREDITS, &limits->overage_credits)
           && sg_reader_integer(reader, object, "max_batch_size", 0,
                                SG_MAX_BATCH, &limits->max_batch_size)
           && sg_reader_integer(reader, object, "running_jobs", 0, SG_MAX_COUNT,
                                &limits->running_jobs)
           && sg_reader_integer(reader, object, "storage_bytes", 0,
                                SG_MAX_STORAGE, &limits->storage_bytes)
           && sg_load_rates(ld, object, "rate", &limits->rates)
           && sg_load_rates(ld, object, "workspace_rate",
                            &limits->workspace_rates);
}


bool
sg_load_plan(sg_loader_t *ld, sg_str_t id, json_t *object, sg_plan_t *plan)
{
    plan->limits = (sg_limits_t){ .rates = &sg_default_rates,
                                  .monthly_credits = SG_UNMETERED,
                                  .max_batch_size = SG_MAX_BATCH,
                                  .running_jobs = 5000,
                                  .storage_bytes = SG_NO_QUOTA };

    return sg_load_id(ld, NULL, id, &plan->id)
           && sg_reader_require(&ld->reader, object, "concurrency")
           && sg_load_limits(ld, object, &plan->limits);
}


static bool
sg_load_metadata(sg_loader_t *ld, json_t *object, sg_str_t *metadata)
{
    char    text[SG_MAX_METADATA];
    size_t  len;
    json_t *value = sg_reader_get(object, "metadata");

    if (value == NULL) {
        return true;
    }

    if (!json_is_object(value)) {
        return sg_reader_fail(&ld->reader, "metadata", "must be an object");
    }

    len = json_dumpb(value, text, sizeof(text), JSON_COMPACT | JSON_SORT_KEYS);

    if (len > sizeof(text)) {
        return sg_reader_fail(&ld->reader, "metadata",
                              "has more than %d bytes as compact JSON",
                              SG_MAX_METADATA);
    }

    *metadata = sg_str(len ? sg_arena_copy(ld->arena, text, len) : NULL, len);

    return sg_load_allocated(ld, metadata->data);
}


static bool
sg_load_webhook(sg_loader_t *ld, json_t *object, sg_str_t *webhook)
{
    sg_str_t url;

    if (sg_reader_get(object, "webhook") == NULL) {
        return true;
    }

    if (!sg_reader_string(&ld->reader, object, "webhook", &url)) {
        return false;
    }

    if (!sg_webhook_url_valid(url)) {
        return sg_reader_fail(&ld->reader, "webhook",
                              "must be " SG_WEBHOOK_URL_RULE);
    }

    *webhook = sg_str(sg_arena_copy(ld->arena, url.data, url.len), url.len);

    return sg_load_allocated(ld, webhook->data);
}


void *
sg_load_list(sg_loader_t *ld, json_t *object, const char *field, size_t header,
             size_t item)
{
    void  *list;
    size_t n;

    n = json_array_size(json_object_get(object, field));

    if (n > SG_MAX_LIST) {
        (void) sg_reader_fail(&ld->reader, field, "has more than %d items",
                              SG_MAX_LIST);
        return NULL;
    }

    list = sg_arena_alloc(ld->arena, header + (n ? n : 1) * item);

    return sg_load_allocated(ld, list) ? list : NULL;
}


static const char *
sg_take_domain(void *data, sg_str_t text)
{
    sg_host_t          name;
    sg_domain_taker_t *taker = data;
    const char        *cause = sg_target_name(text, &name);
    void              *copy;

    if (cause) {
        return cause;
    }

    if (sg_str_eq(sg_host_text(&name), SG_ANY_TARGET)) {
        return "must name a domain; \"*\" has no place in this list";
    }

    copy = sg_arena_copy(taker->arena, name.text, name.len);
    if (copy == NULL) {
        return "out of memory";
    }

    taker->domains->name[taker->domains->n++] = sg_str(copy, name.len);

    return NULL;
}


static bool
sg_load_domains(sg_loader_t *ld, json_t *object, const char *field,
                sg_domains_t *domains)
{
    sg_domain_taker_t taker = { ld->arena, domains };

    if (sg_reader_get(object, field) == NULL) {
        return true;
    }

    if (json_array_size(json_object_get(object, field)) > SG_MAX_DOMAINS) {
        return sg_reader_fail(&ld->reader, field, "has more than %d items",
                              SG_MAX_DOMAINS);
    }

    domains->name = sg_load_list(ld, object, field, 0, sizeof(sg_str_t));

    if (domains->name == NULL
        || !sg_reader_strings(&ld->reader, object, field, sg_take_domain,
                              &taker))
    {
        return false;
    }

    sg_domains_sort(domains);

    return true;
}


bool
sg_load_domain_lists(sg_loader_t *ld, json_t *object,
                     const sg_domain_lists_t **result)
{
    sg_domain_lists_t lists = { 0 };

    *result = NULL;

    if (!sg_load_domains(ld, object, "allow_domains", &lists.allow)
        || !sg_load_domains(ld, object, "deny_domains", &lists.deny))
    {
        return false;
    }

    if (lists.allow.name && lists.allow.n == 0) {
        return sg_reader_fail(&ld->reader, "allow_domains",
                              "is empty; leave it out to allow any domain");
    }

    if (lists.allow.n == 0 && lists.deny.n == 0) {
        return true;
    }

    *result = sg_arena_copy(ld->arena, &lists, sizeof(lists));

    return sg_load_allocated(ld, *result);
}


/* Puts the workspace on the plan that the field names. */
static bool
sg_load_plan_field(sg_loader_t *ld, json_t *object, const char *field,
                   sg_workspace_t *ws)
{
    sg_str_t         name;
    sg_reader_t     *reader = &ld->reader;
    const sg_plan_t *plan;

    if (!sg_reader_require(reader, object, field)
        || !sg_reader_string(reader, object, field, &name)
        || !sg_load_id(ld, field, name, &ws->plan))
    {
        return false;
    }

    plan = sg_accounts_plan(ld->accounts, name);
    if (plan == NULL) {
        return sg_reader_fail(reader, field, "unknown plan \"%s\"", name.data);
    }

    ws->limits = plan->limits;

    return sg_load_limits(ld, object, &ws->limits);
}


bool
sg_load_next_plan(sg_loader_t *ld, json_t *object, sg_workspace_t *ws)
{
    sg_next_plan_t next = { .workspace = *ws, .starts = SG_UNDATED };

    if (sg_reader_get(object, "next_plan") == NULL) {
        return sg_reader_get(object, "next_plan_at") == NULL
               || sg_reader_fail(&ld->reader, "next_plan_at",
                                 "needs \"next_plan\"");
    }

    if (!sg_load_plan_field(ld, object, "next_plan", &next.workspace)
        || !sg_reader_time(&ld->reader, object, "next_plan_at", &next.starts))
    {
        return false;
    }

    ws->next_plan = sg_arena_copy(ld->arena, &next, sizeof(next));

    return sg_load_allocated(ld, ws->next_plan);
}


bool
sg_load_workspace(sg_loader_t *ld, sg_str_t id, json_t *object,
                  sg_workspace_t *ws)
{
    sg_reader_t *reader = &ld->reader;

    if (!sg_load_id(ld, NULL, id, &ws->id)) {
        return false;
    }

    ws->fingerprint = sg_fingerprint(0, ws->id);
    ws->expires = INT64_MAX;
    ws->next_plan = NULL;
    ws->billing_day = 1;
    ws->metadata = ws->webhook = sg_literal("");

    return sg_load_plan_field(ld, object, "plan", ws)
           && sg_reader_time(reader, object, "expires", &ws->expires)
           && sg_reader_integer(reader, object, "billing_day", 1, 31,
                                &ws->billing_day)
           && sg_load_domain_lists(ld, object, &ws->domains)
           && sg_load_metadata(ld, object, &ws->metadata)
           && sg_load_webhook(ld, object, &ws->webhook)
           && sg_reader_boolean(reader, object, "suspended", &ws->suspended);
}


bool
sg_load_text(sg_loader_t *ld, json_t *object, sg_str_t *text)
{
    int         failed = 0;
    char       *dump;
    json_t     *kept = json_object(), *value;
    const char *name;

    json_object_foreach(object, name, value)
    {
        if (!json_is_null(value) && !sg_str_among(sg_cstr(name), "keys sha256"))
        {
            failed |= json_object_set_nocheck(kept, name, value);
        }
    }

    dump = failed ? NULL : json_dumps(kept, JSON_COMPACT | JSON_SORT_KEYS);

    text->len = dump ? strlen(dump) : 0;
    text->data = dump ? sg_arena_copy(ld->arena, dump, text->len) : NULL;

    free(dump);
    json_decref(kept);

    return sg_load_allocated(ld, text->data);
}
