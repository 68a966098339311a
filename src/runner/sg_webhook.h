/*
 * Makes an upload a signed webhook.
 */

#ifndef SG_WEBHOOK_H
#define SG_WEBHOOK_H

#include "runner/sg_upload.h"


bool sg_webhook_prepare(sg_upload_t *u);

#endif
