#include "api/jobs/sg_job_routes.h"

#include "api/jobs/sg_batch_delete.h"
#include "api/jobs/sg_batch_list.h"
#include "api/jobs/sg_batch_options.h"
#include "api/jobs/sg_batch_retry.h"
#include "api/jobs/sg_batches.h"
#include "api/jobs/sg_deliveries.h"
#include "api/jobs/sg_download.h"
#include "api/jobs/sg_inputs_download.h"
#include "api/jobs/sg_quota.h"
#include "api/jobs/sg_restore.h"
#include "api/jobs/sg_resume.h"
#include "api/jobs/sg_save.h"
#include "api/jobs/sg_stream.h"
#include "api/jobs/sg_sync_wait.h"
#include "api/jobs/sg_trigger.h"
#include "api/jobs/sg_webhook_secret.h"
#include "api/sg_api_input.h"
#include "api/sg_api_query.h"
#include "api/sg_service.h"


/* clang-format off */

#define SG_FIND_BATCH                                                         \
    sg_api_require_caller, sg_jobs_read_options, sg_jobs_task_get,            \
    sg_restore_if_lost, sg_jobs_batch_found

#define SG_TRIGGER                                                            \
    sg_api_require_caller, sg_jobs_refuse_max_cost, sg_quota_check_upload,    \
    sg_api_upload, sg_jobs_read_options, sg_trigger_from_body

#define SG_DOWNLOAD                                                           \
    sg_download_prepare, sg_download_begin, sg_stream_fill, sg_stream_send

/*
 * These routes need no token: the gate has verified the caller's key in the
 * access phase.
 */
static const sg_api_route_t sg_job_routes[] = {

    { "POST", "trigger", SG_ROLE_ANYONE, NULL,
      { SG_TRIGGER, sg_trigger_answer } },

    { "PUT", "trigger", SG_ROLE_ANYONE, NULL,
      { SG_TRIGGER, sg_trigger_answer } },

    { "POST", "scrape", SG_ROLE_ANYONE, NULL,
      { SG_TRIGGER, sg_sync_wait_begin, sg_sync_wait_poll, sg_restore_if_lost,
        sg_sync_wait_polled, SG_DOWNLOAD } },

    { "GET", "progress/*", SG_ROLE_ANYONE, NULL,
      { SG_FIND_BATCH, sg_jobs_batch_progress } },

    { "GET", "snapshots", SG_ROLE_ANYONE, NULL,
      { sg_api_require_caller, sg_api_read_paging, sg_jobs_read_options,
        sg_batch_list_begin, sg_batch_list_read, sg_batch_list_filter } },

    { "GET", "snapshot/*", SG_ROLE_ANYONE, NULL,
      { SG_FIND_BATCH, sg_jobs_batch_require_finished, SG_DOWNLOAD } },

    { "DELETE", "snapshot/*", SG_ROLE_ANYONE, NULL,
      { SG_FIND_BATCH, sg_save_deletion, sg_batch_delete, sg_batch_remove_files,
        sg_batch_deleted } },

    { "GET", "snapshot/*/parts", SG_ROLE_ANYONE, NULL,
      { SG_FIND_BATCH, sg_jobs_batch_require_finished, sg_jobs_batch_parts } },

    { "GET", "snapshot/*/inputs", SG_ROLE_ANYONE, NULL,
      { SG_FIND_BATCH, sg_inputs_download_begin, sg_stream_fill,
        sg_inputs_download_check, sg_stream_send } },

    { "POST", "snapshot/*/cancel", SG_ROLE_ANYONE, NULL,
      { SG_FIND_BATCH, sg_save_cancellation, sg_jobs_batch_cancel,
        sg_jobs_batch_found, sg_jobs_batch_progress } },

    { "POST", "snapshot/*/resume", SG_ROLE_ANYONE, NULL,
      { SG_FIND_BATCH, sg_api_require_no_fields, sg_jobs_refuse_max_cost,
        sg_resume_check, sg_resume_store, sg_resume_save, sg_resume_wake,
        sg_save_deliveries, sg_jobs_batch_progress } },

    { "POST", "snapshot/*/retry", SG_ROLE_ANYONE, NULL,
      { SG_FIND_BATCH, sg_api_require_no_fields, sg_jobs_refuse_max_cost,
        sg_batch_retry, sg_trigger_answer } },

    { "POST", "deliver/*", SG_ROLE_ANYONE, NULL,
      { SG_FIND_BATCH, sg_jobs_delivery_read, sg_download_measure,
        sg_download_measured, sg_jobs_delivery_open, sg_save_deliveries,
        sg_jobs_delivery_opened } },

    { "GET", "delivery/*", SG_ROLE_ANYONE, NULL,
      { sg_api_require_caller, sg_jobs_task_get, sg_restore_if_lost,
        sg_jobs_delivery_found, sg_jobs_delivery_show } },

    { "GET", "webhook_secret", SG_ROLE_ANYONE, NULL,
      { sg_api_require_caller, sg_restore_secret, sg_jobs_secret_get_or_set,
        sg_save_secret, sg_jobs_secret_show } },

    { "POST", "webhook_secret", SG_ROLE_ANYONE, NULL,
      { sg_api_require_caller, sg_jobs_secret_get_or_set, sg_save_secret,
        sg_jobs_secret_show } },
};

/* clang-format on */


ngx_int_t
sg_jobs_handler(ngx_http_request_t *r)
{
    return sg_service_run(r, sg_job_routes, sg_countof(sg_job_routes));
}
