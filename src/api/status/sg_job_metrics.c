#include "api/status/sg_job_metrics.h"

#include "api/status/sg_prometheus.h"
#include "gate/response/sg_answer.h"
#include "store/jobs/sg_spool_space.h"
#include "store/jobs/sg_tasks.h"


ngx_int_t
sg_job_metrics_ask(sg_api_t *api)
{
    if (!sg_store_needs_runners(api->conf)) {
        return NGX_OK;
    }

    return sg_job_health(sg_api_optional_store_call(api),
                         sg_task_lease_ttl(api->conf));
}


ngx_int_t
sg_job_metrics_add(sg_api_t *api)
{
    size_t     i;
    uint64_t   total = 0;
    sg_str_t   code;
    ngx_buf_t *b = api->text;

    if (api->store_call.result == NULL) {
        return NGX_OK;
    }

    sg_metric(b, "runners", sg_api_number(api, SG_JOB_HEALTH_RUNNERS),
              "Runners that are alive.");
    sg_metric(b, "claims_failing",
              sg_api_text(api, SG_JOB_HEALTH_CLAIM_FAILURE).len != 0,
              "Whether runners' claims of tasks fail; health says why.");

    if (sg_api_number(api, SG_JOB_HEALTH_BACKLOG_AGE) != SG_UNKNOWN) {
        sg_metric_head(
            b, "backlog_age_seconds", "gauge",
            "The longest that a task has been waiting for a runner.");
        sg_append(b, "scrapegate_backlog_age_seconds %.3f\n",
                  (double) sg_api_number(api, SG_JOB_HEALTH_BACKLOG_AGE)
                      / 1000);
    }

    sg_metric_head(b, "waiting_jobs_by_reason", "gauge",
                   "Batches that cannot go on, by the code in their progress.");

    for (i = SG_JOB_HEALTH_REASONS; i < sg_api_result_count(api); i += 2) {
        code = sg_api_text(api, i);
        total += sg_api_number(api, i + 1);
        sg_append(b, "scrapegate_waiting_jobs_by_reason{code=\"%V\"} %L\n",
                  &code, (int64_t) sg_api_number(api, i + 1));
    }

    sg_metric(b, "waiting_jobs", total, "Batches that cannot go on.");

    return NGX_OK;
}


ngx_int_t
sg_spool_metrics_add(sg_api_t *api)
{
    sg_disk_t fullest;

    if (api->conf->spools == NULL) {
        return NGX_OK;
    }

    sg_metric(api->text, "spool_up",
              sg_spool_space_fullest(api->conf, &fullest),
              "Whether the file system of every spool answers.");

    if (fullest.size != SG_DISK_UNKNOWN) {
        sg_metric(api->text, "spool_free_bytes", fullest.free,
                  "The free space of the spool's file system.");
        sg_metric(api->text, "spool_size_bytes", fullest.size,
                  "The size of the spool's file system.");
    }

    return NGX_OK;
}
