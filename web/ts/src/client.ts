import { type ClientOptions, Http, segment } from "./http.ts";
import { Playbooks } from "./playbooks.ts";
import { Session } from "./session.ts";
import type {
  Announcement,
  Claim,
  ClaimRequest,
  Heartbeat,
  Info,
  Listing,
  OperatorActions,
  Pulse,
  Report,
} from "./types.ts";
import { type Handler, type WorkOptions, work } from "./worker.ts";

/** A connection to one task-agent service. It holds no socket of its own and needs no closing. */
export class Client {
  readonly #http: Http;
  readonly playbooks: Playbooks;

  constructor(options: ClientOptions = {}) {
    this.#http = new Http(options);
    this.playbooks = new Playbooks(this.#http);
  }

  /** Describes the service. It needs no key. */
  info(): Promise<Info> {
    return this.#http.json("GET", "v1/info");
  }

  session(id: string): Session {
    return new Session(this.#http, id);
  }

  /** Lists sessions, newest first. `before` is the `updated_at` of the previous page's last one. */
  async sessions(query: { before?: number; limit?: number } = {}): Promise<Listing[]> {
    return (await this.#http.json<{ sessions: Listing[] }>("GET", "v1/sessions", { query })).sessions;
  }

  /** Claims tasks and gives each to `handler` under a live lease, until `options.signal` aborts. */
  work(options: WorkOptions, handler: Handler): Promise<void> {
    return work(this, options, handler);
  }

  /** Tells the planner what a worker can do. It resolves to the operator's entries for those actions. */
  announce(worker: string, announcement: Announcement, signal?: AbortSignal): Promise<OperatorActions> {
    return this.#http.json("PUT", `v1/workers/${segment(worker)}`, { body: announcement, signal });
  }

  /** Asks for one task. It resolves to undefined if none came within `wait_ms`. */
  claim(request: ClaimRequest, signal?: AbortSignal): Promise<Claim | undefined> {
    const timeoutMs = (request.wait_ms ?? 0) + 30_000;
    return this.#http.json("POST", "v1/handoffs/claim", { body: request, signal, timeoutMs, once: true });
  }

  /** Extends a lease. It rejects with `lease_lost` if the lease has ended. */
  heartbeat(leaseId: string, heartbeat: Heartbeat = {}, signal?: AbortSignal): Promise<Pulse> {
    return this.#http.json("POST", `v1/leases/${segment(leaseId)}/heartbeat`, { body: heartbeat, signal, once: true });
  }

  /** Reports on a leased task. Every outcome but `partial` ends the lease. */
  async report(leaseId: string, report: Report): Promise<void> {
    await this.#http.json("POST", `v1/leases/${segment(leaseId)}/feedback`, { body: report });
  }
}
