/*
 * "scrapegate runner": reads the options, and runs the event loop until it is
 * told to stop.  docs/development.md has a map of the folder.
 */

#ifndef SG_RUNNER_H
#define SG_RUNNER_H

#include "client/sg_tool.h"


sg_exit_e sg_runner_main(json_t *options);

#endif
