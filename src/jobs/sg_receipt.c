#include "jobs/sg_receipt.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "core/accounts/sg_accounts.h"
#include "jobs/sg_spool.h"


/* How often a note may vanish between reading it and replacing it. */
#define SG_MAX_RACES 3


bool
sg_receipt_key(sg_str_t value, char key[SG_MAX_RECEIPT_KEY + 1])
{
    size_t  i, len = 0;
    uint8_t ch;
    bool    quoted = sg_str_skip(&value, sg_literal("\""));

    if (quoted && (value.len == 0 || value.data[--value.len] != '"')) {
        return false;
    }

    for (i = 0; i < value.len; i++) {
        ch = value.data[i];

        if (quoted && ch == '\\') {
            if (++i == value.len
                || !sg_str_has(sg_literal("\"\\"), value.data[i])) {
                return false;
            }

            ch = value.data[i];

        } else if (quoted && ch == '"') {
            return false;
        }

        if (ch < ' ' || ch > '~' || len == SG_MAX_RECEIPT_KEY) {
            return false;
        }

        key[len++] = (char) ch;
    }

    key[len] = '\0';

    return len != 0;
}


static bool
sg_receipt_read(sg_receipt_t *receipt, const char *root)
{
    sg_str_t   batch, request, rest;
    sg_spool_t spool;

    if (!sg_note_read(sg_note(root, SG_NOTE_RECEIPT, receipt->name),
                      receipt->text)) {
        return false;
    }

    rest = sg_cstr(receipt->text);
    batch = sg_str_cut(&rest, '.');
    request = sg_str_cut(&rest, '.');

    if (sg_task_id_time(batch) + SG_RECEIPT_SECONDS < time(NULL)
        || request.len != SG_RECEIPT_HASH_LEN)
    {
        batch = request = sg_literal("");
    }

    *sg_put((uint8_t *) receipt->batch, batch) = '\0';
    *sg_put((uint8_t *) receipt->request, request) = '\0';

    sg_spool_locate(&spool, root, receipt->batch);

    if (!sg_str_eq(rest, sg_cstr(receipt->caller))
        && access(spool.dir, F_OK) == -1 && errno == ENOENT)
    {
        *receipt->batch = *receipt->request = '\0';
    }

    return true;
}


/*
 * The name depends on when the workspace's id was last deleted, so that a new
 * workspace of that id inherits no receipt.
 */
bool
sg_receipt_find(sg_receipt_t *receipt, const char *root, const char *workspace,
                const char *key)
{
    char        deleted[SG_NOTE_SIZE], hex[SG_DIGEST_HEX_LEN + 1];
    char        text[SG_ID_MAX + SG_NOTE_SIZE + SG_MAX_RECEIPT_KEY + 3];
    sg_digest_t digest;

    if (!sg_note_read(sg_note(root, SG_NOTE_DELETED, workspace), deleted)) {
        return false;
    }

    (void) snprintf(text, sizeof(text), "%s %s %s", workspace, deleted, key);
    digest = sg_digest(sg_cstr(text));
    sg_digest_hex(&digest, hex);

    *sg_put((uint8_t *) receipt->name, sg_str(hex, SG_RECEIPT_NAME_LEN)) = '\0';

    return sg_receipt_read(receipt, root);
}


/*
 * Once the note exists, others may have given out the batch's id.  So a failure
 * to sync it cannot be a failure of the whole.
 */
bool
sg_receipt_take(sg_receipt_t *receipt, const char *root, const char *batch,
                const char *request)
{
    int  i;
    char text[SG_NOTE_SIZE];

    (void) snprintf(text, sizeof(text), "%s.%s.%s", batch, request,
                    receipt->caller);

    for (i = 0; i < SG_MAX_RACES; i++) {
        if (sg_note_change(sg_note(root, SG_NOTE_RECEIPT, receipt->name),
                           receipt->text, text))
        {
            (void) sg_notes_sync(root);
            *sg_put((uint8_t *) receipt->batch, sg_cstr(batch)) = '\0';
            *sg_put((uint8_t *) receipt->request, sg_cstr(request)) = '\0';
            return true;
        }

        if (errno != EEXIST || !sg_receipt_read(receipt, root)) {
            return false;
        }

        if (*receipt->batch) {
            return true;
        }
    }

    errno = EAGAIN;

    return false;
}
