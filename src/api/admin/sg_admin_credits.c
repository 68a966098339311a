#include "api/admin/sg_admin_credits.h"

#include "api/sg_api_json.h"
#include "gate/request/sg_header.h"
#include "store/limits/sg_credits.h"


ngx_int_t
sg_admin_credits_require_metered(sg_api_t *api)
{
    if (!sg_is_metered(api->workspace)) {
        return sg_api_fail(
            api, SG_STATE_CONFLICT,
            "The workspace has no \"monthly_credits\", and so is not metered.");
    }

    return NGX_OK;
}


ngx_int_t
sg_admin_credits_get(sg_api_t *api)
{
    return sg_credits_show(sg_api_store_call(api), api->workspace);
}


static sg_str_t
sg_admin_credits_receipt(sg_api_t *api)
{
    ngx_table_elt_t *h = sg_header_find(&api->r->headers_in.headers,
                                        "Idempotency-Key");

    return h ? sg_view(h->value) : sg_literal("");
}


/* Credits are taken back only where a history tells the customer so. */
static bool
sg_admin_credits_read_added(sg_api_t *api, const char *field, int64_t max,
                            int64_t *added)
{
    sg_reader_t *reader = &api->loader.reader;

    return sg_reader_require(reader, api->body, field)
           && sg_reader_integer(reader, api->body, field, -max, max, added)
           && (*added >= 0 || api->conf->history.days
               || sg_reader_fail(
                   reader, field,
                   "may be negative only with \"scrapegate_history\""));
}


ngx_int_t
sg_admin_credits_add(sg_api_t *api)
{
    sg_reader_t *reader = &api->loader.reader;

    if (!sg_reader_object(reader, api->body, "add")
        || !sg_admin_credits_read_added(api, "add", SG_MAX_CREDITS,
                                        &api->credits_to_add)
        || (api->credits_to_add == 0
            && !sg_reader_fail(reader, "add", "must not be 0")))
    {
        return sg_api_invalid(api);
    }

    return sg_credits_add(sg_api_store_call(api), api->workspace,
                          api->credits_to_add, sg_admin_credits_receipt(api));
}


ngx_int_t
sg_admin_credits_set(sg_api_t *api)
{
    sg_reader_t        *reader = &api->loader.reader;
    sg_credit_figures_t figures = { .starts = INT64_MAX };

    if (!sg_reader_object(reader, api->body,
                          "used added covered period_start restored")
        || !sg_reader_require(reader, api->body, "used")
        || !sg_admin_credits_read_added(api, "added", SG_MAX_BALANCE,
                                        &figures.added)
        || !sg_reader_integer(reader, api->body, "used", 0, SG_MAX_BALANCE,
                              &figures.used)
        || !sg_reader_integer(reader, api->body, "covered", 0, SG_MAX_CREDITS,
                              &figures.covered)
        || !sg_reader_time(reader, api->body, "period_start", &figures.starts)
        || !sg_reader_boolean(reader, api->body, "restored", &figures.restored))
    {
        return sg_api_invalid(api);
    }

    return sg_credits_set(sg_api_store_call(api), api->workspace, &figures,
                          api->conf->history.days
                              ? sg_admin_credits_receipt(api)
                              : sg_literal(""));
}


ngx_int_t
sg_admin_credits_answer(sg_api_t *api)
{
    /* What an earlier request with the same Idempotency-Key added, or 0. */
    int64_t earlier = sg_api_number(api, SG_BALANCE_EARLIER);

    if (earlier && earlier != api->credits_to_add) {
        return sg_api_fail(api, SG_STATE_CONFLICT,
                           "That Idempotency-Key was used to add %L credits.",
                           earlier);
    }

    if (sg_api_number(api, SG_BALANCE_REFUSED)) {
        return sg_api_fail(
            api, SG_STATE_CONFLICT,
            "The workspace has only %L credits left, so no more can be taken back.",
            (int64_t) sg_api_number(api, SG_BALANCE_LEFT));
    }

    /*
     * api->name goes into the audit line.  Mark a repeated top-up there, or the
     * log would suggest that the credits were added twice.
     */

    if (earlier) {
        api->name = sg_literal("(a repeat, which adds nothing)");
    }

    return sg_api_reply(api, NGX_HTTP_OK, sg_api_balance_json(api));
}
