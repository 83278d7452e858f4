import type { components } from "./schema.ts";

/** Every type of `/openapi.json`, by name. */
export type Schemas = components["schemas"];

export type Action = Schemas["Action"];
export type Announcement = Schemas["Announcement"];
export type Board = Schemas["Board"];
export type Claim = Schemas["Claim"];
export type ClaimRequest = Schemas["ClaimRequest"];
export type Event = Schemas["Event"];
export type Heartbeat = Schemas["Heartbeat"];
export type Info = Schemas["Info"];
export type Intent = Schemas["IntentView"];
export type JournalEvent = Schemas["JournalEvent"];
export type LateReport = Schemas["LateReport"];
export type Listing = Schemas["Listing"];
export type Message = Schemas["Message"];
export type OperatorActions = Schemas["OperatorActions"];
export type Playbook = Schemas["PlaybookSummary"];
export type Profile = Schemas["Profile"];
export type Pulse = Schemas["Pulse"];
export type Receipt = Schemas["Receipt"];
export type Report = Schemas["Report"];
export type SessionToken = Schemas["SessionToken"];
export type Task = Schemas["TaskView"];
export type TaskEvent = Schemas["TaskEvent"];

type Frame = Schemas["Frame"];

/** The description has one Frame with optional fields. These say which of them each type has. */
type FrameOf<Type extends Frame["type"], Fields extends keyof Frame> = { type: Type } & Required<Pick<Frame, Fields>> &
  Pick<Frame, "window_id" | "generation">;

export type UserFrame = FrameOf<"user", "seq" | "epoch"> & { event: Event & { payload: Schemas["Utterance"] } };
export type MessageFrame = FrameOf<"message", "seq" | "epoch" | "message">;
export type DeltaFrame = FrameOf<"delta", "message_id" | "kind" | "text">;
export type AbortFrame = FrameOf<"abort", "message_id">;
export type StoredFrame = UserFrame | MessageFrame;
export type ChatFrame = StoredFrame | DeltaFrame | AbortFrame;
