/*
 * Logs in to a server and tests it: whether it takes writes, what its clock
 * says, and whether it is still the same server.  A link does so when it
 * connects, and then with each heartbeat.
 */

#ifndef SG_PROBE_H
#define SG_PROBE_H

#include "redis/sg_call.h"


/* What the probes of one link have found.  Starts as all zeroes. */
typedef struct {
    uint32_t tag;    /* the number in the hash tag of the next probe's key */
    uint64_t server; /* the fingerprint of the run_id; 0 before the first */

    /* Redis's clock minus sg_now(), in ms.  It is never too low. */
    uint64_t clock_offset;
} sg_probe_t;


/*
 * Writes the commands that log in, select the database and probe the server.
 * A cluster's server may redirect the probe, so it is asked for its time first.
 * Returns the number of replies to expect.
 */
ngx_uint_t sg_probe_greet(sg_redis_conf_t *conf, sg_role_e role, sg_str_t tag,
                          sg_output_t *out);

/*
 * Makes the command that tests a server.  For SG_ROLE_DATA, the reply has four
 * strings: Redis's time in seconds and microseconds, the error of a test write
 * if any, and the run_id if it may be read.  "tag" is the hash tag of the key
 * that it names.  Other roles send PING.
 */
void sg_probe_command(sg_redis_conf_t *conf, sg_role_e role, sg_str_t tag,
                      sg_command_t *cmd);

/*
 * Reads the reply to a probe that was sent at the moment "asked".  Returns NULL
 * if it shows a usable server, or else the reason.
 */
const char *sg_probe_read(sg_probe_t *probe, sg_redis_conf_t *conf,
                          sg_role_e role, redisReply *reply, uint64_t asked);

/* Takes the clock offset from a reply that begins as TIME's does. */
void sg_probe_read_time(sg_probe_t *probe, const redisReply *time,
                        uint64_t asked);

/*
 * Whether a cluster has redirected the probe.  The server is alive then, and
 * only this slot is not its own or is being moved, so the next probe takes
 * another.
 */
bool sg_probe_is_redirected(sg_probe_t *probe, sg_redis_conf_t *conf,
                            const char *error);

/*
 * Whether the run_id has changed since the last call, or cannot be read.
 * Behind a proxy or a shared address, another server can take over unnoticed
 * otherwise.
 */
bool sg_probe_is_other_server(sg_probe_t *probe, const redisReply *reply);

#endif
