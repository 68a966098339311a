#include "conf/sg_events_conf.h"

#include "core/accounts/sg_webhook_url.h"
#include "jobs/sg_destination.h"
#include "os/sg_file.h"


#define SG_EVENT_TIMEOUT 30000 /* ms */

/* A period whose billing day has been moved can have 58 days. */
#define SG_EVENT_HISTORY_DAYS 62


static char *
sg_events_read_secret(ngx_conf_t *cf, ngx_str_t *arg, ngx_str_t path,
                      ngx_str_t *secret)
{
    char       text[SG_SECRET_SIZE];
    sg_error_t error;

    if (ngx_conf_full_name(cf->cycle, &path, 1) != NGX_OK) {
        return NGX_CONF_ERROR;
    }

    if (!sg_file_secret((char *) path.data, "secret", text, &error)) {
        return sg_arg_invalid(cf, arg, error.text);
    }

    if (sg_destination_secret(sg_cstr(text), NULL) == 0) {
        return sg_arg_invalid(
            cf, arg,
            "a secret is whsec_ and 24 to 64 bytes in Base64; "
            "\"echo whsec_$(openssl rand -base64 32)\" makes one");
    }

    secret->len = ngx_strlen(text);
    secret->data = ngx_pstrdup(cf->pool,
                               &(ngx_str_t){ secret->len, (u_char *) text });

    return secret->data ? NGX_CONF_OK : NGX_CONF_ERROR;
}


char *
sg_events_conf_allow(ngx_conf_t *cf, ngx_str_t *arg, ngx_str_t *value)
{
    sg_cidr_t       cidr;
    ngx_str_t      *item;
    sg_gate_conf_t *gate;
    const char     *cause = sg_cidr_parse(sg_view(*value), &cidr);

    if (cause) {
        return sg_arg_invalid(cf, arg, cause);
    }

    gate = ngx_http_conf_get_module_main_conf(cf, ngx_http_scrapegate_module);

    item = sg_conf_push(cf, &gate->store.events.allow, sizeof(ngx_str_t));
    if (item == NULL) {
        return NGX_CONF_ERROR;
    }

    *item = *value;

    return NGX_CONF_OK;
}


static char *
sg_events_option(ngx_conf_t *cf, sg_events_conf_t *events, ngx_str_t *arg)
{
    ngx_str_t value;

    if (sg_arg_option(arg, "secret_file=", &value)) {
        return sg_events_read_secret(cf, arg, value, &events->secret);
    }

    if (sg_arg_option(arg, "deliver_allow=", &value)) {
        return sg_events_conf_allow(cf, arg, &value);
    }

    /* The message does not quote the argument, which may be the secret. */

    if (!sg_arg_option(arg, "timeout=", &value)) {
        return "takes a URL, secret_file=FILE, timeout=TIME and deliver_allow=CIDR";
    }

    if (!sg_arg_time(&value, &events->timeout)) {
        return sg_arg_invalid(cf, arg, "it must be a time, 366d at most");
    }

    return NGX_CONF_OK;
}


char *
sg_set_events(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    char             *rc = NGX_CONF_OK;
    ngx_uint_t        i;
    sg_gate_conf_t   *gate = conf;
    sg_events_conf_t *events = &gate->store.events;

    if (events->url.len) {
        return "is duplicate";
    }

    gate->events_line = sg_conf_line(cf);
    events->url = sg_args(cf)[1];

    if (!sg_webhook_url_valid(sg_view(events->url))) {
        return "needs first " SG_WEBHOOK_URL_RULE;
    }

    for (i = 2; rc == NGX_CONF_OK && i < cf->args->nelts; i++) {
        rc = sg_events_option(cf, events, &sg_args(cf)[i]);
    }

    if (rc == NGX_CONF_OK && events->secret.len == 0) {
        return "needs secret_file=FILE";
    }

    return rc;
}


/* The first workspace of the accounts file that has a webhook, or NULL. */
static const sg_workspace_t *
sg_events_find_webhook(const sg_accounts_t *accounts)
{
    size_t i;

    for (i = 0; accounts && i < accounts->nworkspaces; i++) {
        if (accounts->workspaces[i].webhook.len) {
            return &accounts->workspaces[i];
        }
    }

    return NULL;
}


static const char *
sg_events_lack(const sg_gate_conf_t *gate)
{
    if (gate->store.redis == NULL) {
        return "\"scrapegate_redis\"";
    }

    if (gate->store.accounts == NULL) {
        return "\"scrapegate_accounts\"";
    }

    if (gate->store.history.days == 0) {
        return "\"scrapegate_history\" or \"scrapegate_events\"";
    }

    if (gate->ticket_tokens.nelts == 0) {
        return "a location with \"scrapegate_admin\", for its runners";
    }

    return NULL;
}


char *
sg_events_conf_init(ngx_conf_t *cf, sg_gate_conf_t *gate)
{
    u_char                cause[256];
    const char           *lack;
    sg_store_conf_t      *store = &gate->store;
    const sg_workspace_t *hooked = sg_events_find_webhook(store->accounts);

    if (store->events.timeout == 0) {
        store->events.timeout = SG_EVENT_TIMEOUT;
    }

    if (store->events.url.len) {
        store->history.days = ngx_max(store->history.days,
                                      SG_EVENT_HISTORY_DAYS);
    }

    lack = sg_events_lack(gate);

    if (lack && store->events.url.len) {
        ngx_sprintf(cause, "\"scrapegate_events\" needs %s%Z", lack);
        return sg_conf_error_at(cf, gate->events_line, (char *) cause);
    }

    if (lack && hooked) {
        ngx_sprintf(cause, "the \"webhook\" of workspace \"%V\" needs %s%Z",
                    &hooked->id, lack);
        return sg_conf_error_at(cf, gate->accounts_line, (char *) cause);
    }

    store->events.expected = store->events.url.len || hooked;
    store->events.possible = store->events.expected
                             || (store->registry && lack == NULL);

    return NGX_CONF_OK;
}
