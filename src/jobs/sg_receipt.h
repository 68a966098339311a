/*
 * A receipt is the note that says which batch an Idempotency-Key has made, and
 * from which request.  It is in the spool and not in Redis, so that a retry is
 * recognized right after Redis has lost the batch, which is when clients retry.
 *
 * A trigger takes the receipt last, when its batch is complete on disk.  Of
 * several requests with one key exactly one succeeds in that, and one that
 * fails earlier leaves the key unused.
 *
 * A gate without the spool can delete a workspace, and leaves its receipts.  A
 * new workspace of that id has other API keys.  So once the batch's files are
 * gone, a receipt counts only for the API key that took it.
 *
 * The functions that take "root", the spool's path, block.
 */

#ifndef SG_RECEIPT_H
#define SG_RECEIPT_H

#include "jobs/sg_notes.h"
#include "jobs/sg_task.h"


#define SG_RECEIPT_SECONDS 86400
#define SG_MAX_RECEIPT_KEY 255

/* Lengths of digests in hexadecimal, so short that a receipt fits its inode. */
#define SG_RECEIPT_NAME_LEN   24
#define SG_RECEIPT_HASH_LEN   16
#define SG_RECEIPT_CALLER_LEN 7

typedef struct {
    char caller[SG_RECEIPT_CALLER_LEN + 1]; /* set it from the API key */
    char name[SG_RECEIPT_NAME_LEN + 1];
    char text[SG_NOTE_SIZE]; /* of the note, even if that has expired */

    /* Both are "" unless the key is in use. */
    char batch[SG_TASK_ID_SIZE];
    char request[SG_RECEIPT_HASH_LEN + 1];
} sg_receipt_t;


/*
 * Reads the header's value, which is printable ASCII, bare or as a string of
 * RFC 9651.  Returns false if it is neither, is empty, or is too long.
 */
bool sg_receipt_key(sg_str_t value, char key[SG_MAX_RECEIPT_KEY + 1]);

bool sg_receipt_find(sg_receipt_t *receipt, const char *root,
                     const char *workspace, const char *key);

/*
 * Gives an unused key to that batch and request.  If another request has been
 * faster, this succeeds too, and *receipt then has that one's.
 */
bool sg_receipt_take(sg_receipt_t *receipt, const char *root, const char *batch,
                     const char *request);

#endif
