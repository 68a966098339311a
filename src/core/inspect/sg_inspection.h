/*
 * Checks one request against its route's rules, and works out the scrape's
 * parameters, such as its cost and its host.
 *
 * A field may occur several times: repeated, in another letter case, or in both
 * the query and the body.  Each occurrence is called a copy.  The gate cannot
 * know which copy the backend takes, so every copy must be within the rule's
 * bounds.
 *
 * A copy is the field's "own" if it is spelled exactly and is in a carrier
 * where the backend reads the field.  Only own copies satisfy "required" and
 * set the parameters, and only those in the first carrier in order of
 * precedence that has any.  If a number is repeated there, as in
 * "?limit=1&limit=50", the request is priced by the highest value.
 *
 * Copies arrive one at a time while the body streams by.  Each rule keeps only
 * counts, sums and maxima (sg_findings_t), which sg_inspection_finish() turns
 * into the parameters.
 *
 * A URL counts for its target if it is in a carrier where the backend reads the
 * field, even if it is no own copy: it may be the one that the backend takes.
 */

#ifndef SG_INSPECTION_H
#define SG_INSPECTION_H

#include "core/inspect/sg_domains.h"
#include "core/inspect/sg_host.h"
#include "core/inspect/sg_rules.h"
#include "core/inspect/sg_target_list.h"
#include "core/inspect/sg_target_rules.h"
#include "core/json/sg_json_scan.h"
#include "core/limits/sg_refusal.h"


#define SG_JOB_NAME_MAX 64
#define SG_QUOTED_SIZE  100

#define SG_MISLABELLED                                                         \
    " is in a body that does not fit its Content-Type or method."


typedef struct {
    sg_code_e        code;
    const sg_rule_t *rule; /* NULL when it is about no field */
    double           min;  /* the bounds to report, where finite */
    double           max;
    int64_t          index;        /* in a list, or -1 */
    char             message[384]; /* safe in a JSON string */

    /* If not empty, it is about this member of the rule's field. */
    char member[SG_QUOTED_SIZE];

    sg_host_t denied; /* the site, with SG_TARGET_DENIED; may be empty */
} sg_violation_t;

/* What a request asks the backend for. */
typedef struct {
    double     units;           /* what the cost is multiplied by */
    double     per[SG_MAX_PER]; /* the factors of that */
    double     slots;
    bool       rendered;
    double     deadline; /* ms; 0 if none is asked for */
    sg_host_t  host;     /* empty unless there is exactly one */
    sg_hosts_t hosts;    /* sorted; the caller must free them */
    size_t     job_len;
    uint8_t    job[SG_JOB_NAME_MAX];

    sg_targets_t limited; /* its targets that have a limit */

    /* The first of those that have none; only statistics need them. */
    sg_targets_t unlimited;
} sg_scrape_params_t;

/* One occurrence of a rule's field. */
typedef struct {
    sg_carrier_e carrier;
    bool         exact;
    unsigned     lists; /* entered since the field's last name */
} sg_copy_t;

typedef struct {
    size_t n;
    double sum;
    double max;
} sg_sum_t;

typedef struct {
    sg_sum_t own[SG_CARRIERS];

    /*
     * Copies so far.  For a rule that counts, the elements of the current list.
     */
    size_t copies[SG_CARRIERS];

    double max_magnitude; /* over all copies */

    bool      met;     /* any copy meets the condition */
    bool      clipped; /* any copy is too long to be searched for words */
    sg_str_t  word;    /* one of the rule's words that a copy contains */
    sg_span_t span; /* of the own copy's value in JSON, even if that is null */
} sg_findings_t;

typedef struct {
    const sg_rules_t *rules;
    int64_t           batch_size;

    /* Set it after sg_inspection_init(), or no targets are collected. */
    const sg_target_rules_t *target_rules;

    /* Likewise.  Each may be NULL, and every URL must pass both. */
    const sg_domain_lists_t *key_domains;
    const sg_domain_lists_t *workspace_domains;

    /* The backend may ignore this carrier, so an own copy in it is refused. */
    bool unsure[SG_CARRIERS];

    /* If the body is a JSON object, the offset of its "}", and else 0. */
    size_t object_end;
    bool   object_has_members;

    sg_scrape_params_t *params;
    sg_violation_t      violation;
    sg_host_t           first_host[SG_CARRIERS];
    bool                other_hosts[SG_CARRIERS];
    size_t              urls; /* this and the next are for sg_targets_t */
    bool                has_single;
    bool                has_target; /* the request says what is opened */
    sg_findings_t       findings[SG_RULES_MAX];

    /* The targets that have a limit or a backoff, and those that have none. */
    sg_target_list_t limited;
    sg_target_list_t unlimited;
} sg_inspection_t;


#define sg_invalid(in, rule, ...)                                              \
    sg_inspection_fail(in, SG_VALIDATION_FAILED, rule, __VA_ARGS__)


void sg_inspection_init(sg_inspection_t *in, const sg_rules_t *rules,
                        int64_t batch_size, sg_scrape_params_t *params);

/* All of these return false once there is a violation. */

/*
 * Checks one copy of the field of rule i.  The value is NULL if only some
 * backends would see this copy.
 */
bool sg_inspection_copy(sg_inspection_t *in, size_t i, sg_copy_t copy,
                        const sg_value_t *value);
bool sg_inspection_list_end(sg_inspection_t *in, size_t i);

/*
 * Checks a target URL that does not come from a field.  It counts as being in
 * the query.
 */
bool sg_inspection_target(sg_inspection_t *in, sg_str_t url);

/*
 * Checks the rules that need the whole request, such as "required", and
 * completes the scrape's parameters.
 */
bool sg_inspection_finish(sg_inspection_t *in);

/*
 * Records a violation.  If the message starts with a space, the rule's field is
 * put in front of it.
 */
bool sg_inspection_fail(sg_inspection_t *in, sg_code_e code,
                        const sg_rule_t *rule, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* These record a violation of a particular kind. */
bool sg_inspection_out_of_bounds(sg_inspection_t *in, const sg_rule_t *rule,
                                 bool low);
bool sg_inspection_too_many_hosts(sg_inspection_t *in);
bool sg_inspection_unlisted(sg_inspection_t *in, const sg_rule_t *rule,
                            const char *quoted_member);

/*
 * Writes the start of a text so that it is safe in a JSON string, with "?" for
 * each byte that is not printable ASCII.  Returns buf.
 */
char *sg_inspection_quote(sg_str_t text, char buf[SG_QUOTED_SIZE]);

#endif
