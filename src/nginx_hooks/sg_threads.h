/*
 * nginx's default thread pool.  With --with-compat, the nginx that loads the
 * module may have no threads, so its functions are linked weakly.
 */

#ifndef SG_THREADS_H
#define SG_THREADS_H

#include <ngx_config.h>
#include <ngx_core.h>

#if (NGX_THREADS)

#include <ngx_thread_pool.h>

#pragma weak ngx_thread_pool_add
#pragma weak ngx_thread_task_post

/* The pool, or NULL if nginx has no threads. */
#define sg_threads_pool(cf)                                                    \
    (ngx_thread_pool_add ? ngx_thread_pool_add(cf, NULL) : NULL)

#else

#define sg_threads_pool(cf) NULL

#endif

#endif
