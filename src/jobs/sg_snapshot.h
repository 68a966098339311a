/*
 * A part of a batch's results as one file, which is made while it is read.  It is
 * gone through beforehand, so that its size and its CSV columns are known.  The
 * memory that this takes depends on the largest record alone.  All of it blocks.
 */

#ifndef SG_SNAPSHOT_H
#define SG_SNAPSHOT_H

#include <zlib.h>

#include "core/base/sg_buffer.h"
#include "jobs/sg_spool.h"


#define SG_FORMATS "json ndjson jsonl csv"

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
    uint64_t    most;     /* records */
    uint64_t    max_size; /* before compression */
    uint64_t    skip;     /* records; may be set before it is prepared */

    sg_snapshot_e state;
    int           err;
    uint64_t      start; /* among the results */
    uint64_t      end;
    uint64_t      records;
    uint64_t      size;

    sg_results_t results;
    json_t      *columns;
    uint64_t     rendered; /* records in this pass */
    bool         ended;
    sg_buffer_t  text;
    size_t       taken; /* of the text */
    z_stream     gzip;
} sg_snapshot_t;

/*
 * It is zeroed, and is closed even if this fails.  The options are "format",
 * "compress", "include_errors" and "batch_size".
 */
bool sg_snapshot_open(sg_snapshot_t *s, json_t *batch, json_t *options,
                      uint64_t max_size);
void sg_snapshot_close(sg_snapshot_t *s);

/* Makes it the part that begins at that position, yet to be prepared. */
void sg_snapshot_move(sg_snapshot_t *s, uint64_t position);

/* Does some of the work, and returns true while there is more. */
bool sg_snapshot_prepare(sg_snapshot_t *s);

/* Once it is ready: fills the buffer, unless it has ended.  -1 on failure. */
ssize_t sg_snapshot_read(sg_snapshot_t *s, uint8_t *buf, size_t size);
void    sg_snapshot_rewind(sg_snapshot_t *s);

const char *sg_snapshot_type(const sg_snapshot_t *s);

#define SG_USE_STORAGE "Deliver it to storage, or split it with batch_size."
#define SG_TOO_WIDE                                                            \
    "The records have too many names, or too long ones, for CSV."

#endif
