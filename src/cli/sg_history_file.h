/*
 * The history in an export.  It may have many gigabytes, so it is never held in
 * memory.  The file is one JSON document, whose last member has a line for each
 * piece (sg_history_piece.h):
 *
 *   {
 *     "version": 1,
 *     ...
 *   ,"history":[
 *   {"workspace":"acme","piece":{...}}
 *   ,{"workspace":"acme","piece":{...}}
 *   ]}
 *
 * A file that has been laid out in another way is read whole.  Stored: this.
 */

#ifndef SG_HISTORY_FILE_H
#define SG_HISTORY_FILE_H

#include "core/json/sg_reader.h"

#include <stdio.h>


typedef struct {
    json_t     *head;      /* the other members of the export */
    const char *workspace; /* of the next piece */
    bool        begun;
} sg_history_writer_t;

/* Starts as all zeroes. */
typedef struct {
    json_t *root;
    FILE   *file;  /* NULL: the history, if any, is in "root" */
    off_t   start; /* of the first piece's line */
    char   *line;
    size_t  index; /* of the next piece */
} sg_history_file_t;


/* Prints a piece, after the head if it is the first.  False if that fails. */
bool sg_history_file_print(sg_history_writer_t *out, json_t *piece);

/* Prints the end; or the head alone, if there was no piece. */
void sg_history_file_end(sg_history_writer_t *out);

/*
 * Returns the export's document, which may lack the history, or NULL.  The
 * caller must close the file in either case, and then release the document.
 */
json_t *sg_history_file_open(sg_history_file_t *in, const char *path,
                             sg_error_t *error);

/*
 * Sets *element to a new reference to the next element of "history".  After the
 * last it is NULL, and the next call begins again.
 */
bool sg_history_file_next(sg_history_file_t *in, json_t **element,
                          sg_reader_t *reader);

void sg_history_file_close(sg_history_file_t *in);

#endif
