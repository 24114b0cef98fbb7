// Talks to the server. The token is kept by this origin alone; a cookie would also go to other ports.

export const user = { name: localStorage.getItem("person") || "console" };

export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function call(path, options) {
  const token = localStorage.getItem("token");
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  let response;
  try {
    response = await fetch(`api/${path}`, { ...options, headers });
  } catch {
    throw new Failure(0, "the console's server does not answer; start it again with `driftmill serve`");
  }
  const body = await response.json().catch(() => ({}));
  if (!response.ok)
    throw new Failure(response.status, body.error ?? `the server failed (${response.status})`);
  return body;
}

export const get = (path, query) => call(query ? `${path}?${new URLSearchParams(query)}` : path);

export function post(path, body, options) {
  return call(path, { method: "POST", body: JSON.stringify({ who: user.name, ...body }), ...options });
}

/** Runs `work` now and after each pause, until the signal ends it. */
export async function repeat(signal, seconds, work) {
  while (!signal.aborted) {
    await work();
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  }
}
