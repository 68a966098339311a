#include "api/account/sg_account_routes.h"

#include "api/history/sg_change_list.h"
#include "api/sg_api_input.h"
#include "api/sg_service.h"


/* clang-format off */

/*
 * These routes need no token: the gate has verified the caller's key in the
 * access phase.
 */
static const sg_api_route_t sg_account_routes[] = {

    { "GET", "changes", SG_ROLE_ANYONE, NULL,
      { sg_api_require_caller, sg_change_list_read, sg_change_list_answer } },
};

/* clang-format on */


ngx_int_t
sg_account_handler(ngx_http_request_t *r)
{
    return sg_service_run(r, sg_account_routes, sg_countof(sg_account_routes));
}
