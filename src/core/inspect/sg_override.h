/*
 * An override is a target's rule that the admin API has set.  It is written as
 * a JSON object with any of "concurrency", "rate" and "deny".
 *
 * All overrides are stored as one text, in Redis and in shared memory.  Each is
 * a line feed, its domain, a space and its object.
 */

#ifndef SG_OVERRIDE_H
#define SG_OVERRIDE_H

#include "core/inspect/sg_target_rules.h"
#include "core/json/sg_reader.h"


/* Room for a line: the longest domain, and an object with all members. */
#define SG_OVERRIDE_SIZE (SG_HOST_MAX + 96)


/* Checks the object, and sets the rule's "limit" and "gives". */
bool sg_override_read(sg_reader_t *reader, json_t *object,
                      sg_target_rule_t *rule);

/* Returns a new reference to the object that the rule was read from. */
json_t *sg_override_json(const sg_target_rule_t *rule);

/* Returns the rule's line, which is empty without memory. */
sg_str_t sg_override_line(const sg_target_rule_t *rule,
                          char                    buf[SG_OVERRIDE_SIZE]);

size_t sg_override_count(sg_str_t text);

/* The domain's line in the text, or else the empty string at its end. */
sg_str_t sg_override_find(sg_str_t text, sg_str_t domain);

/*
 * Fills the table, which must have room for all lines, and whose names then
 * point into the text.  A line that it cannot read is left out.
 */
void sg_override_parse(sg_str_t text, sg_target_table_t *table);

#endif
