/*
 * What all tasks of a runner share: its settings, its capacities, and what it
 * knows of the gate.
 */

#ifndef SG_RUNNER_STATE_H
#define SG_RUNNER_STATE_H

#include "client/sg_client.h"
#include "core/base/sg_digest.h"
#include "runner/loop/sg_capacity.h"


typedef struct {
    char        id[17];        /* random, in hexadecimal */
    sg_client_t gate;          /* only its address and token are used */
    sg_digest_t ticket_secret; /* signs tickets */
    int64_t     outage_wait;   /* in ms; see sg_retry.h */

    /* Places: one is held for each request, from its start to its result. */
    sg_capacity_t scrapes;
    sg_capacity_t deliveries;
    sg_capacity_t polls; /* of backends' jobs */
    sg_capacity_t reports;

    /*
     * The disk threads that measure the files of deliveries.  First slices have
     * their own, so that a small file does not wait behind large ones.
     */
    sg_capacity_t first_slices;
    sg_capacity_t later_slices;

    /*
     * --memory is divided into three.  Half is for answers that are loaded
     * whole, and a quarter for deliveries.  The last quarter needs no capacity,
     * since each scrape has two pieces at most: of its input and its answer.
     */
    sg_capacity_t answer_memory;
    sg_capacity_t delivery_memory;
    size_t        piece_size;
    size_t        max_answer;

    /* As much again, for the batches whose inputs are sorted by site. */
    sg_capacity_t site_memory;

    /* From the last request for tasks. */
    bool    gate_is_up;
    int64_t protocol;  /* 2 or more; 0 from a gate of 0.1.0 */
    int64_t lease_ttl; /* in ms */

    bool      stopping;
    sg_exit_e exit_code;
} sg_runner_state_t;


extern sg_runner_state_t sg_runner;

#endif
