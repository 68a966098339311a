openapi: 3.1.0
info:
  title: scrapegate admin API
  version: "1"
  description: >-
    Paths are relative to the location that has `scrapegate_admin`. A body is a JSON object of
    64 KiB at most, whatever its Content-Type; none is the same as `{}`, and a field that is
    `null` is absent. Later releases may add fields to any answer.
servers:
  - url: /scrapegate/admin
security:
  - admin: []

paths:
  /health:
    get:
      summary: Whether this node has its store, and its jobs a runner
      security: []
      responses:
        "200": {$ref: "#/components/responses/Health"}
        "503": {$ref: "#/components/responses/Health"}

  /status:
    get:
      summary: Whether the service is well, on all nodes and in the last minute
      responses:
        "200":
          description: Also while Redis is away, with what this node knows
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Error"}

  /plans:
    get:
      summary: The plans of the accounts file
      responses:
        "200": {$ref: "#/components/responses/Plans"}
        default: &error {$ref: "#/components/responses/Error"}

  /activity:
    get:
      summary: Workspaces with their requests, trouble and credits
      parameters:
        - {name: sort, in: query, description: "The largest first, without those that have none; `id` lists all", schema: {enum: [trouble, requests, credits, id], default: trouble}}
        - {name: over, in: query, description: "The last four to five minutes, or today in UTC", schema: {enum: [minutes, day], default: minutes}}
        - {name: search, in: query, description: "A part of the id, in any letter case", schema: {type: string, maxLength: 64}}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        "200": {$ref: "#/components/responses/Activity"}
        default: {$ref: "#/components/responses/Error"}

  /workspaces:
    get:
      summary: The workspaces of the file and of Redis, by id
      parameters: &paged
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        "200": {$ref: "#/components/responses/Workspaces"}
        default: *error
    post:
      summary: Create a workspace; 409 if it exists
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/WorkspaceFields", required: [id, plan]}
      responses:
        "201": &workspace {$ref: "#/components/responses/Workspace"}
        default: *error

  /workspaces/{id}:
    parameters:
      - &id {$ref: "#/components/parameters/id"}
    get:
      summary: A workspace
      responses: {"200": *workspace, default: *error}
    put:
      summary: Create a workspace, or replace its fields; its keys and credits stay
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/WorkspaceFields", required: [plan]}
      responses: {"200": *workspace, "201": *workspace, default: *error}
    patch:
      summary: Change some fields; `null` removes one
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/WorkspaceFields"}
      responses: {"200": *workspace, default: *error}
    delete:
      summary: Delete a workspace with its keys, credits and jobs
      responses:
        "204": &done {description: Done}
        default: *error

  /workspaces/{id}/keys:
    parameters: [*id]
    get:
      summary: A workspace's keys
      parameters:
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
        - name: details
          in: query
          description: Adds `created`, `last_used` and `credits`
          schema: {type: boolean, default: false}
      responses:
        "200": {$ref: "#/components/responses/Keys"}
        default: *error
    post:
      summary: Make a key, or import one by its `sha256`; 200 if it was imported before
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/KeyFields"}
      responses:
        "200": &key {$ref: "#/components/responses/Key"}
        "201": *key
        default: *error

  /workspaces/{id}/keys/{key_id}:
    parameters:
      - *id
      - &key_id {name: key_id, in: path, required: true, schema: {$ref: "#/components/schemas/Id"}}
    delete:
      summary: Revoke a key, on every node within 1 s
      responses: {"204": *done, default: *error}

  /workspaces/{id}/keys/{key_id}/rotate:
    parameters: [*id, *key_id]
    post:
      summary: Replace a key with a new one that has its fields
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                grace: {$ref: "#/components/schemas/Duration", description: The old key works for this long}
                id: {$ref: "#/components/schemas/Id"}
                expires: {type: [string, "null"]}
      responses: {"201": *key, default: *error}

  /workspaces/{id}/usage:
    parameters: [*id]
    get:
      summary: What `scrapegate_usage` shows the customer
      responses:
        "200": {$ref: "#/components/responses/Usage"}
        default: *error

  /workspaces/{id}/plan:
    parameters: [*id]
    get:
      summary: The workspace's plan, with what each scrape route of every server costs
      parameters:
        - name: route
          in: query
          description: A path, such as a request's `route`. Only the routes that it leads to are listed
          schema: {type: string}
      responses:
        "200":
          description: The plan
          content: {application/json: {schema: {$ref: "#/components/schemas/PricedPlan"}}}
        default: *error

  /workspaces/{id}/credits:
    parameters: [*id]
    get:
      summary: The balance; 409 if the workspace is unmetered
      responses:
        "200": &credits {$ref: "#/components/responses/Credits"}
        default: *error
    post:
      summary: Top up; or with a history and a negative `add`, take credits back. 409 if fewer are left
      parameters:
        - name: Idempotency-Key
          in: header
          description: A repeat within a week adds nothing, and gets 409 if its amount differs
          schema: {type: string}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [add]
              properties: {add: {type: integer, minimum: -1000000000000, maximum: 1000000000000, not: {const: 0}}}
      responses: {"200": *credits, default: *error}
    put:
      summary: Set the balance, as of the period that begins at `period_start` or else this one
      parameters:
        - name: Idempotency-Key
          in: header
          description: With a history, a repeat of the same figures within a week changes nothing
          schema: {type: string}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [used, added]
              properties:
                used: &count {type: integer, minimum: 0}
                added: &added {type: integer, description: Negative if corrections have taken more than the top-ups; that needs a history}
                covered: *count
                period_start: &time {type: string, format: date-time}
                restored: {type: boolean, description: The figures come with an imported history, so an untouched balance gets no correction}
      responses: {"200": *credits, default: *error}

  /history:
    get:
      summary: The daily sums of all workspaces, by id and then by day; 409 without `scrapegate_history`
      parameters:
        - {name: workspace, in: query, description: Only this one, schema: {$ref: "#/components/schemas/Id"}}
        - &first_day {name: from, in: query, description: The start of the period of `to` if absent, schema: &day {type: string, format: date}}
        - &last_day {name: to, in: query, description: The last day; today if absent, schema: *day}
        - &by {name: by, in: query, schema: {enum: [key, outcome, domain]}}
        - &format {name: format, in: query, description: CSV is paged only with `limit` or `cursor`, schema: {enum: [json, csv]}}
        - &rows {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 1000}}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        "200": &history {$ref: "#/components/responses/History"}
        default: *error

  /workspaces/{id}/history:
    parameters: [*id]
    get:
      summary: A workspace's daily sums. Customers have this and the next three under `scrapegate_account`
      parameters: [*first_day, *last_day, *by, *format, *rows, {$ref: "#/components/parameters/cursor"}]
      responses: {"200": *history, default: *error}

  /workspaces/{id}/requests:
    parameters: [*id]
    get:
      summary: Its latest requests, by their last charge or refund, the newest first
      parameters:
        - &since {name: from, in: query, schema: *day}
        - &until {name: to, in: query, description: The last day, schema: *day}
        - {name: key, in: query, schema: {type: string}}
        - {name: job, in: query, schema: {type: string}}
        - {name: outcome, in: query, schema: {enum: [ok, blocked, failed, abandoned]}}
        - {name: domain, in: query, description: A registrable domain or a host, schema: {type: string}}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        "200":
          description: A page, which may be short although `next` is set
          content:
            application/json:
              schema:
                type: object
                required: [requests, next]
                properties:
                  requests: {type: array, items: {$ref: "#/components/schemas/Request"}}
                  next: &cursor {type: [string, "null"]}
        default: *error

  /workspaces/{id}/requests/{request}:
    parameters:
      - *id
      - {name: request, in: path, required: true, description: An `X-Request-Id` or a job's id, schema: {type: string}}
    get:
      summary: What a request or a job has cost, and why
      responses:
        "200":
          description: The request or the job
          content:
            application/json:
              schema:
                oneOf: [{$ref: "#/components/schemas/Request"}, {$ref: "#/components/schemas/JobCost"}]
        default: *error

  /workspaces/{id}/changes:
    parameters: [*id]
    get:
      summary: Its top-ups, corrections and plan changes, the newest first
      parameters: [*since, *until, {$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [changes, next]
                properties:
                  changes: &changes {type: array, items: {$ref: "#/components/schemas/Change"}}
                  next: *cursor
        default: *error

  /workspaces/{id}/history/pieces:
    parameters: [*id]
    get:
      summary: The next piece of its history, for `scrapegate export`
      parameters: [{$ref: "#/components/parameters/cursor"}]
      responses:
        "200":
          description: The piece, which may be empty
          content:
            application/json:
              schema:
                type: object
                required: [piece, next]
                properties:
                  piece: {$ref: "#/components/schemas/HistoryPiece"}
                  next: *cursor
        default: *error
    post:
      summary: Store 100 items of such a piece at most, for `scrapegate import`. Each replaces what has its day or id
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/HistoryPiece"}
      responses: {"204": *done, default: *error}

  /workspaces/{id}/pauses/{host}:
    parameters:
      - *id
      - {name: host, in: path, required: true, schema: {type: string}}
    delete:
      summary: End a domain's pause, and forget its cuts
      responses: {"204": *done, default: *error}

  /workspaces/{id}/leases:
    parameters: [*id]
    get:
      summary: The slots in use
      security: &either [{admin: []}, {runner: []}]
      parameters: *paged
      responses:
        "200": {$ref: "#/components/responses/Leases"}
        default: *error
    post:
      summary: Take a slot; 429 if there is none
      security: *either
      requestBody: &ttl
        content:
          application/json:
            schema:
              type: object
              properties:
                ttl: {$ref: "#/components/schemas/Duration", description: 1s to 1d; scrapegate_lease_ttl if absent}
      responses:
        "201": &lease {$ref: "#/components/responses/Lease"}
        default: *error

  /workspaces/{id}/leases/{lease}:
    parameters:
      - *id
      - {name: lease, in: path, required: true, schema: {type: string}}
    put:
      summary: Renew a slot that was taken here; 404 once it has expired
      security: *either
      requestBody: *ttl
      responses: {"200": *lease, default: *error}
    delete:
      summary: Free a slot that was taken here
      security: *either
      responses: {"204": *done, default: *error}

  /workspaces/{id}/webhook_secret:
    parameters: [*id]
    get:
      summary: The secret that signs a workspace's webhooks; it is made on first use
      responses:
        "200": &secret {$ref: "#/components/responses/Secret"}
        default: *error
    post:
      summary: Replace it, with this one or a new one; the old one signs too for a day
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties: {secret: {type: string, pattern: ^whsec_}}
      responses: {"200": *secret, default: *error}

  /workspaces/{id}/webhook_secrets:
    parameters: [*id]
    get:
      summary: All secrets that sign its webhooks, the one in force first; this makes none
      responses:
        "200":
          description: Each that was replaced has the time at which it stops
          content:
            application/json:
              schema:
                type: object
                required: [secrets]
                properties:
                  secrets:
                    type: array
                    items:
                      type: object
                      required: [secret, until]
                      properties:
                        secret: {type: string}
                        until: {type: [string, "null"], format: date-time}
        default: *error

  /work:
    post:
      summary: For `scrapegate runner`; begin turns of some tasks. 409 if the gate has no route for jobs, and no events
      security: *either
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties: {most: {type: integer, minimum: 0, maximum: 64}}
      responses:
        "200": {$ref: "#/components/responses/Turns"}
        default: *error

  /work/renew:
    post:
      summary: For `scrapegate runner`; keep many turns without storing their state, and count the runner as alive
      security: *either
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [runner, entries]
              properties:
                runner: {type: string, pattern: "^[0-9a-f]{16}$", description: Random for each process}
                entries: {type: array, maxItems: 1000, items: {type: string}, description: The `entry` of each task}
      responses:
        "200": {$ref: "#/components/responses/Renewal"}
        default: *error

  /work/recover:
    post:
      summary: For `scrapegate runner`; one page of a scan of the spool for jobs that Redis has lost
      security: *either
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                cursor: {type: string, description: "Empty, or the `next` of the page before"}
      responses:
        "200":
          description: The scan is finished once `next` is null
          content:
            application/json:
              schema:
                type: object
                required: [next, restored]
                properties:
                  next: {type: [string, "null"]}
                  restored: {type: integer, minimum: 0, description: Jobs and deliveries}
        default: *error

  /work/{task}:
    parameters:
      - {name: task, in: path, required: true, schema: {type: string}}
    put:
      summary: For `scrapegate runner`; store a task's state and keep its turn. 409 if the turn has ended
      security: *either
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [turn, state]
              properties:
                turn: *count
                state: {type: object}
                again_ms: {type: integer, minimum: 0, description: Ends the turn; the next is due then}
                end: {enum: [ready, failed], description: Ends the task}
                charge: {type: integer, minimum: 0, description: What a backend's job has cost}
      responses:
        "200": {$ref: "#/components/responses/Turn"}
        default: *error

  /blocks:
    get:
      summary: Lockouts and bans, in no order; a page has about `limit` of them
      parameters: *paged
      responses:
        "200": {$ref: "#/components/responses/Blocks"}
        default: *error

  /blocks/{address}:
    parameters:
      - {name: address, in: path, required: true, description: An address or an IPv6 /64, schema: {type: string}}
    put:
      summary: Ban an address; with neither field, until the ban is lifted
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                for: {$ref: "#/components/schemas/Duration"}
                until: {type: [string, "null"], format: date-time}
      responses:
        "200": {$ref: "#/components/responses/Block"}
        default: *error
    delete:
      summary: Lift an address's lockout and ban
      responses: {"204": *done, default: *error}

  /targets:
    get:
      summary: Target sites, the busiest first, and then those that have only a limit from this API. 409 without `scrapegate_target_limit`, as all routes for targets
      parameters:
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
        - {name: set, in: query, description: "Only those with a limit from this API, by name", schema: {type: boolean, default: false}}
      responses:
        "200": {$ref: "#/components/responses/Targets"}
        default: *error

  /targets/{domain}:
    parameters:
      - {name: domain, in: path, required: true, description: "A host, which covers those under it, or `*`", schema: {type: string}}
    get:
      summary: The target that this host belongs to
      responses:
        "200": {$ref: "#/components/responses/Target"}
        default: *error
    put:
      summary: Set its limit on all nodes, in place of one that was set before. 409 if 1,000 others have one
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/TargetOverride"}}}
      responses:
        "200": {$ref: "#/components/responses/Target"}
        default: *error
    delete:
      summary: Lift the limit that was set. 404 if there is none, or 409 if only the configuration has one
      responses: {"204": *done, default: *error}

  /console/{file}:
    get:
      summary: A file of the console
      security: []
      parameters:
        - {name: file, in: path, required: true, schema: {type: string, pattern: "^([a-z0-9_-]+/)?[a-z0-9_-]+\\.(js|css|svg)$"}}
      responses:
        "200": {description: The file, content: {text/javascript: {}, text/css: {}, image/svg+xml: {}}}
        "304": {description: It has not changed}
        default: *error

components:
  securitySchemes:
    admin: {type: http, scheme: bearer, description: The token of token_file}
    runner: {type: http, scheme: bearer, description: The token of runner_token_file}

  parameters:
    id: {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Id"}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    cursor: {name: cursor, in: query, description: The `next` of the page before, schema: {type: string}}

  responses:
    Error:
      description: A refusal, which has changed nothing; but after a 503 the change may have been made
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Health:
      description: The state of the store
      headers:
        X-Scrapegate-Version:
          description: The version of the module on this node
          schema: {type: string}
      content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
    Workspace:
      description: The workspace
      content: {application/json: {schema: {$ref: "#/components/schemas/Workspace"}}}
    Key:
      description: The key. `key` is shown only this once, and not for one that is imported
      content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}
    Usage:
      description: The usage
      content: {application/json: {schema: {$ref: "#/components/schemas/Usage"}}}
    Credits:
      description: The balance
      content: {application/json: {schema: {$ref: "#/components/schemas/Credits"}}}
    History:
      description: A page, which may be short although `next` is set
      headers:
        X-Next-Cursor:
          description: The `next` of a page of CSV, unless it is the last
          schema: {type: string}
      content:
        text/csv: {schema: {type: string}}
        application/json:
          schema:
            type: object
            required: [rows, changes, next]
            properties:
              from: *day
              to: *day
              rows: {type: array, items: {$ref: "#/components/schemas/HistoryRow"}}
              changes: *changes
              next: *cursor
    Lease:
      description: The lease
      content: {application/json: {schema: {$ref: "#/components/schemas/Lease"}}}
    Block:
      description: The ban
      content: {application/json: {schema: {$ref: "#/components/schemas/Block"}}}
    Target:
      description: The target
      content: {application/json: {schema: {$ref: "#/components/schemas/Target"}}}
    Secret:
      description: The secret
      content:
        application/json:
          schema: {type: object, required: [secret], properties: {secret: {type: string}}}
    Turns:
      description: Each lasts until its runner has been silent for `ttl_ms`
      content:
        application/json:
          schema:
            type: object
            required: [turns, ttl_ms]
            properties:
              turns:
                type: array
                items:
                  type: object
                  required: [task, signing]
                  properties:
                    task: {type: object}
                    batch: {type: object, description: The task whose results it delivers}
                    signing: {type: string, description: The webhook secret of a delivery}
                    also_signing:
                      type: array
                      items: {type: string}
                      description: Replaced secrets that sign beside it
              ttl_ms: *count
              protocol: {type: integer, description: From 2 on the gate has `/work/renew`}
              runners: {type: integer, minimum: 1, description: How many are alive}
              recover: {const: true, description: This runner is to go through `/work/recover`}
    Renewal:
      description: The turns that still exist are renewed
      content:
        application/json:
          schema:
            type: object
            required: [report]
            properties:
              report:
                type: array
                items: {type: string}
                description: The entries whose turn has ended, or whose task has news such as a cancel. Report each with PUT
    Turn:
      description: How to go on
      content:
        application/json:
          schema:
            type: object
            required: [slots, cancelled, yield]
            properties:
              slots: *count
              cancelled: {type: boolean}
              yield: {type: boolean, description: Others of the workspace wait for a turn}
              waiting:
                type: object
                description: Only while a batch has no room for more results. Begin no input, and report again
                required: [code, message]
                properties: {code: {enum: [STORAGE_EXCEEDED, DISK_FULL]}, message: {type: string}}
    Plans:
      description: A page
      content:
        application/json:
          schema:
            type: object
            required: [plans, next]
            properties:
              plans: {type: array, items: {$ref: "#/components/schemas/Plan"}}
              next: &next {type: [string, "null"], description: The cursor of the next page; null on the last}
    Workspaces:
      description: A page
      content:
        application/json:
          schema:
            type: object
            required: [workspaces, next]
            properties:
              workspaces: {type: array, items: {$ref: "#/components/schemas/Workspace"}}
              next: *next
    Activity:
      description: A page
      content:
        application/json:
          schema:
            type: object
            required: [workspaces, total, next]
            properties:
              workspaces: {type: array, items: {$ref: "#/components/schemas/Activity"}}
              total: {type: integer, description: "All workspaces that exist, whatever the query"}
              next: *next
    Keys:
      description: A page
      content:
        application/json:
          schema:
            type: object
            required: [keys, next]
            properties:
              keys: {type: array, items: {$ref: "#/components/schemas/Key"}}
              next: *next
    Leases:
      description: A page
      content:
        application/json:
          schema:
            type: object
            required: [leases, next]
            properties:
              leases: {type: array, items: {$ref: "#/components/schemas/Lease"}}
              next: *next
    Blocks:
      description: A page
      content:
        application/json:
          schema:
            type: object
            required: [blocks, next]
            properties:
              blocks: {type: array, items: {$ref: "#/components/schemas/Block"}}
              next: *next
    Targets:
      description: A page
      content:
        application/json:
          schema:
            type: object
            required: [targets, next]
            properties:
              targets: {type: array, items: {$ref: "#/components/schemas/Target"}}
              next: *next

  schemas:
    Id: {type: string, pattern: "^[A-Za-z0-9._@+:-]{1,64}$"}
    Duration: {type: [string, number], description: "A time such as 90s or 1h, or a number of seconds"}
    Rates: {type: [string, array, "null"], items: {type: string}, description: One or several such as 500/10s}

    Error:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message]
          properties:
            code:
              enum: [INVALID_BODY, VALIDATION_FAILED, TOKEN_INVALID, TOKEN_INSUFFICIENT,
                     WORKSPACE_SUSPENDED, WORKSPACE_EXPIRED, NOT_FOUND, METHOD_NOT_ALLOWED, DEFINED_IN_FILE, STATE_CONFLICT,
                     REQUEST_TOO_LARGE, CONCURRENCY_LIMIT_EXCEEDED, GATE_UNAVAILABLE]
            message: {type: string}
            details: {type: object, required: [field], properties: {field: {type: string}}}

    Health:
      type: object
      required: [status, store]
      properties:
        status: {enum: [ok, no_runner, claims_failing, unknown_plan, server_failing, unavailable]}
        message: {type: string, description: Why claims are failing; with Redis's own words only for the admin's token}
        store: {enum: [redis, memory]}
        runner: {type: boolean, description: Whether one is alive; only if the gate has a route for jobs}
        unknown_plan:
          type: object
          description: The workspaces in Redis whose plan or next plan the accounts file lacks; only if there are any
          required: [count]
          properties:
            count: *count
            workspaces:
              type: array
              description: The first 20 by id; only with the admin's token
              items: {type: object, required: [id], properties: {id: {type: string}, plan: {type: string}, next_plan: {type: string}}}
        server_failing:
          type: object
          description: The backend servers that are failing or suspect on this node; only if there are any
          required: [count]
          properties:
            count: *count
            servers: {type: array, description: Only with the admin's token, items: {type: string}}

    Status:
      type: object
      required: [status, problems, nodes, requests, servers, pools, redis, jobs, spool, features]
      properties:
        status: {enum: [ok, degraded, down]}
        problems:
          type: array
          description: The worst first; monitoring.md lists the codes
          items:
            type: object
            required: [code, severity, subject, message]
            properties:
              code: {type: string}
              severity: {enum: [critical, warning, note], description: A note leaves the status ok}
              subject: {type: [string, "null"], description: "A server, node, workspace or code"}
              message: {type: string}
        nodes:
          type: array
          items:
            type: object
            required: [name, version, seen, silent, slots_in_use, queued, memory_used_ratio]
            properties:
              name: {type: string}
              version: {type: string}
              seen: {type: string, format: date-time}
              silent: {type: boolean, description: "Its figures are then old, and in no sum"}
              slots_in_use: *count
              queued: *count
              memory_used_ratio: {type: number, description: The fuller of the parts windows and leases}
        requests:
          type: object
          description: Those that have ended, without the calls of this API, and then the outcomes of the scrapes among them
          required: [seconds, total, passed, refused, ok, blocked, failed]
          properties:
            seconds: *count
            total: *count
            passed: *count
            refused: {type: object, description: By code, additionalProperties: *count}
            ok: *count
            blocked: *count
            failed: *count
        servers:
          type: array
          items:
            type: object
            required: [server, tries, failed, failing, suspect]
            properties:
              server: {type: string}
              tries: *count
              failed: *count
              failing: {type: boolean}
              suspect: {type: boolean, description: "Its tries fail, but dead sites may explain that"}
        pools:
          type: array
          description: The first 32 of this node's configuration
          items:
            type: object
            required: [name, limit, in_use, waiting]
            properties: {name: {type: string}, limit: *count, in_use: *count, waiting: *count}
        redis:
          type: [object, "null"]
          required: [up, servers, mean_ms, fallbacks]
          properties:
            up: {type: boolean}
            servers:
              type: array
              items: {type: object, required: [address, up], properties: {address: {type: string}, up: {type: boolean}}}
            mean_ms: {type: [number, "null"], description: That decisions have waited for it; null without any}
            fallbacks: *count
        jobs:
          type: [object, "null"]
          description: Null if this node needs no runner. A figure is null while Redis does not tell it
          required: [runners, backlog_age_seconds, claims_failing, waiting]
          properties:
            runners: {type: [integer, "null"]}
            backlog_age_seconds: {type: [number, "null"]}
            claims_failing: {type: boolean}
            claims_failure: {type: string, description: Why they are}
            waiting: {type: object, description: Batches that cannot go on by code, additionalProperties: *count}
        spool:
          type: [object, "null"]
          description: The fullest of all nodes
          required: [up, free_bytes, size_bytes]
          properties:
            up: {type: boolean}
            free_bytes: {type: [integer, "null"]}
            size_bytes: {type: [integer, "null"]}
        features:
          type: object
          description: What this node's configuration has
          required: [accounts, history, targets, ban]
          properties:
            accounts: {type: boolean, description: The admin API can store workspaces}
            history: {type: boolean}
            targets: {type: boolean}
            ban: {type: boolean}

    Limits:
      type: object
      required: [concurrency, rate, monthly_credits, max_batch_size, running_jobs]
      properties:
        concurrency: *count
        rate: &rates {type: array, items: {type: string}}
        monthly_credits: &optional {type: [integer, "null"], minimum: 0}
        workspace_rate: *rates
        overage_credits: *count
        max_batch_size: *count
        running_jobs: *count
        storage_bytes: *optional

    Plan:
      $ref: "#/components/schemas/Limits"
      required: [id]
      properties:
        id: {$ref: "#/components/schemas/Id"}

    WorkspaceFields:
      type: object
      description: As in the accounts file, without `keys`
      properties:
        id: {$ref: "#/components/schemas/Id"}
        plan: {$ref: "#/components/schemas/Id"}
        concurrency: *optional
        rate: {$ref: "#/components/schemas/Rates"}
        monthly_credits: *optional
        max_batch_size: *optional
        running_jobs: *optional
        storage_bytes: *optional
        billing_day: {type: [integer, "null"], minimum: 1, maximum: 31}
        workspace_rate: {$ref: "#/components/schemas/Rates"}
        overage_credits: *optional
        expires: {type: [string, "null"], description: "The end of its trial, as an RFC 3339 time or date"}
        next_plan: {type: [string, "null"], description: Its plan from next_plan_at on; null cancels the change}
        next_plan_at: {type: [string, "null"], description: The end of the running period if next_plan comes without it}
        suspended: {type: [boolean, "null"]}
        allow_domains: &domains {type: [array, string, "null"], items: {type: string}, maxItems: 200}
        deny_domains: *domains
        metadata: {type: [object, "null"], description: "Your own data, 1,024 bytes at most as compact JSON"}
        webhook: {type: [string, "null"], description: The URL to which its own events go}

    Workspace:
      $ref: "#/components/schemas/WorkspaceFields"
      required: [id, source, plan, limits]
      properties:
        source: {enum: [file, redis]}
        limits:
          description: What the plan and the fields come to; null if the file no longer has the plan
          oneOf: [{$ref: "#/components/schemas/Limits"}, {type: "null"}]

    Activity:
      type: object
      required: [id, plan, source, suspended, expired, limits, requests, troubled, credits, diagnosis]
      properties:
        id: {$ref: "#/components/schemas/Id"}
        plan: {$ref: "#/components/schemas/Id"}
        source: {enum: [file, redis]}
        suspended: {type: boolean}
        expired: {type: boolean}
        limits:
          description: Null if the file no longer has the plan
          oneOf: [{$ref: "#/components/schemas/Limits"}, {type: "null"}]
        requests: {type: integer, minimum: 0, description: "Direct requests and inputs of batches that have ended or waited long, refused ones too"}
        troubled: {type: integer, minimum: 0, description: Those of them that any cause befell}
        credits: {type: integer, minimum: 0, description: Charged for them}
        diagnosis: {type: string, description: "As in its usage, and so about the last minutes even with `over=day`"}

    KeyFields:
      type: object
      description: As in the accounts file
      properties:
        id: {$ref: "#/components/schemas/Id"}
        sha256: {type: string, pattern: "^[0-9a-fA-F]{64}$"}
        expires: {type: [string, "null"], description: An RFC 3339 time or date}
        revoked: {type: [boolean, "null"]}
        scopes: &names {type: [array, "null"], items: {type: string}}
        allow: *names
        replaced_by: {$ref: "#/components/schemas/Id", description: Set by a rotation with grace}
        rate: {$ref: "#/components/schemas/Rates"}
        rate_within_plan: {type: [boolean, "null"], description: The workspace's rate holds beside its own}
        allow_domains: *domains
        deny_domains: *domains
        manage: {type: [boolean, "null"], description: "It may make, rotate and revoke keys"}
        monthly_credits: *optional
        ceiling: {$ref: "#/components/schemas/Id", description: The name under which its credits are counted}
        maker_ceiling: {$ref: "#/components/schemas/Id", description: A second ceiling that it spends}
        maker_credits: *optional

    Key:
      $ref: "#/components/schemas/KeyFields"
      required: [id, sha256, valid]
      properties:
        valid: {type: boolean, description: Neither expired nor revoked}
        key: {type: string, pattern: ^sk_}
        created: {type: [string, "null"], format: date-time, readOnly: true}
        last_used: {type: [string, "null"], format: date-time, readOnly: true}
        credits: {$ref: "#/components/schemas/KeyCredits"}

    KeyCredits:
      type: object
      description: Only for a key with `monthly_credits`
      required: [limit, used, reserved, remaining]
      properties: {limit: *count, used: *count, reserved: *count, remaining: *count}

    Credits:
      type: object
      required: [limit, monthly, added, used, reserved, remaining, period_start, resets_at]
      properties:
        limit: {type: integer, description: "monthly, or covered if that is there, + added"}
        monthly: *count
        covered: {type: integer, description: What a larger plan has paid for or reserved in this period; only if that is more than monthly}
        added: *added
        used: *count
        reserved: *count
        remaining: *count
        overage: {type: integer, description: Used past the limit; only with overage_credits}
        overage_limit: {type: integer, description: Those overage_credits}
        period_start: *time
        resets_at: *time

    HistoryRow:
      type: object
      description: It has the name that `by` asks for, which is null for the rest of the day
      required: [day, requests, credits, bytes]
      properties:
        workspace: &whose {type: string, description: Only among all workspaces}
        day: *day
        key: &text {type: [string, "null"]}
        outcome: {enum: [ok, blocked, failed, abandoned, refunded, null]}
        domain: *text
        requests: *count
        credits: {type: integer, description: Charged less refunded}
        bytes: *count
        metadata: &their_metadata {type: [object, "null"], description: Only among all workspaces}

    Charge:
      type: object
      required: [id, type, time, key_id, route, job, cost, refunded, bytes]
      properties:
        id: {type: string}
        time: *time
        key_id: *text
        route: *text
        job: *text
        cost: {type: integer, description: Charged less refunded}
        refunded: *count
        bytes: *count

    Request:
      $ref: "#/components/schemas/Charge"
      required: [target, outcome, note, status, seconds]
      properties:
        type: {const: request}
        target: *text
        outcome: *text
        note: {type: [string, "null"], description: What was special about its price}
        status: {type: [integer, "null"]}
        seconds: {type: number}

    JobCost:
      $ref: "#/components/schemas/Charge"
      required: [requests, ok, blocked, failed]
      properties:
        type: {const: job}
        requests: *count
        ok: *count
        blocked: *count
        failed: *count

    Change:
      type: object
      required: [time, type]
      properties:
        workspace: *whose
        time: *time
        type: {enum: [top_up, correction, plan]}
        credits: {type: integer, description: By how much the balance has changed}
        used: {type: integer, description: By how much a PUT has changed `used`}
        added: {type: integer, description: By how much a PUT has changed `added`}
        from: *text
        to: *text
        monthly_credits: {type: [integer, "null"], description: The workspace's from then on}
        metadata: *their_metadata

    HistoryPiece:
      type: object
      description: Texts as Redis has them. Pass them on unchanged and in their order
      properties:
        unmetered: &items {type: array, items: {type: string}}
        ceilings: *items
        days: *items
        changes: *items
        requests: *items
        jobs: *items

    Lease:
      type: object
      required: [id, holder, expires_in_ms]
      properties:
        id: {type: string}
        holder: {enum: [request, api, job]}
        expires_in_ms: *count

    Block:
      type: object
      required: [address, kind, until]
      properties:
        address: {type: string}
        kind: {enum: [lockout, ban]}
        until: {type: [string, "null"], format: date-time}

    Usage:
      type: object
      required: [workspace, plan, suspended, rate, max_batch_size, jobs, storage, concurrency, credits,
                 paused_domains, requests, latency_ms, sizing, causes, minutes, diagnosis]
      properties:
        workspace: {type: string}
        plan: {type: string}
        suspended: {type: boolean}
        expires: *time
        expired: {type: boolean, description: Only if it is true}
        next_plan: {type: string}
        next_plan_at: *time
        workspace_rate: *rates
        rate: *rates
        max_batch_size: *count
        jobs:
          type: object
          required: [limit, running, active]
          properties:
            limit: *count
            running: *count
            active: {type: array, maxItems: 10, items: {$ref: "#/components/schemas/ActiveJob"}}
        links:
          description: The server's other locations for customers; not in the admin API
          type: object
          required: [account, jobs]
          properties:
            account: {type: [string, "null"]}
            jobs: {type: array, items: {type: string}}
        storage: {type: object, required: [limit, used], properties: {limit: *optional, used: *count}}
        concurrency:
          type: object
          required: [limit, in_use, waiting, batches]
          properties: {limit: *count, in_use: *count, waiting: *count, batches: *count}
        credits: {oneOf: [{$ref: "#/components/schemas/Credits"}, {type: "null"}]}
        key_credits: {$ref: "#/components/schemas/KeyCredits", description: Of the caller's key; not in the admin API}
        paused_domains:
          type: array
          items: {type: object, required: [host, until], properties: {host: {type: string}, until: *time}}
        requests:
          type: object
          required: [seconds, per_second, total, ok, batch_inputs, credits, scraped, queued, gave_up, over_rate,
                     over_concurrency, over_credits]
          properties:
            seconds: {type: number}
            per_second: {type: number}
            total: *count
            ok: *count
            batch_inputs: *count
            credits: *count
            scraped: *count
            queued: *count
            gave_up: *count
            over_rate: *count
            over_concurrency: *count
            over_credits: *count
        latency_ms:
          type: object
          required: [mean, p95, queue_mean, queue_p95]
          properties: {mean: *optional, p95: *optional, queue_mean: *optional, queue_p95: *optional}
        sizing:
          type: object
          required: [max_requests_per_second, slots_needed_at_p95, peak_slots]
          properties:
            max_requests_per_second: {type: [number, "null"]}
            slots_needed_at_p95: *optional
            peak_slots: *optional
        causes:
          type: array
          description: The worst first; see usage.md
          items:
            type: object
            required: [code, requests, ongoing, sites]
            properties:
              code: &cause
                enum: [suspended, expired, out_of_credits, too_few_credits, own_batch, throttled, queued,
                       over_max_cost, too_many_jobs, invalid_requests, forbidden, target_denied, target_paused,
                       target_busy, target_blocked, target_failed, too_large, abandoned, backend_failing,
                       service_busy, service_unavailable]
              requests: *count
              ongoing: {type: boolean}
              sites: {type: array, maxItems: 3, items: {type: string}}
        minutes:
          type: array
          description: The last five, the oldest first
          items:
            type: object
            required: [time, total, ok, refused, failed]
            properties: {time: *time, total: *count, ok: *count, refused: *count, failed: *count}
        diagnosis: {oneOf: [{enum: [idle, unhindered]}, *cause]}

    ActiveJob:
      oneOf:
        - description: A batch, with all fields of its progress
          type: object
          required: [type, snapshot_id, dataset_id, status, inputs, done, records, errors, cost, created]
          patternProperties: {"^type$": {const: batch}}
        - description: A job that the backend runs
          type: object
          required: [type, id, status, created, slots, reserved]
          properties:
            type: {const: backend}
            id: {type: [string, "null"]}
            status: {type: string}
            created: *time
            slots: *count
            reserved: *optional

    PricedPlan:
      type: object
      required: [workspace, plan, limits, key, editable, history, routes]
      properties:
        workspace: {type: string}
        plan: {type: string}
        limits: {$ref: "#/components/schemas/Limits"}
        key:
          description: The caller's key; null in the admin API
          type: [object, "null"]
          required: [id, manage, restricted, scopes, expires, rate, allow_domains, deny_domains]
          properties:
            id: {type: string}
            manage: {type: boolean}
            restricted: {type: boolean}
            scopes: &any_texts {type: [array, "null"], items: {type: string}}
            expires: {type: [string, "null"]}
            rate: *rates
            allow_domains: *any_texts
            deny_domains: *any_texts
        editable: {type: boolean}
        history: {type: boolean}
        routes: {type: array, items: {$ref: "#/components/schemas/PricedRoute"}}

    PricedRoute:
      description: plan.md explains the fields
      type: object
      required: [route, match, paths, pattern, cost, rendered, rendered_if, cached, per, stated_by_backend,
                 every_seconds, charge_on, by_outcome, job, scope, datasets, direct]
      properties:
        route: {type: string}
        match: {enum: [exact, prefix, regex]}
        paths: &route_texts {type: array, items: {type: string}}
        pattern: {type: [string, "null"]}
        cost: *optional
        rendered: *optional
        rendered_if: *route_texts
        cached: *optional
        per: *route_texts
        stated_by_backend: {type: boolean}
        every_seconds: {type: [number, "null"]}
        charge_on: *route_texts
        by_outcome: {type: boolean}
        job: {type: boolean}
        scope: {type: [string, "null"]}
        datasets: *route_texts
        direct: {type: boolean}
        server: {type: string, description: "The first name of its server block; only in the admin API"}

    TargetOverride:
      type: object
      description: One member at least. One that is absent or null stays as it would be without this limit
      properties:
        concurrency: {type: [integer, "null"], minimum: 1, maximum: 1000000}
        rate: {type: [string, "null"], description: "An even pace, such as 2/1s"}
        deny: {type: [boolean, "null"]}

    Target:
      type: object
      required: [domain, since, requests, blocked, failed, in_flight, waiting, backoff_until, workspaces, limit, set]
      properties:
        domain: {type: string}
        since: {type: string, format: date-time, description: The start of the counts; five to ten minutes ago}
        requests: {type: integer, minimum: 0, description: URLs that were passed to a backend}
        blocked: *count
        failed: *count
        in_flight: {type: integer, minimum: 0, description: Counted only for a target that has a limit}
        waiting: *count
        backoff_until: {type: [string, "null"], format: date-time}
        workspaces:
          type: array
          description: The five that scrape it most
          items:
            type: object
            required: [id, requests]
            properties: {id: {type: string}, requests: *count}
        limit:
          type: object
          description: What is in force
          required: [concurrency, rate, wait_ms, backoff, deny]
          properties:
            concurrency: {type: [integer, "null"]}
            rate: {type: [string, "null"]}
            wait_ms: *count
            backoff: {type: boolean}
            deny: {type: boolean}
        set:
          description: What this API has set for this domain
          oneOf: [{type: "null"}, {$ref: "#/components/schemas/TargetOverride"}]
