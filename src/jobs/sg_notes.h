/*
 * A note is a short text in SPOOL/notes, for what must outlive Redis's data but
 * cannot be found by a batch's id:
 *
 *   receipt.HASH        "BATCH.REQUEST.CALLER" of a trigger's Idempotency-Key
 *   delivery.ID         the id of its batch
 *   removed.ID          the same id, of a batch that its owner has deleted
 *   secret.WORKSPACE    its webhook secret
 *   deleted.WORKSPACE   when it was last deleted, in ms on Redis's clock
 *
 * Each is a symbolic link with the text as its target, because one system call
 * then creates it whole, or fails if it exists.  A note that exists is changed
 * only under a lock on the file "lock".
 *
 * "root" is the spool's path.  All functions here block, are safe in threads,
 * and set errno on failure.
 */

#ifndef SG_NOTES_H
#define SG_NOTES_H

#include <stdbool.h>


#define SG_NOTES_DIRECTORY "notes"
#define SG_NOTE_SIZE       128

#define SG_NOTE_RECEIPT  "receipt."
#define SG_NOTE_DELIVERY "delivery."
#define SG_NOTE_REMOVED  "removed."
#define SG_NOTE_SECRET   "secret."
#define SG_NOTE_DELETED  "deleted."

typedef struct {
    const char *root;
    const char *kind;
    const char *name;
} sg_note_t;

#define sg_note(root, kind, name) (&(sg_note_t){ root, kind, name })


/* The text is "" if there is no such note. */
bool sg_note_read(const sg_note_t *note, char text[SG_NOTE_SIZE]);

/*
 * Changes the text from "old" to "text", either of which is "" for no note.
 * Fails with EEXIST if the note has another text than "old".
 */
bool sg_note_change(const sg_note_t *note, const char *old, const char *text);

/* The same from any text, and durably. */
bool sg_note_set(const sg_note_t *note, const char *text);

/* Makes the changes so far survive a power cut. */
bool sg_notes_sync(const char *root);

#endif
