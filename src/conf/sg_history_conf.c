#include "conf/sg_history_conf.h"


#define SG_MAX_DAYS     3660
#define SG_MAX_REQUESTS 1000000


char *
sg_set_history(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_str_t         *arg, value;
    ngx_uint_t         i;
    sg_gate_conf_t    *gate = conf;
    sg_history_conf_t *history = &gate->store.history;

    if (gate->history_line.file) {
        return "is duplicate";
    }

    gate->history_line = sg_conf_line(cf);
    *history = (sg_history_conf_t){ .days = 400, .requests = 1000 };

    for (i = 1; i < cf->args->nelts; i++) {
        arg = &sg_args(cf)[i];

        if (sg_arg_option(arg, "days=", &value)) {
            history->days = ngx_atoi(value.data, value.len);

            if (history->days < 1 || history->days > SG_MAX_DAYS) {
                return sg_arg_invalid(cf, arg, "it must be from 1 to 3660");
            }

        } else if (sg_arg_option(arg, "requests=", &value)) {
            history->requests = ngx_atoi(value.data, value.len);

            if (history->requests < 0 || history->requests > SG_MAX_REQUESTS) {
                return sg_arg_invalid(cf, arg, "it must be from 0 to 1000000");
            }

        } else {
            return sg_arg_invalid(cf, arg,
                                  "the options are days= and requests=");
        }
    }

    return NGX_CONF_OK;
}
