/*
 * How much room each spool's file system has.  Asking may block, as on NFS, and
 * a runner's report must wait for no thread.  So every worker has a thread ask
 * once a second, and keeps the answer.
 */

#ifndef SG_SPOOL_SPACE_H
#define SG_SPOOL_SPACE_H

#include "jobs/sg_disk.h"
#include "store/sg_store_conf.h"


struct sg_spool_space_s {
    sg_spool_space_t *next;
    const char       *path;
    uint64_t          retention;   /* the longest of its locations, in ms */
    sg_disk_t         disk;        /* as last measured */
    ngx_msec_t        measured_at; /* or when it was first asked */
    bool              answered;

    void        *threads;
    void        *task;     /* an ngx_thread_task_t */
    sg_disk_t    measured; /* belongs to the thread */
    ngx_atomic_t due;
};


/* Adds a spool to conf->spools, unless it is there.  "path" ends with a NUL. */
ngx_int_t sg_spool_space_add(ngx_conf_t *cf, sg_store_conf_t *conf,
                             const char *path, uint64_t retention,
                             void *threads);

/* Call this several times a second. */
void sg_spool_space_refresh(const sg_store_conf_t *conf);

/* The free bytes, or SG_UNKNOWN, as also for a spool of other gates only. */
int64_t sg_spool_space_free(const sg_store_conf_t *conf, const char *path);

/*
 * Gives the file system with the smallest part free, or SG_DISK_UNKNOWN twice.
 * Returns false if any has given an error, or no answer for 10 s.
 */
bool sg_spool_space_fullest(const sg_store_conf_t *conf, sg_disk_t *fullest);

#endif
