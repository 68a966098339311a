#include "store/accounts/sg_stored_plan.h"

#include "core/base/sg_calendar.h"
#include "store/accounts/sg_next_plan.h"
#include "store/accounts/sg_registry.h"
#include "store/sg_layout.h"
#include "store/sg_node.h"


#define sg_field_text(fields, name) sg_json_text(json_object_get(fields, name))


static int64_t
sg_stored_plan_date(json_t *fields)
{
    int64_t starts;

    return sg_time_parse(sg_field_text(fields, "next_plan_at"), &starts)
               ? starts
               : SG_UNDATED;
}


bool
sg_stored_plan_is_outdated(json_t *fields)
{
    int64_t  starts;
    sg_str_t next = sg_field_text(fields, "next_plan");

    if (next.len == 0 || !sg_accounts_plan(sg_node.conf->accounts, next)) {
        return false;
    }

    starts = sg_stored_plan_date(fields);

    return sg_node_knows_time(SG_ACCOUNTS_TAG)
           && sg_node_time_has_come(SG_ACCOUNTS_TAG, starts);
}


void
sg_stored_plan_advance(json_t *fields)
{
    if (sg_stored_plan_is_outdated(fields)
        && json_object_set(fields, "plan", json_object_get(fields, "next_plan"))
               == 0)
    {
        (void) json_object_del(fields, "next_plan");
        (void) json_object_del(fields, "next_plan_at");
    }
}


ngx_int_t
sg_stored_plan_list(sg_store_call_t *call, sg_str_t workspace, sg_str_t text)
{
    ngx_int_t  rc;
    sg_error_t error;
    json_t    *fields = sg_json_parse(text, &error);

    if (fields == NULL) {
        return sg_store_call_finish(call, NULL);
    }

    rc = sg_next_plan_list(call, workspace, sg_field_text(fields, "plan"),
                           sg_field_text(fields, "next_plan"),
                           sg_stored_plan_date(fields));
    json_decref(fields);

    return rc;
}


ngx_int_t
sg_stored_plan_rewrite(sg_store_call_t *call, sg_str_t workspace, sg_str_t text)
{
    char      *advanced;
    sg_error_t error;
    json_t    *args, *fields = sg_json_parse(text, &error);

    sg_stored_plan_advance(fields);

    advanced = json_dumps(fields, JSON_COMPACT | JSON_SORT_KEYS);
    args = json_pack("[ss%]", advanced, sg_packed(text));

    free(advanced);
    json_decref(fields);

    return sg_registry_call(call, "put_workspace", workspace, args);
}
