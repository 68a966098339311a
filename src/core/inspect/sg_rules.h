/*
 * The rules of a route.  Each is about one field.
 */

#ifndef SG_RULES_H
#define SG_RULES_H

#include "core/inspect/sg_field.h"


#define SG_RULES_MAX 64
#define SG_NO_RULE   (-1)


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
    SG_RULE_TEXT,
    SG_RULE_JOB,
    SG_RULE_TARGET,
    SG_RULE_RENDERED,
    SG_RULE_DEADLINE
} sg_rule_e;

typedef struct {
    sg_field_t field;
    double     min; /* infinite when there is none */
    double     max;
    double     fallback; /* the backend's default; NaN when not known */
    sg_str_t   choices;  /* ids, with ", " between them */
    sg_rule_e  kind;
    bool       required;
    bool       plan; /* the maximum is the plan's batch size */
} sg_rule_t;

/* Starts as all zeroes, except that "per" and "slots" start as SG_NO_RULE. */
typedef struct {
    size_t     n;
    sg_rule_t *rule;  /* room for SG_RULES_MAX */
    unsigned   sites; /* a bit for each site that any field is read from */
    int        per;   /* the rule whose field multiplies the cost */
    int        slots; /* the rule whose field is a job's slots */
    bool       private_targets;
} sg_rules_t;


/* Returns a rule of that kind with no bounds, default or field. */
sg_rule_t sg_rule(sg_rule_e kind);

/*
 * sg_rules_add() appends a rule.  sg_rules_measure() sets *found to the rule
 * that gives the field's number or count, and adds one for a list that has
 * none.  Both return NULL, or else an error message.  "sites" is the route's
 * default.
 */
const char *sg_rules_add(sg_rules_t *rules, sg_rule_t rule, sg_sites_t sites);
const char *sg_rules_measure(sg_rules_t *rules, const sg_field_t *field,
                             sg_sites_t sites, int *found);

#endif
