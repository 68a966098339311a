/*
 * Finds the fields of an inspection's rules in what the scanners report.
 */

#ifndef SG_FINDER_H
#define SG_FINDER_H

#include "core/inspect/sg_inspection.h"
#include "core/json/sg_json_scan.h"


/* A position in a JSON document.  The sets have a bit for each rule. */
typedef struct {
    uint64_t rules; /* whose field is here or further in */
    uint64_t exact;
    uint64_t seen; /* in an object: whose next name has come */
    uint8_t  names;
    uint8_t  lists; /* entered since the last name */
    bool     is_list;
} sg_position_t;

typedef struct {
    sg_inspection_t *in;
    sg_site_e        site;      /* of a form */
    bool             contested; /* the form is also the JSON that counts */
    size_t           npairs;
    uint64_t         last_index[SG_RULES_MAX];
    unsigned         depth;
    sg_position_t    next;
    sg_position_t    open[SG_JSON_MAX_DEPTH];
} sg_finder_t;


/* Their data is the finder. */
extern const sg_json_sink_t sg_finder_json;
bool sg_finder_pair(void *data, sg_str_t text, const sg_value_t *value);

void sg_finder_init(sg_finder_t *finder, sg_inspection_t *in, sg_site_e site);

#endif
