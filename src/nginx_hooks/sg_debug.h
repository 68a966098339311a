/*
 * The module's lines in the debug log.  They appear with "error_log FILE debug"
 * or "debug_http" on an nginx that was built --with-debug.  Never give one a
 * key, a token, a ticket, a URL or the arguments of a store call.
 */

#ifndef SG_DEBUG_H
#define SG_DEBUG_H

#include <ngx_config.h>
#include <ngx_core.h>


#if (NGX_DEBUG)
#define SG_DEBUG 1
#else
#define SG_DEBUG 0
#endif

/* Unlike ngx_log_debug(), it is compiled in every build, and so cannot rot. */
#define sg_debug(log, ...)                                                     \
    do {                                                                       \
        if (SG_DEBUG && ((log)->log_level & NGX_LOG_DEBUG_HTTP)) {             \
            ngx_log_error_core(NGX_LOG_DEBUG, log, 0,                          \
                               "scrapegate: " __VA_ARGS__);                    \
        }                                                                      \
    } while (0)

#endif
