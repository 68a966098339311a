/*
 * "scrapegate runner": asks a gate for turns, and gives each a thread.
 */

#ifndef SG_RUNNER_H
#define SG_RUNNER_H

#include "client/sg_tool.h"


sg_exit_e sg_runner_main(json_t *options);

#endif
