/*
 * Sends a file as a POST that is signed as Standard Webhooks describes.
 */

#ifndef SG_WEBHOOK_H
#define SG_WEBHOOK_H

#include "runner/delivery/sg_upload.h"


extern const sg_upload_protocol_t sg_webhook;

#endif
