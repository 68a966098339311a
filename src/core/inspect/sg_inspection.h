/*
 * Holds one request to its route's rules.
 *
 * The gate cannot know how a backend settles two copies of a field, or a name
 * in the wrong case.  So every copy is held to the bounds, while only the
 * field's own copies, spelled exactly and where the backend reads it, satisfy
 * "required" and set the order.  Among repeated ones the dearest counts.
 */

#ifndef SG_INSPECTION_H
#define SG_INSPECTION_H

#include "core/inspect/sg_host.h"
#include "core/inspect/sg_rules.h"
#include "core/json/sg_value.h"
#include "core/limits/sg_refusal.h"


#define SG_JOB_NAME_MAX 64

#define SG_MISLABELLED                                                         \
    " is in a body that does not fit its Content-Type or method."


typedef struct {
    sg_code_e        code;
    const sg_rule_t *rule; /* NULL when it is about no field */
    double           min;  /* the bounds to name, where finite */
    double           max;
    int64_t          index;        /* in a list, or -1 */
    char             message[384]; /* safe in a JSON string */
} sg_violation_t;

/* What a request asks the backend for. */
typedef struct {
    double     units; /* what the cost is multiplied by */
    double     slots;
    bool       rendered;
    double     deadline; /* ms; 0 if none is asked for */
    sg_host_t  host;     /* empty unless there is exactly one */
    sg_hosts_t hosts;    /* sorted; for the owner to free */
    size_t     job_len;
    uint8_t    job[SG_JOB_NAME_MAX];
} sg_scrape_params_t;

/* One occurrence of a rule's field. */
typedef struct {
    sg_site_e site;
    bool      exact;
    unsigned  lists; /* entered since the field's last name */
} sg_copy_t;

typedef struct {
    size_t n;
    double sum;
    double most;
} sg_sum_t;

typedef struct {
    sg_sum_t own[SG_SITES];
    size_t   copies[SG_SITES]; /* for a count, elements of the current list */
    double   widest;           /* over all copies */
} sg_findings_t;

typedef struct {
    const sg_rules_t   *rules;
    int64_t             batch_size;
    bool                unsure[SG_SITES]; /* whether the backend will read it */
    sg_scrape_params_t *params;
    sg_violation_t      violation;
    sg_host_t           first_host[SG_SITES];
    bool                other_hosts[SG_SITES];
    sg_findings_t       findings[SG_RULES_MAX];
} sg_inspection_t;


void sg_inspection_init(sg_inspection_t *in, const sg_rules_t *rules,
                        int64_t batch_size, sg_scrape_params_t *params);

/* All of these return false once there is a violation. */

/* The value is NULL if only some backends would see this copy. */
bool sg_inspection_copy(sg_inspection_t *in, size_t i, sg_copy_t copy,
                        const sg_value_t *value);
bool sg_inspection_list_end(sg_inspection_t *in, size_t i);

/* A target that is no field.  It counts as being in the query. */
bool sg_inspection_target(sg_inspection_t *in, sg_str_t url);

/* Checks what is missing, and completes the order. */
bool sg_inspection_finish(sg_inspection_t *in);

/* A message that starts with a space gets the name of the field in front. */
bool sg_inspection_fail(sg_inspection_t *in, sg_code_e code,
                        const sg_rule_t *rule, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

#endif
