// The gate's messages are written for programs and their authors.  These are for the reader of
// the console.  A refusal that is not listed here keeps the gate's own message.

import { ApiError, isSignedInAs } from "../lib/api.js";

const BY_CODE = new Map(Object.entries({
  WORKSPACE_SUSPENDED: "This workspace is suspended. Ask the operator of this service why.",
  WORKSPACE_EXPIRED: "This workspace's subscription or trial has ended. Ask the operator of this "
    + "service to renew it.",
  IP_BLOCKED: "Your network address is banned. Wait for the ban to end, or ask the operator of "
    + "this service to lift it.",
  IP_NOT_ALLOWED: "This key may not be used from your network address.",
  SCOPE_MISSING: "Your key does not have the scope that this needs. Sign in with another key.",
  TOO_MANY_RUNNING_JOBS: "You have as many running jobs as your plan allows. Wait for one to end.",
}));

export function explain(error) {
  if (!(error instanceof ApiError)) {
    return `The console has failed: ${error.message}`;
  }
  if (BY_CODE.has(error.code)) {
    return BY_CODE.get(error.code);
  }

  switch (error.status) {
    case 0:
      return "The server does not answer.";
    case 401:
      return "You are no longer signed in.";
    case 429:
      return "Too many requests have come with this key or from your address"
        + (error.retryAfter ? `; the limit resets within ${error.retryAfter / 1000} s.` : ".");
    case 503:
      if (/^$|^Limits cannot be checked|^Redis does not answer/.test(error.message)) {
        return isSignedInAs("operator")
          ? "The gate cannot reach Redis."
          : "The service has a fault, and cannot read your account.";
      }
      return error.message;
    default:
      return error.message || `The server answered with status ${error.status}.`;
  }
}
