/*
 * The steps of "POST work/recover": one page of a scan of the spools, which
 * restores what Redis has lost.  scans.lua says when a runner asks for one, and
 * jobs/sg_scan.h in which order it goes.
 *
 * A page repeats these steps for half a second:
 *
 *   scanning  Tells Redis that the scan goes on.  It begins anew if Redis has
 *             had another loss.
 *   select    A thread finds the next batches that have changed.
 *   ask       Asks Redis which of them it lacks.
 *   read      A thread reads what is saved of them.
 *   restore   One script compares that with its tasks, and mends those.
 *
 * A batch's files are removed before its task.  So one that Redis lacked before
 * its files were read has been lost, and was not just being removed.
 *
 * The cursor holds the whole position, so each page may go to another gate.
 */

#ifndef SG_ADMIN_RECOVER_H
#define SG_ADMIN_RECOVER_H

#include "api/sg_api.h"


ngx_int_t sg_admin_recover_begin(sg_api_t *api);
ngx_int_t sg_admin_recover_scanning(sg_api_t *api);
ngx_int_t sg_admin_recover_select(sg_api_t *api);
ngx_int_t sg_admin_recover_ask(sg_api_t *api);
ngx_int_t sg_admin_recover_read(sg_api_t *api);
ngx_int_t sg_admin_recover_restore(sg_api_t *api);
ngx_int_t sg_admin_recover_go_on(sg_api_t *api);
ngx_int_t sg_admin_recover_answer(sg_api_t *api);

#endif
