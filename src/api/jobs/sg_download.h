/*
 * The steps that read a finished batch from the spool, either to send it or to
 * check that it can be delivered.
 *
 * A snapshot may have gigabytes, so it is formatted while it is sent, through
 * one buffer of a fixed size:
 *
 *   prepare  A thread goes through the records to learn the size and the CSV
 *            columns.  Most errors show here, while they can still be answered.
 *   begin    Sends the header.
 *   fill     A thread formats the next chunk into the buffer.
 *   send     Passes the buffer to nginx, and goes back to "fill".  A chunk
 *            that is not full is the last, and ends the request.
 *
 * The buffer belongs either to the thread or to nginx's output, never to both:
 * it is filled again only when nginx has sent all of it.  A slow client
 * therefore slows the reading, and no memory piles up.  After the header, a
 * failure can only break the answer off.
 */

#ifndef SG_DOWNLOAD_H
#define SG_DOWNLOAD_H

#include "api/sg_api.h"


ngx_int_t sg_download_prepare(sg_api_t *api);
ngx_int_t sg_download_begin(sg_api_t *api);
ngx_int_t sg_download_fill(sg_api_t *api);
ngx_int_t sg_download_send(sg_api_t *api);

/*
 * These two go through every file that the first of api->deliveries would send,
 * and refuse the delivery if one is too large or cannot be made.
 */
ngx_int_t sg_download_measure(sg_api_t *api);
ngx_int_t sg_download_measured(sg_api_t *api);

#endif
