/*
 * The rules of a route.  Each is about one field.
 */

#ifndef SG_RULES_H
#define SG_RULES_H

#include "core/inspect/sg_field.h"


/*
 * One block may have half of a location's checks, so that a preset that an
 * operator includes always leaves room for the operator's own.
 */
#define SG_RULES_MAX      128
#define SG_RULES_OF_BLOCK (SG_RULES_MAX / 2)

#define SG_NO_RULE (-1)
#define SG_MAX_PER 2


typedef enum {
    SG_RULE_NUMBER,
    SG_RULE_COUNT,

    /*
     * Counts the elements of a list, to tell how many of them lack the number
     * of the next rule.
     */
    SG_RULE_ELEMENTS,

    SG_RULE_FACTOR,
    SG_RULE_PRODUCT, /* bounds its field times that of the rule before it */
    SG_RULE_ABSENT,
    SG_RULE_ONLY, /* its object may have no members but the rule's words */
    SG_RULE_TEXT,

    /*
     * The next rule holds only if this field is there, and is among this
     * rule's choices if it has any.
     */
    SG_RULE_CONDITION,

    SG_RULE_WITHOUT, /* its string may contain none of the rule's words */
    SG_RULE_JOB,
    SG_RULE_TARGET,
    SG_RULE_URL, /* checked as a target is, but no cut is counted against it */
    SG_RULE_RENDERED,
    SG_RULE_DEADLINE,

    /*
     * These two find what sg_edit.h needs to know, in an inspection of their
     * own.
     */
    SG_RULE_SOURCE, /* has the value for the next rule's field */
    SG_RULE_SET
} sg_rule_e;

typedef struct {
    sg_field_t field;
    double     min; /* infinite when there is none */
    double     max;
    double     fallback;      /* the backend's default; NaN when not known */
    sg_str_t   choices;       /* ids, with ", " between them */
    sg_str_t   inline_prefix; /* a target that starts with it is no URL */
    sg_str_t  *word;          /* sorted by sg_rule_sort_words() */
    size_t     nwords;
    sg_rule_e  kind;
    bool       required;
    bool       plan;    /* the maximum is the plan's batch size */
    bool       decoded; /* the backend decodes the target before it opens it */
    bool scripted;  /* a script decides what is opened, and not the target */
    bool if_absent; /* the client's own value is kept */
    bool if_egress; /* only for a route that has an egress proxy */
    bool in_list;   /* the source's value is set as a list of one */
} sg_rule_t;

/* Starts as all zeroes, except that "slots" starts as SG_NO_RULE. */
typedef struct {
    size_t     n;
    sg_rule_t *rule;   /* room for SG_RULES_MAX */
    unsigned carriers; /* a bit for each carrier that any field is read from */
    size_t   nper;
    int      per[SG_MAX_PER]; /* the rules whose fields multiply the cost */
    int      slots;           /* the rule whose field is a job's slots */
    bool     private_targets;
} sg_rules_t;


#define sg_rule_reads(rule, carrier)                                           \
    sg_carriers_have(&(rule)->field.carriers, carrier)

/* Returns a rule of that kind with no bounds, default or field. */
sg_rule_t sg_rule(sg_rule_e kind);

void sg_rule_sort_words(sg_rule_t *rule);
bool sg_rule_has_word(const sg_rule_t *rule, sg_str_t word);

/* Whether the rule is about a string, a number or a boolean. */
bool sg_rule_takes_scalar(const sg_rule_t *rule);

/*
 * sg_rules_add() appends a rule.  sg_rules_measure() sets *found to the rule
 * that gives the field's number or count, and adds one for a list that has
 * none.  Both return NULL, or else an error message.  "carriers" is the route's
 * default.
 */
const char *sg_rules_add(sg_rules_t *rules, sg_rule_t rule,
                         sg_carriers_t carriers);
const char *sg_rules_measure(sg_rules_t *rules, const sg_field_t *field,
                             sg_carriers_t carriers, int *found);

#endif
