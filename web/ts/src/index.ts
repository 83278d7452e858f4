export { Client } from "./client.ts";
export { type ClientOptions, isTransient, newId, pause, TaskAgentError } from "./http.ts";
export type { Playbooks } from "./playbooks.ts";
export type { Log, Page, Session } from "./session.ts";
export type { Cursor, StreamOptions } from "./stream.ts";
export type * from "./types.ts";
export type { Handler, Job, WorkOptions } from "./worker.ts";
