/*
 * Reads the outcomes from a backend's JSON answer, in pieces of any size and in
 * constant memory.
 *
 * Names match exactly and only on the field's own path.  Everything else is
 * skipped, so nothing that a scraped page puts there is ever looked at.  A
 * field whose name, or a name on its path, is given twice states nothing.
 *
 * A field with "[]" is about one element, and one without is about all elements
 * of its document.  The second kind may come after the list, so elements wait
 * in groups of those that will be judged alike, until the document has ended.
 * A document that proves malformed states nothing.
 */

#ifndef SG_OUTCOME_SCAN_H
#define SG_OUTCOME_SCAN_H

#include "core/inspect/sg_field.h"
#include "core/json/sg_json_scan.h"
#include "core/limits/sg_outcomes.h"


#define SG_OUTCOME_GROUPS 32

/* The longest path has a list before each name, and one at its end. */
#define SG_OUTCOME_LEVELS (2 * SG_FIELD_MAX_NAMES + 2)


typedef enum {
    SG_FIELD_STATUS,
    SG_FIELD_SECOND_STATUS, /* counts where the first states none */
    SG_FIELD_OK,
    SG_FIELD_RETRY_AFTER, /* its last name matches in any letter case */
    SG_OUTCOME_FIELDS
} sg_outcome_field_e;

/* From sg_field_parse().  One that is not used is all zeroes. */
typedef struct {
    sg_field_t field[SG_OUTCOME_FIELDS];
} sg_outcome_fields_t;

/* Returns the seconds from now until an HTTP date, or 0. */
typedef int64_t (*sg_until_date_pt)(sg_str_t date);

typedef struct {
    const sg_outcome_fields_t *fields;
    sg_outcome_terms_t         terms;
    sg_statement_t   header;     /* counts where the fields state nothing */
    sg_until_date_pt until_date; /* NULL: dates are not read */

    /* How many the price is for, or 0 if it does not depend on that. */
    double elements;

    /* Each line is one element, so paths begin after their last "[]". */
    bool lines;
} sg_outcome_options_t;

/* The fields of an element or of a document.  Sets have a bit for each. */
typedef struct {
    uint8_t  seen;
    uint8_t  repeated;
    uint32_t value[SG_OUTCOME_FIELDS];
} sg_outcome_values_t;

typedef struct {
    uint8_t fields; /* those whose path leads here */
    uint8_t seen;   /* in an object: those whose next name has occurred */
    uint8_t names;  /* on that path */
    bool    in_list;
    bool    is_list;
} sg_outcome_position_t;

typedef struct {
    uint32_t       n;
    sg_statement_t statement; /* the lowest status and the longest wait */
} sg_outcome_group_t;

typedef struct {
    sg_outcome_options_t options;
    sg_outcome_fields_t  paths;
    sg_outcomes_t        outcomes; /* of the documents before this one */
    uint8_t              used;     /* a set of fields, as is the next */
    uint8_t              listed;   /* those with "[]" */
    unsigned             element_depth;
    bool                 malformed;

    /* the current document */
    bool                in_document;
    bool                has_list;
    bool                in_element;
    sg_outcome_values_t document;
    sg_outcome_values_t element;
    sg_outcome_group_t  groups[SG_OUTCOME_GROUPS];

    unsigned              depth;
    sg_outcome_position_t next;
    sg_outcome_position_t open[SG_OUTCOME_LEVELS];
    sg_json_scan_t        json;
} sg_outcome_scan_t;


/* Returns NULL, or why the fields cannot be read together. */
const char *sg_outcome_fields_check(const sg_outcome_fields_t *fields);

/* Whether a Content-Type is that of JSON or of JSON lines, or of the second. */
bool sg_outcome_type_is_json(sg_str_t type);
bool sg_outcome_type_is_lines(sg_str_t type);

/* Both return 0 for a text that is no status, or no Retry-After. */
uint16_t sg_outcome_parse_status(sg_str_t text);
uint32_t sg_outcome_parse_wait(sg_str_t text, sg_until_date_pt until_date);

/* The scan must not be moved, and the fields' texts must outlast it. */
void sg_outcome_scan_init(sg_outcome_scan_t          *scan,
                          const sg_outcome_options_t *options);

void sg_outcome_scan(sg_outcome_scan_t *scan, sg_str_t piece);

/*
 * Returns one outcome at least.  If the answer was not "whole", what was read
 * stands, and the backend's status decides about the rest, unless all the
 * elements of the price have come.
 */
sg_outcomes_t sg_outcome_scan_end(sg_outcome_scan_t *scan, bool whole);

#endif
