/*
 * Warns if Redis is set up so that it may lose credits, accounts or jobs.
 */

#ifndef SG_DURABILITY_H
#define SG_DURABILITY_H

/*
 * Any worker may call this.  The node asks Redis about once a minute at most.
 */
void sg_durability_check(void);

#endif
