/*
 * The subcommands.  docs/scrapegate.1 has each of them too.
 */

#include "cli/sg_backup.h"
#include "cli/sg_history_run.h"
#include "cli/sg_job_run.h"
#include "cli/sg_key_new.h"
#include "cli/sg_remote_run.h"
#include "cli/sg_target_run.h"
#include "runner/sg_runner.h"


static sg_exit_e
sg_run_runner(const sg_subcommand_t *sub, json_t *options)
{
    return sg_runner_main(options);
}


/* clang-format off */

#define SG_DOMAINS "allow-domain* deny-domain* "

#define SG_DOMAINS_HELP                                                        \
    "  --allow-domain DOMAIN  scrape only this and the hosts under it\n"       \
    "  --deny-domain DOMAIN   never scrape those; both may be repeated\n"

#define SG_LIMITS                                                              \
    SG_DOMAINS                                                                 \
    "concurrency# rate* monthly-credits# max-batch-size# running-jobs# "       \
    "storage-bytes# billing-day# metadata* webhook "                           \
    "workspace-rate* overage-credits# expires next-plan next-plan-at"

#define SG_LIMITS_HELP                                                         \
    "\n"                                                                       \
    "  --plan PLAN           one of \"scrapegate plan list\"\n"                \
    "  --concurrency N       this and the next seven override the plan\n"       \
    "  --rate RATE           such as 500/10s; may be repeated\n"               \
    "  --workspace-rate RATE the same, for all of its keys together\n"         \
    "  --monthly-credits N\n"                                                  \
    "  --overage-credits N   may be used past the balance\n"                   \
    "  --max-batch-size N\n"                                                   \
    "  --running-jobs N\n"                                                     \
    "  --storage-bytes N\n"                                                    \
    "  --metadata NAME=TEXT  your own id for it; may be repeated\n"            \
    "  --webhook URL         where its own events go\n"                        \
    SG_DOMAINS_HELP                                                            \
    "  --expires TIME        the end of a trial, such as 2030-01-31\n"         \
    "  --next-plan PLAN      its plan from the next period on\n"               \
    "  --next-plan-at TIME   another time for that\n"                          \
    "  --billing-day DAY     1 to 31\n"

#define SG_TTL_HELP                                                            \
    "\n"                                                                       \
    "  --ttl TIME            1s to 1d; scrapegate_lease_ttl if left out\n"

#define SG_JOB_HELP                                                            \
    "  --url URL             the routes for jobs; or SCRAPEGATE_URL\n"         \
    "  --key-file FILE       or SCRAPEGATE_KEY_FILE, or SCRAPEGATE_KEY\n"

#define SG_RESULTS_HELP                                                        \
    "  --output FILE         for the results; else standard output\n"          \
    "  --format FORMAT       json, ndjson or csv; else as the file is named\n"

#define SG_START                                                               \
    "wait? output format endpoint notify auth-header-file compress? "          \
    "include-errors? stream-max-lines#"

#define SG_START_HELP                                                          \
    "  --wait                show the progress, and then the results\n"        \
    SG_RESULTS_HELP                                                            \
    "  --endpoint URL        a webhook for the records, in --format or JSON\n" \
    "  --notify URL          a webhook for the progress when the job ends\n"   \
    "  --auth-header-file FILE  the Authorization header of both; or\n"        \
    "                        SCRAPEGATE_AUTH_HEADER_FILE, or SCRAPEGATE_AUTH_HEADER\n" \
    "  --compress            the endpoint gets gzip\n"                         \
    "  --include-errors      the endpoint gets the errors too\n"               \
    "  --stream-max-lines N  the endpoint gets N records at a time, as they come\n"

#define SG_SNAPSHOT "s_6b4f1c2a9d03e7715c80aa42f6b1d3e9"

#define SG_WORKSPACE "workspaces/{workspace}"

#define SG_GET(path)          .run = sg_run_call, "GET", path
#define SG_LIST(path, ...)    .run = sg_run_call, "GET", path, NULL, __VA_ARGS__
#define SG_SEND(method, path) .run = sg_run_call, method, path, "{}"
#define SG_DELETE(path)       .run = sg_run_call, "DELETE", path


const sg_subcommand_t  sg_subcommands[] = {

    { "health", "", "", "show whether the gate has its store",
      "This needs no token.  With one, it names the workspaces whose plan is gone,\n"
      "and the backend servers that fail.\n",
      "--json", SG_GET("health") },

    { "status", "", "", "show what is wrong with the service, on all nodes",
      "With --json, it also has the figures of the last minute.\n",
      "--json", .run = sg_run_status, "GET", "status" },

    { "usage", "[workspace]", "from to by csv?",
      "show the load now, or the sums by day",
      "With a workspace and none of these options, it shows slots, credits, latency\n"
      "and sizing.  Otherwise it lists the history of that workspace, or of all.\n"
      "\n"
      "  --from DAY            such as 2030-01-01; else the start of the period\n"
      "  --to DAY              the last day; else today\n"
      "  --by NAME             a row for each key, outcome or domain\n"
      "  --csv                 print CSV\n",
      "--from 2030-01-01 --to 2030-01-31 --csv",
      .run = sg_run_usage, "GET", SG_WORKSPACE "/usage" },

    { "request list", "workspace", "from to key job outcome domain",
      "list the latest requests, the newest first",
      "\n"
      "  --from DAY            only those from this day on\n"
      "  --to DAY              only those up to this day\n"
      "  --key ID              only those of this key\n"
      "  --job ID              only those of this job\n"
      "  --outcome OUTCOME     ok, blocked, failed or abandoned\n"
      "  --domain DOMAIN       only those of this domain or host\n",
      "acme --outcome blocked",
      .run = sg_run_rows, "GET", SG_WORKSPACE "/requests", NULL, "requests",
      "time id key_id target outcome status cost refunded note job" },

    { "request show", "workspace request", "", "explain the cost of a request or a job",
      "REQUEST is the X-Request-Id of an answer, or the id of a job.\n",
      "acme 9f2c41d07be35a68c1d4e0f7a3b58c26",
      SG_GET(SG_WORKSPACE "/requests/{request}") },

    { "plan list", "", "", "list the plans of the accounts file",
      NULL,
      "--json", SG_LIST("plans", "plans",
          "id concurrency rate monthly_credits max_batch_size overage_credits "
          "workspace_rate") },

    { "workspace list", "", "", "list the workspaces",
      NULL,
      "--json", SG_LIST("workspaces", "workspaces",
          "id source plan limits.concurrency limits.monthly_credits suspended") },

    { "workspace top", "", "sort over search limit",
      "list those in trouble, or those that use most",
      "\n"
      "  --sort NAME           trouble, requests, credits or id; else trouble\n"
      "  --over NAME           minutes, which are the last five, or day\n"
      "  --search TEXT         only those with this in their id\n"
      "  --limit N             so many at most; else 100\n",
      "--sort credits --over day",
      .run = sg_run_first_page, "GET", "activity", NULL, "workspaces",
      "id plan requests troubled credits diagnosis" },

    { "workspace show", "workspace", "", "show a workspace and its limits",
      NULL,
      "acme", SG_GET(SG_WORKSPACE) },

    { "workspace create", "workspace", "plan! " SG_LIMITS, "create a workspace",
      SG_LIMITS_HELP,
      "acme --plan starter", SG_SEND("POST", "workspaces") },

    { "workspace set", "workspace", "plan unset* " SG_LIMITS,
      "change some of a workspace's fields",
      SG_LIMITS_HELP
      "  --unset FIELD         go back to the plan's; may be repeated\n",
      "acme --concurrency 20 --unset rate", SG_SEND("PATCH", SG_WORKSPACE) },

    { "workspace suspend", "workspace", "", "refuse all of its keys",
      NULL,
      "acme", .run = sg_run_call, "PATCH", SG_WORKSPACE, "{\"suspended\":true}" },

    { "workspace resume", "workspace", "", "accept its keys again",
      NULL,
      "acme", .run = sg_run_call, "PATCH", SG_WORKSPACE, "{\"suspended\":null}" },

    { "workspace delete", "workspace", "", "delete it with its keys and credits",
      NULL,
      "acme", SG_DELETE(SG_WORKSPACE) },

    { "key list", "workspace", "", "list a workspace's keys",
      NULL,
      "acme", SG_LIST(SG_WORKSPACE "/keys?details=true", "keys",
          "id valid expires scopes allow rate manage credits.used "
          "credits.remaining created last_used") },

    { "key new", "workspace",
      "id expires scope* allow* rate* monthly-credits# manage? " SG_DOMAINS
      "sha256 accounts plan",
      "make a key and print it",
      "Only its SHA-256 digest is stored.\n"
      "\n"
      "  --id ID               the key's name in logs; made up if left out\n"
      "  --expires TIME        2030-01-31, or 2030-01-31T12:00:00Z\n"
      "  --scope NAME          a scope that the key has; may be repeated\n"
      "  --allow CIDR          where it may call from; may be repeated\n"
      "  --rate RATE           its own window; may be repeated\n"
      "  --monthly-credits N   its own ceiling, within the workspace's credits\n"
      "  --manage              it may make, rotate and revoke keys\n"
      SG_DOMAINS_HELP
      "  --sha256 DIGEST       import an existing key\n"
      "  --accounts FILE       add it to this file, and not through the API\n"
      "  --plan PLAN           with a file: create the workspace if it is new\n",
      "acme --id ci", .run = sg_run_key_new, "POST", SG_WORKSPACE "/keys", "{}" },

    { "key rotate", "workspace key-id", "grace id expires",
      "replace a key, and print the new one",
      "It has the old one's rights and expiry, and what is left of its credits.\n"
      "\n"
      "  --grace TIME          the old key works for this long; none if left out\n"
      "  --id ID               the new key's name; made up if left out\n"
      "  --expires TIME        another expiry for the new key\n",
      "acme ci --grace 1h",
      .run = sg_run_key, "POST", SG_WORKSPACE "/keys/{key-id}/rotate", "{}" },

    { "key revoke", "workspace key-id", "", "revoke a key on all nodes",
      NULL,
      "acme ci", SG_DELETE(SG_WORKSPACE "/keys/{key-id}") },

    { "credits show", "workspace", "", "show a workspace's credits",
      NULL,
      "acme", SG_GET(SG_WORKSPACE "/credits") },

    { "credits add", "workspace credits~", "idempotency-key",
      "top up; these credits last until they are used",
      "A negative number takes credits back, if the gate keeps a history.\n"
      "\n"
      "  --idempotency-key ID  add nothing if this was given in the last week\n",
      "acme 5000 --idempotency-key invoice-1042",
      .run = sg_run_top_up, "POST", SG_WORKSPACE "/credits", "{}" },

    { "change list", "workspace", "from to",
      "list top-ups, corrections and plan changes",
      "\n"
      "  --from DAY            only those from this day on\n"
      "  --to DAY              only those up to this day\n",
      "acme --from 2030-01-01",
      .run = sg_run_rows, "GET", SG_WORKSPACE "/changes", NULL, "changes",
      "time type credits used added from to" },

    { "block list", "", "", "list lockouts and bans",
      NULL,
      "--json", SG_LIST("blocks", "blocks", "address kind until") },

    { "block add", "address", "for", "ban an address",
      "\n"
      "  --for TIME            how long; until it is lifted if left out\n",
      "192.0.2.7 --for 1d", SG_SEND("PUT", "blocks/{address}") },

    { "block lift", "address", "", "end an address's lockout and ban",
      NULL,
      "192.0.2.7", SG_DELETE("blocks/{address}") },

    { "pause list", "workspace", "", "list a workspace's paused domains",
      NULL,
      "acme", SG_LIST(SG_WORKSPACE "/usage", "paused_domains", "host until") },

    { "pause lift", "workspace host", "", "end a domain's pause",
      NULL,
      "acme example.com", SG_DELETE(SG_WORKSPACE "/pauses/{host}") },

    { "target list", "", "", "list the target sites, the busiest first",
      "The counts are those of the last five to ten minutes.  SET is what\n"
      "\"scrapegate target set\" has set.\n",
      "--json", SG_LIST("targets", "targets",
          "domain requests blocked failed in_flight waiting backoff_until "
          "limit.concurrency limit.rate limit.deny set") },

    { "target show", "domain", "", "show a site's limit, and who scrapes it",
      NULL,
      "example.com", .run = sg_run_target, "GET", "targets/{domain}" },

    { "target set", "domain", "concurrency# rate deny? allow?",
      "limit or deny a site on all nodes",
      "This replaces what was set before.  What it leaves out stays as configured.\n"
      "\n"
      "  --concurrency N       most scrapes of it at once\n"
      "  --rate RATE           an even pace, such as 2/1s\n"
      "  --deny                refuse its scrapes\n"
      "  --allow               accept them, although it is configured as denied\n",
      "example.com --rate 30/1m",
      .run = sg_run_target, "PUT", "targets/{domain}", "{}" },

    { "target lift", "domain", "", "go back to a site's configured limit",
      NULL,
      "example.com", .run = sg_run_target, "DELETE", "targets/{domain}" },

    { "lease list", "workspace", "", "list the slots that are in use",
      NULL,
      "acme", SG_LIST(SG_WORKSPACE "/leases", "leases",
          "id holder expires_in_ms") },

    { "lease take", "workspace", "ttl", "take a slot",
      SG_TTL_HELP,
      "acme --ttl 5m", SG_SEND("POST", SG_WORKSPACE "/leases") },

    { "lease renew", "workspace lease", "ttl", "keep such a slot for longer",
      SG_TTL_HELP,
      "acme api-5be07a9c31d2f684-17 --ttl 5m",
      SG_SEND("PUT", SG_WORKSPACE "/leases/{lease}") },

    { "lease free", "workspace lease", "", "give such a slot back",
      NULL,
      "acme api-5be07a9c31d2f684-17", SG_DELETE(SG_WORKSPACE "/leases/{lease}") },

    { "export", "", "no-history?", "print accounts, credits, history and more",
      "The JSON has the digests of keys, and nothing of the accounts file but\n"
      "the credits and the history of its workspaces.\n"
      "\n"
      "  --no-history          leave out the history, and what keys have used\n",
      "> backup.json", .run = sg_run_export },

    { "import", "file", "overwrite?", "load an export",
      "The file is checked before anything is changed.\n"
      "\n"
      "  --overwrite           go on if a workspace or its credits exist\n",
      "backup.json", .run = sg_run_import },

    { "runner", "", "parallel# memory outage-wait", "work on jobs and deliveries",
      "It runs until it gets SIGTERM or SIGINT, and then finishes what it has\n"
      "begun. It needs the spool, at the same path as nginx.\n"
      "\n"
      "  --parallel N          most inputs of all batches at once; 256\n"
      "  --memory SIZE         most memory for answers and deliveries; 128m\n"
      "  --outage-wait TIME    how long a scraper may fail every input before\n"
      "                        that counts against the inputs; 1m\n",
      "--parallel 100", .run = sg_run_runner },

    { "job submit", "file",
      "url key-file dataset column keep* encoding idempotency-key " SG_START,
      "scrape a list of URLs",
      "The file has a URL on each line, or is a table with a column \"url\", or\n"
      "JSON or JSON lines, or the failed rows of a job's results.\n"
      "\n" SG_JOB_HELP
      "  --dataset NAME        needed if the gate has several\n"
      "  --column NAME         the column that has the URLs\n"
      "  --keep NAME           carry a column into the results; may be repeated\n"
      "  --encoding NAME       such as windows-1252; UTF-8 if left out\n"
      "  --idempotency-key ID  start no second job if this was given within a day\n"
      SG_START_HELP,
      "urls.txt --wait --output pages.csv", .run = sg_run_job_start },

    { "job list", "", "url key-file dataset status", "list jobs, the newest first",
      "\n" SG_JOB_HELP
      "  --dataset NAME        only those of this dataset\n"
      "  --status STATUS       only those that are running, ready or failed\n",
      "--status failed", .run = sg_run_job_list, "GET", "snapshots", NULL,
      "snapshots", "snapshot_id status inputs done errors cost created reason" },

    { "job show", "snapshot", "url key-file",
      "show its progress, cost and what it waits for",
      "\n" SG_JOB_HELP,
      SG_SNAPSHOT, .run = sg_run_job_call, "GET", "progress/{snapshot}" },

    { "job fetch", "snapshot", "url key-file output format",
      "wait for a job, and get its results",
      "\n" SG_JOB_HELP SG_RESULTS_HELP,
      SG_SNAPSHOT " --output pages.json", .run = sg_run_job_fetch },

    { "job inputs", "snapshot", "url key-file state! output",
      "get the inputs that are pending or have failed",
      "They are JSON, which \"scrapegate job submit\" takes.\n"
      "\n" SG_JOB_HELP
      "  --state STATE         pending or failed\n"
      "  --output FILE         else standard output\n",
      SG_SNAPSHOT " --state failed --output failed.json",
      .run = sg_run_job_inputs, "GET", "snapshot/{snapshot}/inputs?state={state}" },

    { "job resume", "snapshot", "url key-file " SG_START,
      "go on with a job that has stopped early",
      "It keeps its id, and its results include those from before.\n"
      "\n" SG_JOB_HELP SG_START_HELP,
      SG_SNAPSHOT " --output pages.csv",
      .run = sg_run_job_start, "POST", "snapshot/{snapshot}/resume" },

    { "job retry", "snapshot", "url key-file " SG_START,
      "start a new job of the inputs that have failed",
      "\n" SG_JOB_HELP SG_START_HELP,
      SG_SNAPSHOT " --output rest.csv",
      .run = sg_run_job_start, "POST", "snapshot/{snapshot}/retry" },

    { "job cancel", "snapshot", "url key-file", "stop a job, and keep its results",
      "\n" SG_JOB_HELP,
      SG_SNAPSHOT,
      .run = sg_run_job_call, "POST", "snapshot/{snapshot}/cancel", "{}" },

    { "job delete", "snapshot", "url key-file", "stop a job, and delete its results",
      "\n" SG_JOB_HELP,
      SG_SNAPSHOT, .run = sg_run_job_call, "DELETE", "snapshot/{snapshot}" },

    { .name = NULL }
};
