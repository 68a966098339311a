#include "api/status/sg_job_metrics.h"

#include "api/status/sg_prometheus.h"
#include "gate/response/sg_answer.h"
#include "store/jobs/sg_spool_space.h"
#include "store/jobs/sg_tasks.h"


/* A file system that has not answered for so many ms counts as away. */
#define SG_SPOOL_TIMEOUT 10000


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

    sg_metric(b, "runners", sg_api_number(api, 0), "Runners that are alive.");
    sg_metric(b, "claims_failing", sg_api_text(api, 1).len != 0,
              "Whether runners' claims of tasks fail; health says why.");

    if (sg_api_number(api, 2) != SG_UNKNOWN) {
        sg_metric_head(
            b, "backlog_age_seconds", "gauge",
            "The longest that a task has been waiting for a runner.");
        sg_append(b, "scrapegate_backlog_age_seconds %.3f\n",
                  (double) sg_api_number(api, 2) / 1000);
    }

    sg_metric_head(b, "waiting_jobs_by_reason", "gauge",
                   "Batches that cannot go on, by the code in their progress.");

    for (i = 3; i < sg_api_result_count(api); i += 2) {
        code = sg_api_text(api, i);
        total += sg_api_number(api, i + 1);
        sg_append(b, "scrapegate_waiting_jobs_by_reason{code=\"%V\"} %L\n",
                  &code, (int64_t) sg_api_number(api, i + 1));
    }

    sg_metric(b, "waiting_jobs", total, "Batches that cannot go on.");

    return NGX_OK;
}


static double
sg_disk_part_free(sg_disk_t disk)
{
    return (double) disk.free / (double) disk.size;
}


/* Of several spools, the one with the smallest part free counts. */
ngx_int_t
sg_spool_metrics_add(sg_api_t *api)
{
    bool                    up = true;
    const sg_spool_space_t *space, *fullest = NULL;

    if (api->conf->spools == NULL) {
        return NGX_OK;
    }

    for (space = api->conf->spools; space; space = space->next) {
        if (space->disk.size == SG_DISK_UNKNOWN
            || ngx_current_msec - space->measured_at > SG_SPOOL_TIMEOUT)
        {
            up = false;

        } else if (fullest == NULL
                   || sg_disk_part_free(space->disk)
                          < sg_disk_part_free(fullest->disk))
        {
            fullest = space;
        }
    }

    sg_metric(api->text, "spool_up", up,
              "Whether the file system of every spool answers.");

    if (fullest) {
        sg_metric(api->text, "spool_free_bytes", fullest->disk.free,
                  "The free space of the spool's file system.");
        sg_metric(api->text, "spool_size_bytes", fullest->disk.size,
                  "The size of the spool's file system.");
    }

    return NGX_OK;
}
