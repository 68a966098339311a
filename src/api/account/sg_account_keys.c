#include "api/account/sg_account_keys.h"

#include "api/admin/sg_admin_registry.h"
#include "core/accounts/sg_key_loader.h"
#include "core/accounts/sg_key_rights.h"
#include "gate/request/sg_request.h"


#define SG_INHERITED_FIELDS                                                    \
    "expires scopes allow allow_domains deny_domains rate monthly_credits"

/* In bytes of compact JSON.  All workspaces share a node's cache of keys. */
#define SG_MAX_KEY_SIZE 8192

#define sg_stored_key(api)                                                     \
    sg_json_parse(sg_api_text(api, SG_REGISTRY_DATA + 1), &(api)->error)


/* A runner's ticket stands for a key only to scrape. */
ngx_int_t
sg_account_require_manager(sg_api_t *api)
{
    sg_request_t *req = sg_request_find(api->r);

    if (req->identity != SG_PASSED || !req->key->manage
        || sg_request_is_batch_input(req))
    {
        return sg_api_fail(api, SG_MANAGE_REQUIRED, NULL);
    }

    api->manager = req->key;
    api->name = api->id;
    api->id = api->workspace->id;

    return NGX_OK;
}


ngx_int_t
sg_account_manager_get(sg_api_t *api)
{
    return sg_admin_registry_call(
        api, "get_key", json_pack("[s%]", sg_packed(api->manager->id)));
}


ngx_int_t
sg_account_manager_got(sg_api_t *api)
{
    bool      valid;
    json_t   *fields;
    sg_key_t *key = sg_arena_alloc(&api->arena, sizeof(sg_key_t));

    if (key == NULL) {
        return NGX_ERROR;
    }

    fields = sg_stored_key(api);

    valid = sg_digest_parse(sg_api_text(api, SG_REGISTRY_DATA), &key->digest)
            && sg_digest_eq(&key->digest, &api->manager->digest) && fields
            && sg_load_key(&api->loader, fields, api->workspace, key)
            && sg_key_valid(key, ngx_time()) && key->manage;

    json_decref(fields);

    if (!valid) {
        return sg_api_fail(api, SG_API_KEY_INVALID, NULL);
    }

    api->manager = key;

    return NGX_OK;
}


/* Refuses the key of these fields if it has more than the manager. */
static ngx_int_t
sg_account_key_check(sg_api_t *api, json_t *fields)
{
    sg_key_t    key = { 0 };
    const char *excess;

    if (!sg_load_key(&api->loader, fields, api->workspace, &key)) {
        return sg_api_invalid(api);
    }

    excess = sg_key_excess(&key, api->manager);
    if (excess == NULL) {
        return NGX_OK;
    }

    (void) sg_api_fail(api, SG_RIGHTS_EXCEEDED,
                       "By its \"%s\", that key may do more than yours.",
                       excess);
    (void) json_object_set_new(json_object_get(api->answer, "error"), "details",
                               json_pack("{ss}", "field", excess));

    return NGX_DONE;
}


/*
 * Gives the body the fields that it leaves out, and puts the new key under the
 * manager's ceiling.  False without memory.
 */
static bool
sg_account_key_inherit(json_t *body, json_t *manager)
{
    int         failed = 0;
    json_t     *value;
    const char *name;

    if (sg_reader_get(body, "rate") == NULL
        && sg_reader_get(manager, "rate_within_plan"))
    {
        failed |= json_object_set(body, "rate_within_plan",
                                  sg_reader_get(manager, "rate_within_plan"));
    }

    json_object_foreach(manager, name, value)
    {
        if (sg_str_among(sg_cstr(name), SG_INHERITED_FIELDS)
            && sg_reader_get(body, name) == NULL)
        {
            failed |= json_object_set(body, name, value);
        }
    }

    if (sg_reader_get(manager, "monthly_credits")) {
        failed |= json_object_update_new(
            body, json_pack("{sO sO}", "maker_ceiling",
                            sg_reader_get(manager, "ceiling"), "maker_credits",
                            sg_reader_get(manager, "monthly_credits")));
    }

    return !failed;
}


/*
 * If the plan bounds the manager's rate, it goes on bounding the new key's.
 * Otherwise that key would keep a large plan's rate on a small one.
 */
static bool
sg_account_key_bind_rate(json_t *body, json_t *manager)
{
    if (sg_reader_get(body, "rate") == NULL
        || (sg_reader_get(manager, "rate")
            && !json_is_true(json_object_get(manager, "rate_within_plan"))))
    {
        return true;
    }

    return json_object_set_new(body, "rate_within_plan", json_true()) == 0;
}


ngx_int_t
sg_account_key_check_new(sg_api_t *api)
{
    json_t   *manager, *fields;
    ngx_int_t rc = NGX_ERROR;

    if (!sg_reader_object(&api->loader.reader, api->body,
                          "id manage " SG_INHERITED_FIELDS))
    {
        return sg_api_invalid(api);
    }

    manager = sg_stored_key(api);
    fields = manager && sg_account_key_inherit(api->body, manager)
                 ? json_copy(api->body)
                 : NULL;

    if (json_dumpb(fields, NULL, 0, JSON_COMPACT) > SG_MAX_KEY_SIZE) {
        rc = sg_api_fail(
            api, SG_REQUEST_TOO_LARGE,
            "A key's fields may have %d bytes at most, with those that it inherits.",
            SG_MAX_KEY_SIZE);

    } else if (json_object_set_new(fields, "id", json_string("new")) == 0) {

        /* The loader needs an id.  The next step checks or makes the real one. */

        rc = sg_account_key_check(api, fields);
    }

    if (rc == NGX_OK && !sg_account_key_bind_rate(api->body, manager)) {
        rc = NGX_ERROR;
    }

    json_decref(fields);
    json_decref(manager);

    return rc;
}


ngx_int_t
sg_account_key_check_stored(sg_api_t *api)
{
    json_t   *fields = sg_stored_key(api);
    json_t   *expires = json_object_get(api->body, "expires");
    ngx_int_t rc = fields ? sg_account_key_check(api, fields) : NGX_ERROR;

    if (rc == NGX_OK && expires) {
        rc = json_object_set(fields, "expires", expires) == 0
                 ? sg_account_key_check(api, fields)
                 : NGX_ERROR;
    }

    json_decref(fields);

    return rc;
}
