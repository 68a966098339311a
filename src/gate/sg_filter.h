/*
 * The gate's place in nginx's chains of output filters.
 */

#ifndef SG_FILTER_H
#define SG_FILTER_H


void sg_filter_install(void);

#endif
