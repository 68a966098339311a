#include "core/sg_accounts_file.h"

#include "core/sg_calendar.h"


#define SG_PLAN_FIELDS                                                         \
    "concurrency rate monthly_credits max_batch_size running_jobs"
#define SG_WORKSPACE_FIELDS "plan keys billing_day suspended " SG_PLAN_FIELDS
#define SG_KEY_FIELDS       "id sha256 expires revoked scopes allow rate"

#define SG_MAX_COUNT 1000000
#define SG_MAX_LIST  1000


typedef struct {
    sg_reader_t    reader;
    sg_accounts_t *accounts;
    sg_limits_t   *plans;
    json_t        *plan_index; /* name to position in "plans" */
    json_t        *key_ids;    /* of the workspace being read, as a set */
} sg_loader_t;

typedef bool (*sg_load_pt)(sg_loader_t *ld, const char *name, json_t *value);


static bool
sg_load_allocated(sg_loader_t *ld, const void *piece)
{
    return piece || sg_reader_fail(&ld->reader, NULL, "out of memory");
}


static bool
sg_load_id(sg_loader_t *ld, const char *field, sg_str_t text, sg_str_t *id)
{
    if (!sg_id_valid(text)) {
        return sg_reader_fail(&ld->reader, field, "an id is " SG_ID_RULE);
    }

    *id = sg_str(sg_arena_copy(&ld->accounts->arena, text.data, text.len),
                 text.len);

    return sg_load_allocated(ld, id->data);
}


static const char *
sg_take_rate(void *rates, sg_str_t text)
{
    return sg_rates_add(rates, text);
}


static bool
sg_load_rates(sg_loader_t *ld, json_t *object, const sg_rates_t **result)
{
    sg_rates_t rates = { 0 };

    if (sg_reader_get(object, "rate") == NULL) {
        return true;
    }

    if (!sg_reader_strings(&ld->reader, object, "rate", sg_take_rate, &rates)) {
        return false;
    }

    if (rates.n == 0) {
        return sg_reader_fail(&ld->reader, "rate", "needs one rate at least");
    }

    *result = sg_arena_copy(&ld->accounts->arena, &rates, sizeof(rates));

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
           && sg_reader_integer(reader, object, "max_batch_size", 0,
                                SG_MAX_BATCH, &limits->max_batch_size)
           && sg_reader_integer(reader, object, "running_jobs", 0, SG_MAX_COUNT,
                                &limits->running_jobs)
           && sg_load_rates(ld, object, &limits->rates);
}


static bool
sg_load_plan(sg_loader_t *ld, const char *name, json_t *object)
{
    size_t n;

    n = json_object_size(ld->plan_index);

    ld->plans[n] = (sg_limits_t){ .rates = &sg_default_rates,
                                  .monthly_credits = SG_UNMETERED,
                                  .max_batch_size = SG_MAX_BATCH,
                                  .running_jobs = 5000 };

    if (!sg_id_valid(sg_cstr(name))) {
        return sg_reader_fail(&ld->reader, NULL, "an id is " SG_ID_RULE);
    }

    (void) json_object_set_new(ld->plan_index, name,
                               json_integer((json_int_t) n));

    return sg_load_allocated(ld, json_object_get(ld->plan_index, name))
           && sg_reader_object(&ld->reader, object, SG_PLAN_FIELDS)
           && sg_reader_require(&ld->reader, object, "concurrency")
           && sg_load_limits(ld, object, &ld->plans[n]);
}


/* Room for a list's header and, right behind it, the items of a field. */
static void *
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

    list = sg_arena_alloc(&ld->accounts->arena, header + (n ? n : 1) * item);

    return sg_load_allocated(ld, list) ? list : NULL;
}


static const char *
sg_take_scope(void *data, sg_str_t text)
{
    sg_scopes_t *scopes = data;

    scopes->name[scopes->n++] = text;

    return sg_id_valid(text) ? NULL : "a scope is " SG_ID_RULE;
}


static bool
sg_load_scopes(sg_loader_t *ld, json_t *object, sg_key_t *key)
{
    size_t       i;
    sg_scopes_t *scopes;

    if (sg_reader_get(object, "scopes") == NULL) {
        return true;
    }

    scopes = sg_load_list(ld, object, "scopes", sizeof(sg_scopes_t),
                          sizeof(sg_str_t));
    if (scopes == NULL) {
        return false;
    }

    scopes->name = (sg_str_t *) (scopes + 1);
    key->scopes = scopes;

    if (!sg_reader_strings(&ld->reader, object, "scopes", sg_take_scope,
                           scopes)) {
        return false;
    }

    for (i = 0; i < scopes->n; i++) {
        if (!sg_load_id(ld, "scopes", scopes->name[i], &scopes->name[i])) {
            return false;
        }
    }

    return true;
}


static const char *
sg_take_cidr(void *data, sg_str_t text)
{
    sg_cidrs_t *cidrs = data;

    return sg_cidr_parse(text, &cidrs->cidr[cidrs->n++]);
}


static bool
sg_load_allow(sg_loader_t *ld, json_t *object, sg_key_t *key)
{
    sg_cidrs_t *allow;

    if (sg_reader_get(object, "allow") == NULL) {
        return true;
    }

    allow = sg_load_list(ld, object, "allow", sizeof(sg_cidrs_t),
                         sizeof(sg_cidr_t));
    if (allow == NULL) {
        return false;
    }

    allow->cidr = (sg_cidr_t *) (allow + 1);
    key->allow = allow;

    return sg_reader_strings(&ld->reader, object, "allow", sg_take_cidr, allow)
           && (allow->n
               || sg_reader_fail(
                   &ld->reader, "allow",
                   "is empty; leave it out to allow any address"));
}


static bool
sg_load_key_id(sg_loader_t *ld, json_t *object, sg_key_t *key)
{
    sg_str_t    id;
    const char *name;

    if (!sg_reader_require(&ld->reader, object, "id")
        || !sg_reader_string(&ld->reader, object, "id", &id)
        || !sg_load_id(ld, "id", id, &key->id))
    {
        return false;
    }

    name = (const char *) id.data;

    if (json_object_get(ld->key_ids, name)) {
        return sg_reader_fail(&ld->reader, "id",
                              "duplicate id \"%s\" in this workspace", name);
    }

    key->fingerprint = sg_fingerprint(key->workspace->fingerprint, id);

    (void) json_object_set_new(ld->key_ids, name, json_true());

    return sg_load_allocated(ld, json_object_get(ld->key_ids, name));
}


static bool
sg_load_digest(sg_loader_t *ld, json_t *object, sg_key_t *key)
{
    sg_str_t        hex;
    const sg_key_t *twin;

    if (!sg_reader_require(&ld->reader, object, "sha256")
        || !sg_reader_string(&ld->reader, object, "sha256", &hex))
    {
        return false;
    }

    if (!sg_digest_parse(sg_str_trim(hex), &key->digest)) {
        return sg_reader_fail(&ld->reader, "sha256",
                              "must be 64 hexadecimal digits: the SHA-256 "
                              "digest of the key, not the key itself");
    }

    twin = sg_accounts_add_key(ld->accounts, key);

    return twin == NULL
           || sg_reader_fail(
               &ld->reader, "sha256",
               "duplicate digest: key \"%.*s\" of workspace \"%.*s\" has it",
               (int) twin->id.len, twin->id.data, (int) twin->workspace->id.len,
               twin->workspace->id.data);
}


static bool
sg_load_expiry(sg_loader_t *ld, json_t *object, sg_key_t *key)
{
    sg_str_t text = { 0 };

    key->expires = INT64_MAX;

    return sg_reader_string(&ld->reader, object, "expires", &text)
           && (text.data == NULL || sg_time_parse(text, &key->expires)
               || sg_reader_fail(&ld->reader, "expires",
                                 "must be a date such as 2030-01-31, or a time "
                                 "with its zone such as 2030-01-31T12:00:00Z"));
}


static bool
sg_load_key(sg_loader_t *ld, json_t *object, const sg_workspace_t *workspace)
{
    sg_key_t *key;

    key = sg_arena_alloc(&ld->accounts->arena, sizeof(sg_key_t));
    if (key == NULL) {
        return sg_load_allocated(ld, key);
    }

    key->workspace = workspace;
    key->rates = workspace->limits.rates;

    return sg_reader_object(&ld->reader, object, SG_KEY_FIELDS)
           && sg_load_key_id(ld, object, key) && sg_load_digest(ld, object, key)
           && sg_load_expiry(ld, object, key)
           && sg_reader_boolean(&ld->reader, object, "revoked", &key->revoked)
           && sg_load_scopes(ld, object, key) && sg_load_allow(ld, object, key)
           && sg_load_rates(ld, object, &key->rates);
}


static bool
sg_load_keys(sg_loader_t *ld, json_t *object, const sg_workspace_t *workspace)
{
    size_t  i, mark;
    json_t *keys, *key;

    keys = sg_reader_get(object, "keys");

    if (keys && !json_is_array(keys)) {
        return sg_reader_fail(&ld->reader, "keys", "must be a list");
    }

    /* Not cleared: that takes as long as the largest workspace so far. */

    json_decref(ld->key_ids);
    ld->key_ids = json_object();

    json_array_foreach(keys, i, key)
    {
        mark = sg_reader_enter(&ld->reader, "keys");
        (void) sg_reader_enter_index(&ld->reader, i);

        if (!sg_load_key(ld, key, workspace)) {
            return false;
        }

        sg_reader_leave(&ld->reader, mark);
    }

    return true;
}


static bool
sg_load_workspace(sg_loader_t *ld, const char *name, json_t *object)
{
    json_t         *position;
    sg_str_t        plan;
    sg_reader_t    *reader = &ld->reader;
    sg_workspace_t *ws;

    ws = &ld->accounts->workspaces[ld->accounts->nworkspaces++];

    if (!sg_load_id(ld, NULL, sg_cstr(name), &ws->id)
        || !sg_reader_object(reader, object, SG_WORKSPACE_FIELDS)
        || !sg_reader_require(reader, object, "plan")
        || !sg_reader_string(reader, object, "plan", &plan)
        || !sg_load_id(ld, "plan", plan, &ws->plan))
    {
        return false;
    }

    position = json_object_get(ld->plan_index, (const char *) plan.data);
    if (position == NULL) {
        return sg_reader_fail(reader, "plan", "unknown plan \"%s\"", plan.data);
    }

    ws->fingerprint = sg_fingerprint(0, ws->id);
    ws->limits = ld->plans[json_integer_value(position)];
    ws->billing_day = 1;

    return sg_load_limits(ld, object, &ws->limits)
           && sg_reader_integer(reader, object, "billing_day", 1, 31,
                                &ws->billing_day)
           && sg_reader_boolean(reader, object, "suspended", &ws->suspended)
           && sg_load_keys(ld, object, ws);
}


static bool
sg_load_members(sg_loader_t *ld, json_t *root, const char *field,
                sg_load_pt load)
{
    size_t      mark;
    json_t     *members, *member;
    const char *name;

    members = sg_reader_get(root, field);

    if (members && !json_is_object(members)) {
        return sg_reader_fail(&ld->reader, field, "must be an object");
    }

    json_object_foreach(members, name, member)
    {
        mark = sg_reader_enter(&ld->reader, field);
        (void) sg_reader_enter(&ld->reader, name);

        if (!load(ld, name, member)) {
            return false;
        }

        sg_reader_leave(&ld->reader, mark);
    }

    return true;
}


static bool
sg_load_reserve(sg_loader_t *ld, json_t *root)
{
    size_t      nkeys, nplans;
    json_t     *workspaces, *workspace;
    const char *name;

    workspaces = json_object_get(root, "workspaces");
    nplans = json_object_size(json_object_get(root, "plans"));
    nkeys = 0;

    json_object_foreach(workspaces, name, workspace)
    {
        nkeys += json_array_size(json_object_get(workspace, "keys"));
    }

    if (nkeys > SG_ACCOUNTS_MAX_KEYS) {
        return sg_reader_fail(&ld->reader, "workspaces",
                              "%zu keys are more than the limit of %d", nkeys,
                              SG_ACCOUNTS_MAX_KEYS);
    }

    if (sg_accounts_reserve(ld->accounts, json_object_size(workspaces), nkeys))
    {
        ld->plans = sg_arena_alloc(&ld->accounts->arena,
                                   nplans * sizeof(sg_limits_t));
    }

    return sg_load_allocated(ld, ld->plans);
}


/* Checked first: a later version may well have fields unknown here. */
static bool
sg_load_version(sg_loader_t *ld, json_t *root)
{
    return !json_is_object(root)
           || json_number_value(json_object_get(root, "version")) == 1
           || sg_reader_fail(&ld->reader, "version",
                             "must be the number 1, the only version that this "
                             "release reads");
}


bool
sg_accounts_read(sg_accounts_t *accounts, json_t *root, sg_error_t *error)
{
    bool        ok;
    sg_loader_t ld = { .reader.error = error, .accounts = accounts };

    ld.plan_index = json_object();

    ok = sg_load_version(&ld, root)
         && sg_reader_object(&ld.reader, root, "version plans workspaces")
         && sg_load_reserve(&ld, root)
         && sg_load_members(&ld, root, "plans", sg_load_plan)
         && sg_load_members(&ld, root, "workspaces", sg_load_workspace)
         && (sg_accounts_finish(accounts) || sg_load_allocated(&ld, NULL));

    json_decref(ld.plan_index);
    json_decref(ld.key_ids);

    if (!ok) {
        sg_accounts_free(accounts);
    }

    return ok;
}


bool
sg_accounts_parse(sg_accounts_t *accounts, sg_str_t text, sg_error_t *error)
{
    bool    ok;
    json_t *root;

    root = sg_json_parse(text, error);
    ok = root && sg_accounts_read(accounts, root, error);

    json_decref(root);

    return ok;
}
