/*
 * Finds the target of a host, and its limit.
 *
 * A rule names a host, and covers that and the hosts under it as one target.
 * The rule with the longest name applies.  Any other host belongs to its
 * registrable domain, and has the limit of the rule "*".
 *
 * A directive's rule gives a whole limit.  An override, which the admin API has
 * set, comes before a directive of the same name and may give only some members
 * of a limit.  The others are then as they would be without it.
 */

#ifndef SG_TARGET_RULES_H
#define SG_TARGET_RULES_H

#include "core/inspect/sg_host.h"
#include "core/limits/sg_target.h"

#include <libpsl.h>


#define SG_ANY_TARGET sg_literal("*")

#define SG_TARGET_MAX_CONCURRENCY 1000000

#define SG_TARGET_DEFAULT_LIMIT                                                \
    ((sg_target_limit_t){ .wait = 10000, .backoff = true })

#define SG_GIVES_CONCURRENCY 0x01
#define SG_GIVES_RATE        0x02
#define SG_GIVES_DENY        0x04
#define SG_GIVES_WAIT        0x08 /* and backoff */
#define SG_GIVES_ALL         0x0f


typedef struct {
    sg_str_t          domain; /* from sg_target_name() */
    sg_target_limit_t limit;
    unsigned          gives; /* SG_GIVES_ flags */
} sg_target_rule_t;

typedef struct {
    sg_target_rule_t *rule; /* sorted by sg_target_table_sort() */
    size_t            n;
    size_t            longest; /* of their names */
} sg_target_table_t;

typedef struct {
    sg_target_table_t configured;
    sg_target_table_t overrides;
    const psl_ctx_t  *suffixes; /* the Public Suffix List */
} sg_target_rules_t;


/*
 * Normalizes a DOMAIN as an operator has typed it, or "*".  Returns NULL, or
 * else what is wrong with it.
 */
const char *sg_target_name(sg_str_t text, sg_host_t *name);

/* Returns a rule whose name occurs twice, or NULL. */
const sg_target_rule_t *sg_target_table_sort(sg_target_table_t *table);

/* Returns the rule of exactly that name, or NULL. */
const sg_target_rule_t *sg_target_table_find(const sg_target_table_t *table,
                                             sg_str_t                 name);

/*
 * Of a normalized host, into which it points.  An address, or a name that is a
 * public suffix itself, stands for itself.
 */
sg_str_t sg_registrable_domain(const psl_ctx_t *suffixes, const char *host);

/*
 * The target's domain points into the host, and its "urls" is 1.  An empty host
 * has an empty domain, and the limit of "*".
 */
sg_target_t sg_target_of(const sg_target_rules_t *rules, const sg_host_t *host);

#endif
