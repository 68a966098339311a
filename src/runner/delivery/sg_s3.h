/*
 * Sends a file to S3, as one path-style PUT that libcurl signs with SigV4.
 */

#ifndef SG_S3_H
#define SG_S3_H

#include "runner/delivery/sg_upload.h"


extern const sg_upload_protocol_t sg_s3;

#endif
