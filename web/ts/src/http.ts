export interface ClientOptions {
  /** The service's address, with its path prefix if it has one. The default is `http://127.0.0.1:8080`. */
  url?: string;
  /** An operator key, a worker key or a session token. A function is asked before every request. */
  key?: string | (() => string | Promise<string>);
  /** How often a call that is safe to repeat is sent again after a transient fault. The default is 5. */
  retries?: number;
}

/** A refusal by the service. `code` is "unreachable", and `status` 0, when no answer came. */
export class TaskAgentError extends Error {
  override readonly name = "TaskAgentError";
  readonly status: number;
  readonly code: string;
  readonly retryAfterMs: number;

  constructor(status: number, code: string, message: string, retryAfterMs = 0) {
    super(message);
    this.status = status;
    this.code = code;
    this.retryAfterMs = retryAfterMs;
  }
}

/** Reports whether the same call can succeed later. */
export function isTransient(error: unknown): error is TaskAgentError {
  return error instanceof TaskAgentError && (error.status === 0 || error.status === 429 || error.status >= 500);
}

/** Returns a random id. `crypto.randomUUID` is missing on pages served over plain HTTP. */
export function newId(prefix: string, bytes = 16): string {
  const random = crypto.getRandomValues(new Uint8Array(bytes));
  return `${prefix}-${Array.from(random, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}

/** Resolves after `ms`, or as soon as `signal` aborts. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const finish = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", finish);
      resolve();
    };
    const timer = setTimeout(finish, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", finish);
  });
}

/** Waits longer after each failure, with jitter, so that clients do not all return to a restarted node at once. */
export function backOff(failures: number, error?: TaskAgentError, signal?: AbortSignal): Promise<void> {
  const ceiling = Math.min(250 * 2 ** failures, 5000);
  return pause((error?.retryAfterMs ?? 0) + (ceiling * (1 + Math.random())) / 2, signal);
}

/** Aborts its signal when `parent` aborts, when `ms` pass without a call to `extend`, or on `end`. */
export class Deadline {
  readonly signal: AbortSignal;
  readonly #controller = new AbortController();
  readonly #ms: number;
  #timer?: ReturnType<typeof setTimeout>;

  constructor(ms: number, parent?: AbortSignal) {
    this.#ms = ms;
    this.signal = AbortSignal.any([this.#controller.signal, parent].filter((signal) => signal !== undefined));
    this.signal.addEventListener("abort", () => clearTimeout(this.#timer), { once: true });
    this.extend();
  }

  extend(): void {
    clearTimeout(this.#timer);
    if (!this.signal.aborted) this.#timer = setTimeout(() => this.end(), this.#ms);
  }

  end(): void {
    this.#controller.abort();
  }
}

export interface Call {
  query?: Record<string, string | number | undefined>;
  body?: unknown;
  signal?: AbortSignal;
  timeoutMs?: number;
  /** Set on calls that the service does not deduplicate, or whose caller has its own way to try again. */
  once?: boolean;
}

/** Escapes an id for a URL path. */
export function segment(id: string): string {
  // URLs resolve dot segments however they are escaped, so such an id would address another route.
  if (/^\.{0,2}$/.test(id)) throw new TaskAgentError(400, "invalid_request", `"${id}" cannot be used as an id`);
  return encodeURIComponent(id);
}

/** Sends authenticated requests and turns every failure into a TaskAgentError. */
export class Http {
  readonly #base: URL;
  readonly #options: ClientOptions;

  constructor(options: ClientOptions) {
    this.#options = options;
    this.#base = new URL((options.url ?? "http://127.0.0.1:8080").replace(/\/*$/, "/"));
  }

  /** Returns the decoded reply, or undefined if it is empty. */
  async json<T>(method: string, path: string, call: Call = {}): Promise<T> {
    const retries = call.once ? 0 : (this.#options.retries ?? 5);
    for (let failures = 0; ; failures++) {
      const deadline = new Deadline(call.timeoutMs ?? 30_000, call.signal);
      try {
        const response = await this.open(method, path, { ...call, signal: deadline.signal });
        const text = await response.text().catch(this.unreachable);
        return (text ? JSON.parse(text) : undefined) as T;
      } catch (error) {
        call.signal?.throwIfAborted();
        if (failures >= retries || !isTransient(error)) throw error;
        await backOff(failures, error, call.signal);
      } finally {
        deadline.end();
      }
    }
  }

  /** Sends one request and returns a successful response with its body unread. */
  async open(method: string, path: string, { query = {}, body, signal }: Call): Promise<Response> {
    const url = new URL(path, this.#base);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined && value !== "") url.searchParams.set(name, String(value));
    }
    const key = typeof this.#options.key === "function" ? await this.#options.key() : this.#options.key;
    const init = { method, signal, headers: headers(key, body), body: JSON.stringify(body) };
    // Chromium's cache would make a second tab's request wait for an open stream of the same URL.
    const response = await fetch(url, { ...init, cache: "no-store" }).catch(this.unreachable);
    if (!response.ok) throw await refusal(response);
    return response;
  }

  readonly unreachable = (cause: unknown): never => {
    throw Object.assign(new TaskAgentError(0, "unreachable", `no answer from ${this.#base.origin}`), { cause });
  };
}

function headers(key: string | undefined, body: unknown): Record<string, string> {
  // fetch's own complaint about such a header would quote the key.
  if (key && !/^[ -~]+$/.test(key)) throw new TaskAgentError(401, "unauthorized", "the key is not printable ASCII");
  return {
    ...(key && { Authorization: `Bearer ${key}` }),
    ...(body !== undefined && { "Content-Type": "application/json" }),
  };
}

async function refusal(response: Response): Promise<TaskAgentError> {
  // A proxy's error page has no JSON body.
  const body: { error?: { code?: string; message?: string } } | null = await response.json().catch(() => null);
  return new TaskAgentError(
    response.status,
    body?.error?.code ?? "http_error",
    body?.error?.message ?? `HTTP ${response.status}`,
    Number(response.headers.get("Retry-After")) * 1000 || 0,
  );
}
