import { type Http, segment } from "./http.ts";
import type { Playbook, Schemas } from "./types.ts";

/** The registry of playbooks. It needs the operator key. */
export class Playbooks {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  /** Lists playbooks by name, or with `q` ranks those in use for a request. `after` is the previous page's `next`. */
  list(
    query: { q?: string; status?: Playbook["status"]; after?: string; limit?: number } = {},
  ): Promise<Schemas["PlaybookList"]> {
    return this.#http.json("GET", "v1/playbooks", { query });
  }

  /** Reads a version's file, by default that of the one in use. */
  get(name: string, version?: number): Promise<Schemas["PlaybookDetail"]> {
    return this.#http.json("GET", `v1/playbooks/${segment(name)}`, { query: { version } });
  }

  /** Adds files as drafts, all or none. */
  import(files: Schemas["PlaybookFile"][]): Promise<Schemas["PlaybookList"]> {
    return this.#http.json("POST", "v1/playbooks", { body: { files } });
  }

  /** Replays the cases of a version, by default the latest. */
  validate(name: string, version?: number): Promise<Schemas["Validation"]> {
    return this.#command(name, "validate", { version });
  }

  /** Moves a version, by default the latest, to a status, by default the next. */
  promote(name: string, promotion: Schemas["Promotion"] = {}): Promise<Playbook> {
    return this.#command(name, "promote", promotion);
  }

  /** Takes a version, by default all, out of use. */
  retire(name: string, version?: number): Promise<Playbook> {
    return this.#command(name, "retire", { version });
  }

  stats(): Promise<Schemas["PlaybookStats"]> {
    return this.#http.json("GET", "v1/playbook-stats");
  }

  /** Never repeated: a second promotion would move the version one status further. */
  #command<T>(name: string, verb: string, body: object): Promise<T> {
    return this.#http.json("POST", `v1/playbooks/${segment(name)}/${verb}`, { body, once: true });
  }
}
