/*
 * nginx's lists of headers.
 */

#ifndef SG_HEADER_H
#define SG_HEADER_H

#include "conf/sg_conf.h"


typedef struct {
    ngx_list_part_t *part;
    ngx_uint_t       i;
} sg_header_walk_t;

typedef struct {
    sg_str_t name;
    uint64_t value;
} sg_number_header_t;


#define sg_header_walk(list) ((sg_header_walk_t){ &(list)->part, 0 })

/* The next header of that name in any letter case, or NULL. */
ngx_table_elt_t *sg_header_next(sg_header_walk_t *walk, sg_str_t name);
ngx_table_elt_t *sg_header_find(ngx_list_t *list, const char *name);

/* Whether the first header of that name has this value, in any letter case. */
bool sg_header_is(ngx_list_t *list, const char *name, const char *value);

/* Whether there is a Content-Encoding other than "identity". */
bool sg_header_is_coded(ngx_list_t *list);

/* The name and the value must last as long as the request. */
ngx_int_t sg_header_add(ngx_list_t *list, const char *name, sg_str_t value);

/* Adds to the answer, with ngx_sprintf()'s formats and 128 bytes at most. */
ngx_int_t sg_header_printf(ngx_http_request_t *r, const char *name,
                           const char *format, ...);

void sg_header_remove_from(ngx_list_t *list, const char *name);

#define sg_header_remove(r, name)                                              \
    sg_header_remove_from(&(r)->headers_out.headers, name)

/* The same, in place of any header of that name that the backend sent. */
#define sg_header_set(r, name, ...)                                            \
    (sg_header_remove(r, name), sg_header_printf(r, name, __VA_ARGS__))

ngx_int_t sg_header_set_number(ngx_http_request_t *r, const char *name,
                               uint64_t n);

/* Sets several, with one walk through the backend's headers. */
ngx_int_t sg_header_set_numbers(ngx_http_request_t       *r,
                                const sg_number_header_t *headers, size_t n);

#endif
