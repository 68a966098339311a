/*
 * A snapshot is a batch's results, or a part of them, as one file in the format
 * that the customer asked for.  The file is never stored: it is rendered from
 * the spool while it is read, in pieces, so no record is ever in memory as a
 * whole.  All functions here may block.
 *
 * The file's size and its CSV columns must be known before the first byte is
 * sent, so sg_snapshot_prepare() makes three passes first:
 *
 *   skipping    moves the start past "skip" records
 *   surveying   collects the columns; for CSV only
 *   measuring   renders the part, to find its size, its records and its end
 *
 * Each pass ends by rewinding to the start and entering the next state, so the
 * order of sg_snapshot_e matters.  sg_snapshot_read() then renders the part
 * again with the same code, which is why the measured size is exact.
 */

#ifndef SG_SNAPSHOT_H
#define SG_SNAPSHOT_H

#include <zlib.h>

#include "jobs/sg_csv.h"


#define SG_FORMATS "json ndjson jsonl csv"

/*
 * The bytes of results that a thread reads before it lets other work go first.
 * Finding the end of a record or a cell is not broken off.
 */
#define SG_SNAPSHOT_SLICE ((uint64_t) 512 * 1024)

typedef enum {
    SG_FORMAT_JSON,
    SG_FORMAT_NDJSON,
    SG_FORMAT_CSV
} sg_format_e;

typedef enum {
    SG_SNAPSHOT_SKIPPING,
    SG_SNAPSHOT_SURVEYING,
    SG_SNAPSHOT_MEASURING,
    SG_SNAPSHOT_READY,
    SG_SNAPSHOT_TOO_LARGE,
    SG_SNAPSHOT_TOO_WIDE,
    SG_SNAPSHOT_UNREADABLE /* "err" says why */
} sg_snapshot_e;

typedef struct {
    sg_format_e format;
    bool        compress;
    bool        errors;
    uint64_t    max_records; /* records in a part */
    uint64_t    max_size;    /* before compression */
    uint64_t    skip;        /* records; may be set before it is prepared */

    sg_snapshot_e state;
    int           err;
    uint64_t      start; /* a position in the results */
    uint64_t      end;
    uint64_t      records;
    uint64_t      size;

    sg_results_t results;
    sg_csv_t    *csv;      /* NULL for other formats */
    sg_range_t   record;   /* what is not yet rendered of it */
    uint64_t     rendered; /* records in this pass */
    bool         ended;
    sg_buffer_t  text;
    size_t       taken; /* bytes of the text that have been read */
    z_stream     gzip;
} sg_snapshot_t;

/*
 * *s must be zeroed.  Call sg_snapshot_close() even if this fails.  The options
 * are "format", "compress", "include_errors" and "batch_size".
 */
bool sg_snapshot_open(sg_snapshot_t *s, json_t *batch, json_t *options,
                      uint64_t max_size);
void sg_snapshot_close(sg_snapshot_t *s);

/* About how many bytes a snapshot takes, without the names of its columns. */
size_t sg_snapshot_memory(json_t *options);

/*
 * Moves on to the part that begins at that position.  It must then be prepared
 * again.
 */
void sg_snapshot_move(sg_snapshot_t *s, uint64_t position);

/*
 * Works through one slice of results, and returns true if it must be called
 * again.  Afterwards, "state" has the outcome.
 */
bool sg_snapshot_prepare(sg_snapshot_t *s);

/*
 * In the state SG_SNAPSHOT_READY: fills the buffer and returns the number of
 * bytes, which is less than "size" only at the end. -1 on failure.
 */
ssize_t sg_snapshot_read(sg_snapshot_t *s, uint8_t *buf, size_t size);
void    sg_snapshot_rewind(sg_snapshot_t *s);

const char *sg_snapshot_type(const sg_snapshot_t *s);

#define SG_USE_STORAGE "Deliver it to storage, or split it with batch_size."
#define SG_TOO_MANY_COLUMNS                                                    \
    "The records have too many names, or too long ones, for CSV."

#endif
