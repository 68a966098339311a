/*
 * One attempt to send one file of a delivery, to a webhook or to S3.  What it says
 * about a failure is shown to the customer, and holds nothing that is secret.
 */

#ifndef SG_UPLOAD_H
#define SG_UPLOAD_H

#include <openssl/evp.h>

#include "jobs/sg_snapshot.h"
#include "runner/sg_turn.h"


typedef enum {
    SG_UPLOAD_SENT,
    SG_UPLOAD_FAILED,
    SG_UPLOAD_HOPELESS
} sg_upload_e;

typedef struct {
    sg_turn_t     *turn;
    sg_snapshot_t *snapshot; /* ready to be read; or NULL, for the notice */
    sg_str_t       notice;
    int64_t        part; /* from 1 */
    char           error[256];

    uint64_t   size;
    size_t     taken;   /* of the notice */
    bool       refused; /* some address was */
    bool       allowed;
    curl_off_t sent;
    uint64_t   moved; /* when "sent" last grew */
} sg_upload_t;

sg_upload_e sg_upload(sg_upload_t *u, bool (*prepare)(sg_upload_t *u));

/* For "prepare".  The first reads it for its size and a digest, which go before it. */
bool sg_upload_measure(sg_upload_t *u, EVP_MD_CTX *digest);
void sg_upload_begin(sg_upload_t *u, const char *url);

#define sg_upload_text(u, path) sg_task_text((u)->turn->task, path)

#endif
