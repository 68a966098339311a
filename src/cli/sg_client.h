/*
 * Calls of the admin API, over one connection.  Failures are reported here.
 */

#ifndef SG_CLIENT_H
#define SG_CLIENT_H

#include "cli/sg_cli.h"


#define SG_PATH_SIZE 1024


typedef struct {
    void       *curl;
    const char *url;
    int         url_len;
    char       *authorization; /* the header; NULL without a token */
    char       *idempotency;   /* likewise */
    const char *subject; /* what a failure is said to be about; may be NULL */
} sg_client_t;


/* Close it even if this fails. */
sg_exit_e sg_client_open(sg_client_t *client, json_t *options,
                         bool needs_token);
void      sg_client_close(sg_client_t *client);

/* "body" and "answer" may be NULL.  A failure may have an answer too. */
sg_exit_e sg_client_call(sg_client_t *client, const char *method,
                         const char *path, json_t *body, json_t **answer);

/* Gets that field of all pages, as one list. */
sg_exit_e sg_client_list(sg_client_t *client, const char *path,
                         const char *field, json_t **items);

/* Fills in each "{name}" of the pattern from the strings of "values". */
sg_exit_e sg_client_path(char path[SG_PATH_SIZE], const char *pattern,
                         json_t *values);

#endif
