// Requests to the server. `stream` yields a response's JSON lines, and `request` returns the last.

export async function signIn() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (!given.has("token") && !given.has("ticket")) return;
  history.replaceState(null, "", "/");
  const token = given.get("token") ?? (await request("token", {}, undefined, given.get("ticket"))).token;
  if (token !== localStorage.token) localStorage.removeItem("place"); // It is of an earlier run.
  localStorage.token = token; // Shared with new tabs. It is worthless once this run has ended.
}

export async function* stream(name, given = {}, signal = undefined, token = localStorage.token) {
  const response = await fetch(`/api/${name}`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify(given),
    signal,
  }).catch((error) => {
    throw signal?.aborted ? error : new Error("readroom has stopped. Run `readroom ui` again.");
  });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let partial = "", done = false, value; !done; ) {
    ({ done, value = "\n" } = await reader.read());
    const lines = value.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop();
    for (const line of lines.filter(Boolean)) {
      signal?.throwIfAborted();
      const message = JSON.parse(line);
      if (message.error) throw new Error(message.error);
      yield message;
    }
  }
}

export async function request(name, given, signal, token) {
  let last;
  for await (last of stream(name, given, signal, token));
  signal?.throwIfAborted();
  if (!last) throw new Error("readroom has stopped. Run `readroom ui` again.");
  return last;
}

// One stream of changes for the page. The old one ends only once the new one has begun.
export class Events {
  #current = null;
  #latest = null;

  constructor(onMessage, onStatus) {
    Object.assign(this, { onMessage, onStatus });
  }

  follow(server, uri) {
    if (this.#latest !== this.#current) this.#latest?.abort();
    const controller = (this.#latest = new AbortController());
    return new Promise(async (resolve) => {
      try {
        for await (const message of stream("events", { server, uri }, controller.signal)) {
          if (message.ready) {
            this.#current?.abort();
            this.#current = controller;
            this.onStatus(true);
            resolve();
          }
          this.onMessage(message);
        }
      } catch {
        // onStatus reports it below, like a stream that ends normally.
      }
      if (!controller.signal.aborted) this.onStatus(false);
      resolve();
    });
  }

  pause() {
    this.#current?.abort();
    this.#latest?.abort();
  }
}
