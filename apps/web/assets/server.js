// Calls to the server. Each is safe to repeat, so a lost connection is simply tried again.

const TIMEOUT_MS = 15_000;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export class Server {
  constructor(onConnection) {
    this.onConnection = onConnection;
  }

  call(path, body) {
    const post = { method: "POST", headers: { "Content-Type": "application/json" } };
    return this.#persist(path, body ? { ...post, body: JSON.stringify(body) } : {}, "json");
  }

  /** A decoded image, ready to paint. */
  async picture(ticket, kind) {
    const blob = await this.#persist(`/pictures/${ticket}/${kind}`, {}, "blob");
    const image = Object.assign(new Image(), { src: URL.createObjectURL(blob), className: kind });
    await image.decode();
    URL.revokeObjectURL(image.src);
    return image;
  }

  async #persist(path, options, read) {
    const url = new URL(`api/room${path}`, document.baseURI);
    for (let attempt = 0; ; attempt++) {
      try {
        // A large picture on a slow line gets more time at each attempt.
        const signal = AbortSignal.timeout(TIMEOUT_MS * (attempt + 1));
        const response = await fetch(url, { ...options, signal });
        if (response.status < 500) {
          const content = await response[response.ok ? read : "json"]();
          if (attempt) this.onConnection(true);
          if (response.ok) return content;
          throw new Refusal(response.status, content.message);
        }
      } catch (error) {
        if (error instanceof Refusal) throw error;
      }
      this.onConnection(false);
      await new Promise((resume) => setTimeout(resume, Math.min(250 * 2 ** attempt, 2000)));
    }
  }
}
