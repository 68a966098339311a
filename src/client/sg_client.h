/*
 * Calls the admin API, or a gate's routes for jobs, over one connection.  A
 * function that fails prints the reason, and returns the exit code for it.
 */

#ifndef SG_CLIENT_H
#define SG_CLIENT_H

#include "client/sg_api_path.h"


/* What became of a call, for a caller that may repeat it. */
typedef struct {
    bool    sent;        /* a server may have got the request */
    long    status;      /* 0 without an answer */
    bool    refused;     /* the answer is an error of the gate's own */
    int64_t retry_after; /* in s, or 0 */
    bool    written;     /* a download has begun to fill its file */
    char    error[2 * SG_ERROR_SIZE];
} sg_call_outcome_t;

typedef struct {
    void       *curl;
    const char *url;
    int         url_len;
    char       *authorization; /* the header; NULL without a token */
    char       *idempotency;   /* that header, or NULL */
    sg_str_t    token;         /* points into "authorization" */
    const char *authorities;   /* a file of CA certificates, or NULL */
    const char *api;           /* the API's name in messages */

    sg_call_outcome_t last;

    /* A call that fails leaves the printing to sg_client_complain(). */
    bool quiet;

    /* Printed before the gate's error messages.  May be NULL. */
    const char *subject;
} sg_client_t;


/*
 * The first is for the admin API, and the second for the routes for jobs.  Call
 * sg_client_close() even if they fail.  A token that is not needed is still
 * sent if there is one.
 */
sg_exit_e sg_client_open(sg_client_t *client, json_t *options,
                         bool needs_token);
sg_exit_e sg_client_open_jobs(sg_client_t *client, json_t *options);
void      sg_client_close(sg_client_t *client);

/* Sets how long a call may take; 0 means no limit. */
void sg_client_set_timeout(sg_client_t *client, int64_t ms);

/* Sends this key with the calls that follow; or none, if it is NULL. */
sg_exit_e sg_client_set_idempotency_key(sg_client_t *client, const char *key);

/*
 * Makes one call.  "body" and "answer" may be NULL.  The caller must release
 * *answer, which may be set after a failure too.
 */
sg_exit_e sg_client_call(sg_client_t *client, const char *method,
                         const char *path, json_t *body, json_t **answer);

/* The same with a body that is JSON already.  "answer" is required. */
sg_exit_e sg_client_call_text(sg_client_t *client, const char *method,
                              const char *path, const char *body,
                              json_t **answer);

/* Prints why the last call has failed, and returns the code. */
#define sg_client_complain(client, code)                                       \
    sg_fail(code, "%s", (client)->last.error)

/* Returns a header of the last answer, valid until the next call, or NULL. */
const char *sg_client_header(sg_client_t *client, const char *name);

/*
 * Writes the body of a 200 answer to "out", after truncating it unless it is
 * stdout.  A terminal gets no control characters.
 */
sg_exit_e sg_client_download(sg_client_t *client, const char *path, FILE *out);

/* Fetches all pages of a list, and gives each answer to "take". */
typedef sg_exit_e (*sg_page_pt)(void *data, json_t *page);

sg_exit_e sg_client_pages(sg_client_t *client, const char *path,
                          sg_page_pt take, void *data);

/*
 * Fetches all pages of a list, and joins their "field" into *items, which the
 * caller must release.
 */
sg_exit_e sg_client_list(sg_client_t *client, const char *path,
                         const char *field, json_t **items);

#endif
