#include "store/jobs/sg_spool_space.h"

#include "nginx_hooks/sg_event.h"
#include "nginx_hooks/sg_threads.h"
#include "store/sg_script_values.h"
#include "store/sg_zone.h"


#define SG_MEASURE_INTERVAL 1000

/* A file system that has not answered for so many ms counts as away. */
#define SG_SPOOL_TIMEOUT 10000

/* NOLINTNEXTLINE(misc-redundant-expression) */
_Static_assert(SG_DISK_UNKNOWN == SG_UNKNOWN, "the scripts get it as it is");


static sg_spool_space_t *
sg_spool_space_find(const sg_store_conf_t *conf, const char *path)
{
    sg_spool_space_t *space = conf->spools;

    while (space && ngx_strcmp(space->path, path) != 0) {
        space = space->next;
    }

    return space;
}


ngx_int_t
sg_spool_space_add(ngx_conf_t *cf, sg_store_conf_t *conf, const char *path,
                   uint64_t retention, void *threads)
{
    sg_spool_space_t *space = sg_spool_space_find(conf, path);

    if (space) {
        space->retention = ngx_max(space->retention, retention);
        return NGX_OK;
    }

    space = ngx_palloc(cf->pool, sizeof(sg_spool_space_t));
    if (space == NULL) {
        return NGX_ERROR;
    }

    *space = (sg_spool_space_t){ .next = conf->spools,
                                 .path = path,
                                 .retention = retention,
                                 .disk = { SG_DISK_UNKNOWN, SG_DISK_UNKNOWN },
                                 .threads = threads };
    conf->spools = space;

    return NGX_OK;
}


int64_t
sg_spool_space_free(const sg_store_conf_t *conf, const char *path)
{
    sg_spool_space_t *space = sg_spool_space_find(conf, path);

    return space ? space->disk.free : SG_UNKNOWN;
}


static double
sg_disk_part_free(sg_disk_t disk)
{
    return (double) disk.free / (double) disk.size;
}


bool
sg_spool_space_fullest(const sg_store_conf_t *conf, sg_disk_t *fullest)
{
    bool                    up = true;
    const sg_spool_space_t *space;

    *fullest = (sg_disk_t){ SG_DISK_UNKNOWN, SG_DISK_UNKNOWN };

    for (space = conf->spools; space; space = space->next) {
        if (ngx_current_msec - space->measured_at > SG_SPOOL_TIMEOUT) {
            up = false;

        } else if (space->disk.size == SG_DISK_UNKNOWN) {
            up = up && !space->answered;

        } else if (fullest->size == SG_DISK_UNKNOWN
                   || sg_disk_part_free(space->disk)
                          < sg_disk_part_free(*fullest))
        {
            *fullest = space->disk;
        }
    }

    return up;
}


#if (NGX_THREADS)

static void
sg_spool_space_in_thread(void *data, ngx_log_t *log)
{
    sg_spool_space_t *space = data;

    space->measured = sg_disk_measure(space->path);
}


static void
sg_spool_space_measured(ngx_event_t *ev)
{
    sg_spool_space_t *space = sg_container(ev, ngx_thread_task_t, event)->ctx;

    space->disk = space->measured;
    space->measured_at = ngx_current_msec;
    space->answered = true;
}


/* A file system that hangs keeps one thread, since its task stays active. */
static void
sg_spool_space_measure(sg_spool_space_t *space)
{
    ngx_thread_task_t *task = space->task;

    if (task == NULL) {
        task = ngx_pcalloc(ngx_cycle->pool, sizeof(ngx_thread_task_t));
        space->task = task;
        space->measured_at = ngx_current_msec;
    }

    if (task == NULL || task->event.active) {
        return;
    }

    task->ctx = space;
    task->handler = sg_spool_space_in_thread;
    sg_event_init(&task->event, sg_spool_space_measured, ngx_cycle->log);

    (void) ngx_thread_task_post(space->threads, task);
}


#else

static void
sg_spool_space_measure(sg_spool_space_t *space)
{
}


#endif


void
sg_spool_space_refresh(const sg_store_conf_t *conf)
{
    sg_spool_space_t *space;

    for (space = conf->spools; space; space = space->next) {
        if (sg_interval_due(&space->due, SG_MEASURE_INTERVAL)) {
            sg_spool_space_measure(space);
        }
    }
}
