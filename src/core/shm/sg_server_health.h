/*
 * Tells a backend server that fails from one that is sent to dead sites.  Most
 * backends answer 5xx or time out in both cases, so the status alone cannot.
 *
 * A try has two sources: its workspace and, if that is known, its site.  A
 * failed try is a fault of the server, unless one of its sources has failed on
 * this server before and has not worked on any server since.  Then:
 *
 *   the server has lately worked for another source   it is the source's
 *   it has not, and the source is the site            it is unclear
 *   it has not, and the source is the workspace       it is a fault after all
 *
 * So a dead site costs each server one fault, while a server that fails where
 * another succeeds gets one for every try.
 *
 * Many different dead sites among live ones do make faults, though, and that
 * on every server alike.  So each server also notes which workspace has most of
 * its faults, and two that share that one are only suspect.
 *
 * Everything starts as all zeroes, and nothing needs a lock: a race between
 * two workers can only misjudge one try.  Times are in ms.
 */

#ifndef SG_SERVER_HEALTH_H
#define SG_SERVER_HEALTH_H

#include "core/base/sg_str.h"


/* Counts are sampled, and the recent ones are those since the oldest sample. */
#define SG_SAMPLES         7
#define SG_SAMPLE_INTERVAL 10000
#define SG_RECENT          60000 /* which is at least so long ago */

#define SG_FAILING_SOURCES 512


typedef enum {
    SG_SERVER_WORKED,
    SG_SERVER_FAILED,     /* which the request or its site may have caused */
    SG_SERVER_UNREACHABLE /* which they cannot have */
} sg_server_result_e;

/* The worse, the higher.  Stored: nodes tell each other these numbers. */
typedef enum {
    SG_SERVER_WELL = 0,
    SG_SERVER_SUSPECT = 1, /* tries fail, but dead sites may explain it */
    SG_SERVER_FAILING = 2, /* too many of its tries are faults */
    SG_SERVER_DOWN = 3     /* all of its latest tries are */
} sg_server_state_e;

typedef struct {
    sg_server_result_e result;
    size_t             server; /* its position in the table */
    uint32_t           workspace;
    uint32_t           site; /* both are from sg_source_hash() */
} sg_server_try_t;

/* These wrap around; only their differences count. */
typedef struct {
    uint32_t tries;
    uint32_t failed;
    uint32_t faults;
} sg_server_counts_t;

typedef struct {
    _Atomic uint32_t failed;
    _Atomic uint32_t faults;

    uint64_t worked_at;
    uint32_t worked_for_workspace;
    uint32_t worked_for_site;
    uint32_t worked_since_fault;

    /* The tries and faults since it has last had a long run without any. */
    uint32_t tries_since_run;
    uint32_t faults_since_run;

    /* The faults and unclear failures since it has last worked. */
    uint32_t faults_in_row;
    uint32_t unclear_in_row;
    uint64_t row_grew_at;

    /* A majority vote: the leader's faults add one, and others take one. */
    uint32_t leader;
    uint32_t lead;

    sg_server_counts_t sample[SG_SAMPLES];
} sg_server_health_t;

typedef struct {
    uint32_t source;  /* 0: none */
    uint32_t weight;  /* so many failures of other sources do not displace it */
    uint64_t servers; /* a bit for each on which it has failed, modulo 64 */
} sg_failing_source_t;

/* The sources whose last try has failed.  Each has one possible entry. */
typedef struct {
    sg_failing_source_t entry[SG_FAILING_SOURCES];
} sg_failing_sources_t;


/* 0 for an empty name, which stands for a source that is not known. */
uint32_t sg_source_hash(sg_str_t name);

void sg_server_health_note(sg_server_health_t    *health,
                           sg_failing_sources_t  *sources,
                           const sg_server_try_t *try, uint64_t now);

/* The workspace that has had nearly all of many recent faults, or 0. */
uint32_t sg_server_health_leader(const sg_server_health_t *health,
                                 sg_server_counts_t        recent);

/* "shares_leader": it has such a workspace, and so has another server. */
sg_server_state_e sg_server_health_state(const sg_server_health_t *health,
                                         sg_server_counts_t        recent,
                                         bool shares_leader, uint64_t now);

#endif
