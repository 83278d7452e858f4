export { Client } from "./client.js";
export { type ClientOptions, isTransient, newId, pause, TaskAgentError } from "./http.js";
export type { Playbooks } from "./playbooks.js";
export type { Log, Page, Session } from "./session.js";
export type { Cursor, StreamOptions } from "./stream.js";
export type * from "./types.js";
export type { Handler, Job, WorkOptions } from "./worker.js";
