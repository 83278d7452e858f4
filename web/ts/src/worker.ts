import type { Client } from "./client.ts";
import { backOff, Deadline, isTransient, pause, TaskAgentError } from "./http.ts";
import type { Action, Claim, Heartbeat, LateReport, Report } from "./types.ts";

export interface WorkOptions {
  /** The name that operators see. */
  worker: string;
  /** Announced to the planner before the first claim and again every minute. It lapses after three. */
  announce?: Action[];
  /** Claims only stages that name one of these actions; "" stands for stages that name none. The default is any. */
  actions?: string[];
  /** How many tasks may be in hand at once. The default is 1. */
  concurrency?: number;
  leaseMs?: number;
  /** Stops claiming. Tasks in hand are finished and reported first. */
  signal?: AbortSignal;
  /** Told of faults that the loop outlives. The default is `console.error`. */
  onError?: (error: unknown) => void;
}

/** A claim whose lease is being kept alive. */
export interface Job extends Claim {
  /** Aborts when the task is withdrawn or the lease is lost. Stop, and return what was done or throw. */
  signal: AbortSignal;
  /** What earlier attempts reported after they had lost this task, as of the latest heartbeat. */
  facts: LateReport[];
  /** The operator's entries for the actions that the worker announces, as of the latest reply. They bind every call. */
  readonly restrictions: Action[];
  /** Sends a heartbeat now, with progress for a later attempt or the actions taken. */
  save(heartbeat: Heartbeat): Promise<void>;
  /** Reports a partial result and keeps the lease. */
  partial(text: string, output?: unknown): Promise<void>;
}

/** Does one task. What it throws is reported as a failure, with the error's message as the text. */
export type Handler = (job: Job) => Report | Promise<Report>;

type OnError = NonNullable<WorkOptions["onError"]>;

const claimWaitMs = 20_000;
const announceEveryMs = 60_000;

/** Runs the worker loop. It rejects, once the tasks in hand are reported, if the service refuses this worker. */
export async function work(client: Client, options: WorkOptions, handler: Handler): Promise<void> {
  const { worker, concurrency = 1, onError = console.error } = options;
  if (!(concurrency >= 1)) throw new RangeError("concurrency must be 1 or more");
  const ended = new AbortController();
  const signal = AbortSignal.any([ended.signal, options.signal].filter((each) => each !== undefined));
  const inHand = new Set<Promise<void>>();
  let restrictions: Action[] = [];

  async function announce(): Promise<void> {
    if (!options.announce) return;
    const reply = await client.announce(worker, { actions: options.announce, ttl_ms: 3 * announceEveryMs }, signal);
    restrictions = reply.actions ?? [];
  }

  /** Repeats `step` until the worker stops, and throws only a refusal that waiting cannot cure. */
  async function repeat(step: (failures: number) => Promise<void>): Promise<void> {
    for (let failures = 0; !signal.aborted;) {
      try {
        await step(failures);
        failures = 0;
      } catch (error) {
        if (signal.aborted) return;
        if (!isTransient(error)) throw error;
        onError(error);
        await backOff(failures++, error, signal);
      }
    }
  }

  const announcing = repeat(async (failures) => {
    if (failures === 0) await pause(announceEveryMs, signal);
    await announce();
  });

  const request = { worker, wait_ms: claimWaitMs, lease_ms: options.leaseMs, actions: options.actions };
  let announced = false;
  let slotFreed = () => {};
  const claiming = repeat(async (failures) => {
    // A service that was away may be back with another catalogue.
    if (!announced || failures > 0) await announce();
    announced = true;
    const claim = await client.claim(request, signal);
    if (!claim) return;
    const running = attempt(client, new Lease(client, claim, () => restrictions), handler, onError)
      .catch(onError)
      .finally(() => {
        inHand.delete(running);
        slotFreed();
      });
    inHand.add(running);
    if (inHand.size >= concurrency) await new Promise<void>((resolve) => (slotFreed = resolve));
  });

  try {
    await Promise.all([announcing, claiming]);
  } finally {
    ended.abort();
    await Promise.allSettled([announcing, claiming]);
    await Promise.all(inHand);
  }
}

async function attempt(client: Client, lease: Lease, handler: Handler, onError: OnError): Promise<void> {
  const beating = lease.keepAlive(onError);
  try {
    let report: Report;
    try {
      report = await handler(lease.job);
    } catch (error) {
      // Being stopped by a lost lease is no failure of the task, which goes to another attempt.
      if (lease.lost) return onError(error);
      report = { outcome: "failed", feedback_text: error instanceof Error ? error.message : String(error) };
    }
    await deliver(client, lease.job.lease_id, report, onError);
  } finally {
    lease.release();
    await beating;
  }
}

/** Reports even on a lost lease, where the service keeps the report as a fact for the next attempt. */
async function deliver(client: Client, leaseId: string, report: Report, onError: OnError): Promise<void> {
  try {
    await client.report(leaseId, report);
  } catch (error) {
    if (!(error instanceof TaskAgentError) || ![400, 413].includes(error.status)) throw error;
    // Silence would have the work done again when the lease expires.
    onError(error);
    const feedback_text = `The work was carried out, but its report was refused: ${error.message}`;
    await client.report(leaseId, { outcome: "failed", feedback_text });
  }
}

class Lease {
  readonly job: Job;
  lost = false;
  readonly #client: Client;
  readonly #stop = new AbortController();
  readonly #released = new AbortController();
  /** Runs out when the service's own timer does, so that a worker cut off from it stops acting. */
  readonly #expiry: Deadline;

  constructor(client: Client, claim: Claim, restrictions: () => Action[]) {
    this.#client = client;
    this.#expiry = new Deadline(claim.lease_ms);
    this.#expiry.signal.addEventListener("abort", this.#lose);
    this.job = {
      ...claim,
      signal: this.#stop.signal,
      facts: [],
      get restrictions() {
        return restrictions();
      },
      save: (heartbeat) => this.#beat(heartbeat),
      partial: (feedback_text, output) => client.report(claim.lease_id, { outcome: "partial", feedback_text, output }),
    };
  }

  async keepAlive(onError: OnError): Promise<void> {
    const { signal } = this.#released;
    for (;;) {
      await pause(Math.min(this.job.lease_ms / 3, 1000), signal);
      if (signal.aborted || this.lost) return;
      await this.#beat({}).catch((error) => {
        if (!signal.aborted && !this.lost) onError(error);
      });
    }
  }

  release(): void {
    this.#released.abort();
    this.#expiry.signal.removeEventListener("abort", this.#lose);
    this.#expiry.end();
  }

  async #beat(heartbeat: Heartbeat): Promise<void> {
    try {
      const pulse = await this.#client.heartbeat(this.job.lease_id, heartbeat, this.#expiry.signal);
      this.#expiry.extend();
      this.job.facts = pulse.facts ?? this.job.facts;
      if (pulse.cancelled) this.#stop.abort(new Error("The task was withdrawn."));
    } catch (error) {
      if (error instanceof TaskAgentError && error.status === 409) this.#lose();
      throw error;
    }
  }

  readonly #lose = (): void => {
    this.lost = true;
    this.#stop.abort(new TaskAgentError(409, "lease_lost", "The lease was lost."));
  };
}
