/*
 * Makes an upload a signed PUT of an object in S3.
 */

#ifndef SG_S3_H
#define SG_S3_H

#include "runner/sg_upload.h"


bool sg_s3_prepare(sg_upload_t *u);

#endif
