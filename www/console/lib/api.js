// Who is signed in, and calls to the gate in their name.
//
// The secret is kept in this variable only.  The gate also serves scraped pages from this origin,
// and a script in one of those could read the browser's storage.

const TIMEOUT = 15000;

// nginx follows ".." even between escaped slashes.  A name from a link or a field could so lead to
// any other route, such as one that is charged or that deletes a workspace.
const DOT_SEGMENT = /^[^?]*(\/|%2F)\.\.?(\/|%2F|\?|$)/i;

let session = null;
let refusedRole = null;
let changed;

export class ApiError extends Error {
  /** The status is 0 if no answer came.  The body may have any of scrapegate_error_format. */
  constructor(status, body, headers) {
    const error = typeof body?.error === "object" ? body.error : body;

    super(error?.message ?? error?.error ?? "");
    this.status = status;
    this.code = error?.code;
    this.retryAfter = 1000 * (Number(headers?.get("Retry-After")) || 0);
  }
}

export function onSessionChange(listener) {
  changed = listener;
}

export function isSignedInAs(role) {
  return session?.role === role;
}

/** Whether the last session of that role ended because the gate did not accept its secret. */
export function wasRefused(role) {
  return refusedRole === role;
}

export function signIn(role, secret) {
  session = { role, secret };
  refusedRole = null;
  changed();
}

export function signOut() {
  session = null;
  changed();
}

async function send(url, { method = "GET", body, idempotencyKey, signal }) {
  const sender = session;

  if (sender === null) {
    throw new ApiError(401);
  }
  if (DOT_SEGMENT.test(url)) {
    throw new ApiError(400, { message: "That is not a valid id or address." });
  }

  const headers = {
    ...sender.role === "operator"
      ? { Authorization: `Bearer ${sender.secret}` }
      : { "X-Api-Key": sender.secret },
    ...body && { "Content-Type": "application/json" },
    ...idempotencyKey && { "Idempotency-Key": idempotencyKey },
  };
  const answer = await fetch(url, {
    method, headers, signal, body: JSON.stringify(body), cache: "no-store", redirect: "error",
  }).catch(noAnswer);

  if (answer.ok) {
    return answer;
  }

  // A wrong secret that is tried again and again would lock this address out.
  if (answer.status === 401 && session === sender) {
    refusedRole = sender.role;
    signOut();
  }
  throw new ApiError(answer.status, await answer.json().catch(() => null), answer.headers);
}

function noAnswer() {
  throw new ApiError(0);
}

/** Gives the answer's JSON, or throws an ApiError.  The options are those of send(). */
export async function call(url, options = {}) {
  const answer = await send(url, { ...options, signal: AbortSignal.timeout(TIMEOUT) });

  return answer.status === 204 ? null : answer.json().catch(noAnswer);
}

function counter(onProgress) {
  let received = 0;

  return new TransformStream({
    transform(chunk, next) {
      onProgress?.(received += chunk.length);
      next.enqueue(chunk);
    },
  });
}

/**
 * Saves an answer as a file, once all of it has come.  A link could not send the secret.
 * onProgress() is given the number of bytes so far.
 */
export async function download(url, name, { signal, onProgress } = {}) {
  const answer = await send(url, { signal });

  // A job that has been resumed meanwhile answers 202, and has no records to give yet.
  if (answer.status !== 200) {
    throw new ApiError(answer.status, await answer.json().catch(() => null));
  }

  const counted = new Response(answer.body.pipeThrough(counter(onProgress)), answer);
  const href = URL.createObjectURL(await counted.blob().catch(noAnswer));

  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** With one of these for all of its tries, a change is made once even if an answer gets lost. */
export function newIdempotencyKey() {
  return `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
}
