/*
 * Calls of the admin API, or of a gate's routes for jobs, over one connection.
 * Failures are reported here.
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
    sg_str_t    token;         /* in that header */
    const char *authorities;   /* a file, or NULL */
    const char *api;           /* what messages call it */
    bool        quiet;   /* about a gate that is away, or has no such work */
    const char *subject; /* what a failure is said to be about; may be NULL */
} sg_client_t;


/* Close it even if this fails. */
sg_exit_e sg_client_open(sg_client_t *client, json_t *options,
                         bool needs_token);
sg_exit_e sg_client_open_jobs(sg_client_t *client, json_t *options);
void      sg_client_close(sg_client_t *client);

/* One more connection, for another thread.  On failure the copy is untouched. */
bool sg_client_copy(sg_client_t *copy, const sg_client_t *client);

/* How long a call may take. */
void sg_client_patience(sg_client_t *client, int64_t ms);

/* "body" and "answer" may be NULL.  A failure may have an answer too. */
sg_exit_e sg_client_call(sg_client_t *client, const char *method,
                         const char *path, json_t *body, json_t **answer);

/* Writes the body of a 200 to the stream, which it empties first unless it is stdout. */
sg_exit_e sg_client_download(sg_client_t *client, const char *path, FILE *out);

/* Gets that field of all pages, as one list. */
sg_exit_e sg_client_list(sg_client_t *client, const char *path,
                         const char *field, json_t **items);

/* Fills in each "{name}" of the pattern from the strings of "values". */
sg_exit_e sg_client_path(char path[SG_PATH_SIZE], const char *pattern,
                         json_t *values);

#endif
