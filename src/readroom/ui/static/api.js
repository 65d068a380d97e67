// Requests to the server. `stream` yields a response's JSON lines, and `request` returns the last.

export async function signIn() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (!given.has("token") && !given.has("ticket")) return;
  history.replaceState(null, "", "/");
  sessionStorage.token = given.get("token") ?? given.get("ticket");
  if (given.has("ticket")) sessionStorage.token = (await request("token")).token;
}

export async function* stream(name, given = {}, signal = undefined) {
  const response = await fetch(`/api/${name}`, {
    method: "POST",
    headers: { authorization: `Bearer ${sessionStorage.token}` },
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

export async function request(name, given, signal) {
  let last;
  for await (last of stream(name, given, signal));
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
          } else this.onMessage(message);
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
