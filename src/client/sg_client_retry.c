#include "client/sg_client_retry.h"

#include <poll.h>

#include "os/sg_clock.h"


#define SG_FIRST_PAUSE   250 /* ms */
#define SG_MAX_PAUSE     5000
#define SG_RETRY_TIMEOUT 300000


bool
sg_client_retry_wait(sg_client_retry_t *retry, const sg_client_t *client)
{
    bool     first = retry->deadline == 0;
    uint64_t pause, left, seconds = (uint64_t) client->last.retry_after;

    if (first) {
        *retry = (sg_client_retry_t){ sg_now() + SG_RETRY_TIMEOUT,
                                      SG_FIRST_PAUSE };
    }

    left = sg_ms_until(retry->deadline);

    if (seconds > left / 1000 || retry->pause > left) {
        return false;
    }

    if (first) {
        sg_say("trying again for up to five minutes: %s", client->last.error);
    }

    pause = seconds * 1000 > retry->pause ? seconds * 1000 : retry->pause;
    retry->pause = retry->pause * 2 < SG_MAX_PAUSE ? retry->pause * 2
                                                   : SG_MAX_PAUSE;

    (void) poll(NULL, 0, (int) pause);

    return true;
}
