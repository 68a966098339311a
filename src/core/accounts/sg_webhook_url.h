/*
 * The form of a URL that runners may post to.  Whether its address is allowed
 * is decided when they connect; see jobs/sg_destination.h.
 */

#ifndef SG_WEBHOOK_URL_H
#define SG_WEBHOOK_URL_H

#include "core/base/sg_str.h"


#define SG_WEBHOOK_URL_RULE "an http or https URL, in ASCII and without spaces"


bool sg_webhook_url_valid(sg_str_t url);

#endif
