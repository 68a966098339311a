/*
 * Finds one of nginx's modules by its name.  Its symbol cannot be linked, since
 * nginx may be built without it.
 */

#ifndef SG_MODULES_H
#define SG_MODULES_H

#include <ngx_config.h>
#include <ngx_core.h>


/* NULL if this nginx lacks it. */
static inline ngx_module_t *
sg_module_find(ngx_conf_t *cf, const char *name)
{
    ngx_module_t **module = cf->cycle->modules;

    while (*module && ngx_strcmp((*module)->name, name) != 0) {
        module++;
    }

    return *module;
}

#endif
