#include "api/admin/sg_admin_keys.h"

#include "api/admin/sg_admin_registry.h"
#include "api/sg_api_json.h"
#include "core/accounts/sg_key_loader.h"
#include "os/sg_random.h"

#include <inttypes.h>


/*
 * Whether a customer makes the key, and its id and digest from sg_key_prepare(),
 * as three arguments for json_pack()'s "iOO".
 */
#define sg_new_key(api)                                                        \
    (api)->manager != NULL, json_object_get((api)->answer, "id"),              \
        json_object_get((api)->answer, "sha256")


/*
 * sg_load_key() needs a workspace.  This empty one is enough to check a key's
 * own fields.
 */
static const sg_workspace_t sg_any_workspace;


json_t *
sg_admin_key_json(sg_api_t *api, sg_str_t sha256, sg_str_t text)
{
    bool        valid;
    json_t     *shown = sg_json_parse(text, &api->error);
    sg_key_t    key = { .expires = INT64_MAX };
    sg_reader_t reader = api->loader.reader;

    valid = sg_reader_time(&reader, shown, "expires", &key.expires)
            && sg_reader_boolean(&reader, shown, "revoked", &key.revoked)
            && sg_key_valid(&key, ngx_time());

    (void) json_object_update_new(
        shown,
        json_pack("{ss% sb}", "sha256", sg_packed(sha256), "valid", valid));

    return shown;
}


void
sg_admin_key_hide_ceilings(json_t *shown)
{
    (void) json_object_del(shown, "ceiling");
    (void) json_object_del(shown, "maker_ceiling");
}


/*
 * A new key's credits are counted under a name from its digest, which rotation
 * passes on.  Its id would not do: a later key may have that too.
 */
static void
sg_key_name_ceiling(json_t *key, const char *sha256)
{
    if (sg_reader_get(key, "monthly_credits")
        && sg_reader_get(key, "ceiling") == NULL)
    {
        (void) json_object_set_new(
            key, "ceiling",
            json_sprintf("%016" PRIx64, sg_fingerprint(0, sg_cstr(sha256))));
    }
}


/*
 * Makes a key from the body, and prepares api->answer.  If the body has a
 * "sha256", that key is imported; otherwise a random one is generated.  Sets
 * *stored to the JSON text that the registry is to keep.
 */
static ngx_int_t
sg_key_prepare(sg_api_t *api, sg_str_t *stored)
{
    bool         imported = sg_reader_get(api->body, "sha256");
    sg_str_t     text;
    sg_key_t     key = { 0 };
    sg_new_key_t generated;

    if (imported && !sg_load_digest(&api->loader, api->body, &key.digest)) {
        return sg_api_invalid(api);
    }

    if (imported) {
        sg_digest_hex(&key.digest, generated.sha256);

    } else if (!sg_random_key(&generated)) {
        return NGX_ERROR;
    }

    if (sg_reader_get(api->body, "id") == NULL) {
        (void) json_object_set_new(
            api->body, "id", json_sprintf(SG_KEY_ID_FORMAT, generated.sha256));
    }

    sg_key_name_ceiling(api->body, generated.sha256);

    if (!sg_load_key(&api->loader, api->body, &sg_any_workspace, &key)
        || !sg_load_text(&api->loader, api->body, &text))
    {
        return sg_api_invalid(api);
    }

    if (imported && sg_accounts_find(api->conf->accounts, &key.digest)) {
        return sg_api_fail(api, SG_DEFINED_IN_FILE, NULL);
    }

    if (!imported && !sg_key_valid(&key, ngx_time())) {
        (void) sg_reader_fail(&api->loader.reader,
                              key.revoked ? "revoked" : "expires",
                              "the new key would not be valid");
        return sg_api_invalid(api);
    }

    api->answer = sg_admin_key_json(api, sg_cstr(generated.sha256), text);

    if (api->manager) {
        sg_admin_key_hide_ceilings(api->answer);
    }

    if (!imported
        && json_object_set_new(api->answer, "key", json_string(generated.text))
               != 0)
    {
        return NGX_ERROR;
    }

    *stored = text;

    return NGX_OK;
}


ngx_int_t
sg_admin_key_add(sg_api_t *api)
{
    sg_str_t  text = sg_literal("");
    ngx_int_t rc;

    if (!sg_reader_object(&api->loader.reader, api->body, SG_KEY_FIELDS)) {
        return sg_api_invalid(api);
    }

    rc = sg_key_prepare(api, &text);
    if (rc != NGX_OK) {
        return rc;
    }

    return sg_admin_registry_call(
        api, "add_key", json_pack("[iOOs%]", sg_new_key(api), sg_packed(text)));
}


static ngx_int_t
sg_key_call_registry(sg_api_t *api, const char *operation)
{
    if (!sg_load_id(&api->loader, "key_id", api->name, &api->name)) {
        return sg_api_invalid(api);
    }

    return sg_admin_registry_call(api, operation,
                                  json_pack("[s%]", sg_packed(api->name)));
}


ngx_int_t
sg_admin_key_get(sg_api_t *api)
{
    return sg_key_call_registry(api, "get_key");
}


/*
 * Refuses to revoke or rotate a key whose digest is also in the accounts file,
 * because it would go on working.
 */
ngx_int_t
sg_admin_key_require_editable(sg_api_t *api)
{
    sg_digest_t digest;

    if (sg_admin_registry_refused(api)) {
        return NGX_DONE;
    }

    if (sg_digest_parse(sg_api_text(api, SG_REGISTRY_DATA), &digest)
        && sg_accounts_find(api->conf->accounts, &digest))
    {
        return sg_api_fail(api, SG_DEFINED_IN_FILE, NULL);
    }

    return NGX_OK;
}


ngx_int_t
sg_admin_key_remove(sg_api_t *api)
{
    return sg_key_call_registry(api, "remove_key");
}


/*
 * Sets *text to what the registry is to keep of the old key: its fields, with
 * "replaced_by" and an expiry at the end of the grace period, unless it expires
 * sooner anyway.  With no grace the text is empty, which removes the key.
 */
static bool
sg_key_start_grace(sg_api_t *api, json_t *old, uint64_t grace, sg_str_t *text)
{
    int64_t expires = INT64_MAX;

    *text = sg_literal("");

    if (grace == 0) {
        return true;
    }

    return json_object_set(old, "replaced_by",
                           json_object_get(api->answer, "id"))
               == 0
           && sg_reader_time(&api->loader.reader, old, "expires", &expires)
           && (expires <= ngx_time() + (int64_t) (grace / 1000)
               || json_object_set_new(old, "expires",
                                      sg_api_time_json(grace + 499))
                      == 0)
           && sg_load_text(&api->loader, old, text);
}


/*
 * Prepares the new key.  It has the old key's fields, except for the id and any
 * that the body gives.
 */
static ngx_int_t
sg_key_inherit(sg_api_t *api, json_t *old, sg_str_t *text)
{
    sg_str_t successor = sg_json_text(json_object_get(old, "replaced_by"));

    /*
     * A key that was rotated before expires with its grace period, and a new
     * key must not inherit that.
     */
    if (successor.len) {
        return sg_api_fail(api, SG_STATE_CONFLICT,
                           "Key \"%V\" has replaced it; rotate that one.",
                           &successor);
    }

    if (json_object_update_missing(api->body, old) != 0) {
        return NGX_ERROR;
    }

    return sg_key_prepare(api, text);
}


ngx_int_t
sg_admin_key_rotate(sg_api_t *api)
{
    json_t   *old;
    uint64_t  grace = 0;
    sg_str_t  text, old_text, stored = sg_api_text(api, SG_REGISTRY_DATA + 1);
    ngx_int_t rc;

    if (!sg_reader_object(&api->loader.reader, api->body, "grace id expires")
        || !sg_reader_duration(&api->loader.reader, api->body, "grace", &grace))
    {
        return sg_api_invalid(api);
    }

    /* A null keeps the old key's id from being inherited. */
    if (sg_reader_get(api->body, "id") == NULL) {
        (void) json_object_set_new(api->body, "id", json_null());
    }

    (void) json_object_del(api->body, "grace");

    old = sg_json_parse(stored, &api->error);

    rc = sg_key_inherit(api, old, &text);

    if (rc == NGX_OK && !sg_key_start_grace(api, old, grace, &old_text)) {
        rc = NGX_ERROR;
    }

    json_decref(old);

    if (rc != NGX_OK) {
        return rc;
    }

    /* The audit line shows the body, so put the grace back, in seconds. */
    (void) json_object_set_new(api->body, "grace",
                               json_integer((json_int_t) (grace / 1000)));

    return sg_admin_registry_call(
        api, "rotate_key",
        json_pack("[iOOs%s%s%s%]", sg_new_key(api), sg_packed(text),
                  sg_packed(api->name), sg_packed(stored),
                  sg_packed(old_text)));
}
