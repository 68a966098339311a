#include "api/admin/sg_admin_rekey.h"

#include "api/sg_api_json.h"
#include "api/sg_reply.h"
#include "core/accounts/sg_key_loader.h"
#include "jobs/sg_task.h"
#include "nginx_hooks/sg_debug.h"
#include "store/accounts/sg_registry.h"
#include "store/jobs/sg_tasks.h"

#include <sg_scripts.h>


/* Each waits so many ms longer than the last, which makes 3.6 minutes. */
#define SG_MAX_RESTARTS  30
#define SG_RESTART_DELAY 500

static sg_script_t sg_replace_spec_script = { SG_SCRIPT_REPLACE_SPEC };


/* How often the batch has been restarted since its last outcome or resume. */
static int64_t
sg_rekey_restarts(sg_api_t *api)
{
    json_t *last = sg_task_get(api->task, "spec.rekeyed");

    if (sg_task_number(last, "run") != sg_task_number(api->task, "spec.run")
        || sg_task_number(last, "done")
               != sg_task_number(api->body, "state.done"))
    {
        return 0;
    }

    return sg_task_number(last, "restarts");
}


static bool
sg_rekey_is_due(sg_api_t *api)
{
    return sg_task_is(api->body, "end", "failed")
           && sg_task_is(api->body, "state.stopped.code",
                         sg_refusals[SG_API_KEY_INVALID].code)
           && sg_task_is(api->task, "kind", "batch")
           && !sg_task_flag(api->task, "cancelled")
           && sg_rekey_restarts(api) < SG_MAX_RESTARTS;
}


static const sg_key_t *
sg_rekey_find_in_file(sg_api_t *api)
{
    size_t                i;
    const sg_workspace_t *workspace = api->search->workspace;
    sg_str_t              id = sg_cstr(sg_task_text(api->task, "spec.key_id"));

    for (i = 0; workspace && i < workspace->nkeys; i++) {
        if (sg_str_eq(workspace->keys[i].id, id)) {
            return &workspace->keys[i];
        }
    }

    return NULL;
}


/* Leaves a result as that of registry.lua's last_successor(). */
ngx_int_t
sg_admin_rekey_find(sg_api_t *api)
{
    char            hex[SG_DIGEST_HEX_LEN + 1];
    const sg_key_t *key;

    if (!sg_rekey_is_due(api)) {
        return NGX_OK;
    }

    key = sg_rekey_find_in_file(api);

    if (key) {
        sg_digest_hex(&key->digest, hex);

        return sg_store_call_finish(sg_api_store_call(api),
                                    json_pack("[iiss%]", SG_REGISTRY_DONE, 0,
                                              hex, sg_packed(key->text)));
    }

    if (!api->conf->registry) {
        return sg_store_call_finish(sg_api_store_call(api),
                                    json_pack("[ii]", SG_REGISTRY_NO_KEY, 0));
    }

    return sg_registry_call(
        sg_api_store_call(api), "last_successor",
        sg_cstr(sg_task_text(api->task, "workspace")),
        json_pack("[s]", sg_task_text(api->task, "spec.key")));
}


/* Loads the key that sg_admin_rekey_find() has found, if it is a valid one. */
static bool
sg_rekey_load(sg_api_t *api, sg_key_t *key)
{
    static const sg_workspace_t any;

    bool    valid;
    json_t *fields;

    if (sg_api_number(api, 0) != SG_REGISTRY_DONE) {
        return false;
    }

    fields = sg_json_parse(sg_api_text(api, 3), &api->error);
    valid = fields && sg_load_key(&api->loader, fields, &any, key)
            && sg_key_valid(key, ngx_time());
    json_decref(fields);

    return valid;
}


/* Makes the report one that has the batch run again after the delay. */
static bool
sg_rekey_rewrite_report(sg_api_t *api, int64_t delay)
{
    (void) json_object_del(api->body, "end");
    (void) json_object_del(sg_task_get(api->body, "state"), "stopped");

    return json_object_update_new(api->body,
                                  json_pack("{sI sb}", "again_ms",
                                            (json_int_t) delay, "rekeyed", 1))
           == 0;
}


ngx_int_t
sg_admin_rekey_store(sg_api_t *api)
{
    json_t  *spec, *changes;
    int64_t  run, restarts;
    sg_key_t key = { 0 };

    if (!sg_rekey_is_due(api)) {
        return NGX_OK;
    }

    if (!sg_rekey_load(api, &key)) {
        sg_debug(api->r->connection->log,
                 "job %V: no valid key follows its own", &api->id);
        return NGX_OK;
    }

    spec = sg_task_get(api->task, "spec");
    run = sg_task_number(spec, "run") + 1;
    restarts = sg_rekey_restarts(api);

    changes = json_pack("{ss% ss% sI s{sI sI sI}}", "key",
                        sg_packed(sg_api_text(api, 2)), "key_id",
                        sg_packed(key.id), "run", (json_int_t) run, "rekeyed",
                        "run", (json_int_t) run, "done",
                        (json_int_t) sg_task_number(api->body, "state.done"),
                        "restarts", (json_int_t) restarts + 1);

    if (json_object_update_new(spec, changes) != 0
        || !sg_rekey_rewrite_report(api, restarts * SG_RESTART_DELAY))
    {
        return NGX_ERROR;
    }

    sg_api_log(api, NGX_LOG_NOTICE,
               "scrapegate: job %V of %s goes on with key \"%V\"", &api->id,
               sg_task_text(api->task, "workspace"), &key.id);

    return sg_store_call_send(
        sg_api_store_call(api), &sg_replace_spec_script, SG_TASKS_TAG,
        SG_TASKS_KEYS,
        json_pack("[s%Io]", sg_packed(api->id),
                  (json_int_t) sg_task_number(api->task, "turn"),
                  sg_task_serialize(json_incref(spec))));
}


ngx_int_t
sg_admin_rekey_answer(sg_api_t *api)
{
    if (!sg_task_flag(api->body, "rekeyed")) {
        return NGX_OK;
    }

    return sg_api_fail(api, SG_STATE_CONFLICT,
                       "The job goes on with a new key, in another turn.");
}
