/*
 * A piece of a workspace's history, as an export has it: an object with a list
 * of texts for some of these parts.
 *
 *   unmetered   "STARTS ENDS USED", the period of a workspace with no balance
 *   ceilings    "STARTS ID USED", what a key's ceiling has used in that period
 *   days        one dimension of a day; the day's total comes before the others
 *   changes, requests, jobs
 *
 * The last four are as sg_history_record.h reads them.  Stored: all of this.
 */

#ifndef SG_HISTORY_PIECE_H
#define SG_HISTORY_PIECE_H

#include "core/json/sg_reader.h"


/* In the order in which they must be imported. */
#define SG_HISTORY_PARTS "unmetered ceilings days changes requests jobs"

/* The most items that one call imports, which keeps it short in Redis. */
#define SG_HISTORY_PIECE_ITEMS 100


bool sg_history_piece_check(sg_reader_t *reader, json_t *piece);

/* Whether it has more than ceilings, which a gate keeps without a history. */
bool sg_history_piece_needs_history(json_t *piece);

#endif
