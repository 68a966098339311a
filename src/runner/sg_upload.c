#include "runner/sg_upload.h"

#include "jobs/sg_destination.h"
#include "os/sg_clock.h"


#define SG_PIECE         65536
#define SG_SLOWEST_SPEED 100 /* bytes a millisecond */


#define sg_upload_timeout(u)                                                   \
    ((uint64_t) sg_task_number((u)->turn->task, "spec.timeout"))
#define sg_upload_fail(u, result, ...)                                         \
    ((void) snprintf((u)->error, sizeof((u)->error), __VA_ARGS__), result)


static size_t
sg_upload_read(char *buf, size_t size, size_t n, void *data)
{
    ssize_t      len;
    sg_upload_t *u = data;

    if (u->snapshot) {
        len = sg_snapshot_read(u->snapshot, (uint8_t *) buf, n);

        return len < 0 ? CURL_READFUNC_ABORT : (size_t) len;
    }

    n = n < u->notice.len - u->taken ? n : u->notice.len - u->taken;
    memcpy(buf, u->notice.data + u->taken, n);
    u->taken += n;

    return n;
}


bool
sg_upload_measure(sg_upload_t *u, EVP_MD_CTX *digest)
{
    char   piece[SG_PIECE];
    size_t len;

    while ((len = sg_upload_read(piece, 1, sizeof(piece), u))) {
        if (len == CURL_READFUNC_ABORT || !sg_turn_keep(u->turn)
            || EVP_DigestUpdate(digest, piece, len) != 1)
        {
            return false;
        }

        u->size += len;
    }

    if (u->snapshot) {
        sg_snapshot_rewind(u->snapshot);
    }

    u->taken = 0;

    return true;
}


/* The rule is applied to the very address that is connected to. */
static curl_socket_t
sg_upload_socket(void *data, curlsocktype purpose, struct curl_sockaddr *to)
{
    sg_upload_t *u = data;
    sg_address_t address = sg_address_of(&to->addr);

    if (!sg_destination_allowed(&address,
                                sg_task_get(u->turn->task, "spec.allow"))) {
        u->refused = true;
        return CURL_SOCKET_BAD;
    }

    u->allowed = true;

    return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
}


void
sg_upload_begin(sg_upload_t *u, const char *url)
{
    sg_transfer_t *t = &u->turn->transfer;

    sg_transfer_begin(
        t, url,
        (int64_t) (2 * sg_upload_timeout(u) + u->size / SG_SLOWEST_SPEED));
    t->most = SG_PIECE;

    sg_transfer_set(t, CURLOPT_OPENSOCKETFUNCTION, sg_upload_socket);
    sg_transfer_set(t, CURLOPT_OPENSOCKETDATA, u);
    sg_transfer_set(t, CURLOPT_FORBID_REUSE, 1L);
    sg_transfer_set(t, CURLOPT_READFUNCTION, sg_upload_read);
    sg_transfer_set(t, CURLOPT_READDATA, u);

    sg_transfer_header(t, "Content-Type: %s",
                       u->snapshot == NULL     ? "application/json"
                       : u->snapshot->compress ? "application/gzip"
                                               : sg_snapshot_type(u->snapshot));
}


#define sg_upload_is_stalled(u) (sg_now() - (u)->moved >= sg_upload_timeout(u))


static bool
sg_upload_goes_on(void *data)
{
    curl_off_t   sent = 0;
    sg_upload_t *u = data;

    (void) curl_easy_getinfo(u->turn->transfer.curl, CURLINFO_SIZE_UPLOAD_T,
                             &sent);

    if (sent > u->sent) {
        u->sent = sent;
        u->moved = sg_now();
    }

    return !sg_upload_is_stalled(u) && sg_turn_keep(u->turn)
           && !u->turn->cancelled;
}


static sg_upload_e
sg_upload_judge(sg_upload_t *u, CURLcode rc, bool s3)
{
    long status = u->turn->transfer.status;

    (void) curl_easy_getinfo(u->turn->transfer.curl, CURLINFO_SIZE_UPLOAD_T,
                             &u->sent);

    if (status / 100 == 2) {
        return (uint64_t) u->sent == u->size
                   ? SG_UPLOAD_SENT
                   : sg_upload_fail(u, SG_UPLOAD_FAILED,
                                    "The destination did not take all of it.");
    }

    if (status >= 300) {
        return sg_upload_fail(u,
                              s3
                                      && (status < 400 || status == 401
                                          || status == 403 || status == 404)
                                  ? SG_UPLOAD_HOPELESS
                                  : SG_UPLOAD_FAILED,
                              "The destination answered with status %ld.",
                              status);
    }

    if (u->refused && !u->allowed) {
        return sg_upload_fail(u, SG_UPLOAD_HOPELESS,
                              "The destination has a private address.");
    }

    return sg_upload_fail(u, SG_UPLOAD_FAILED, "%s.",
                          rc == CURLE_OPERATION_TIMEDOUT
                                  || sg_upload_is_stalled(u)
                              ? "The destination did not answer in time"
                              : curl_easy_strerror(rc));
}


sg_upload_e
sg_upload(sg_upload_t *u, bool (*prepare)(sg_upload_t *u))
{
    bool s3 = sg_task_is(u->turn->task, "spec.type", "s3");

    if (!prepare(u)) {
        return sg_upload_fail(u, SG_UPLOAD_FAILED, "It cannot be signed.");
    }

    u->moved = sg_now();

    return sg_upload_judge(
        u, sg_transfer_run(&u->turn->transfer, sg_upload_goes_on, u), s3);
}
