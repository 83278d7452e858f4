import { type Group, named } from "../i18n/index.ts";

export function StatusBadge({ status, group = "status" }: { status: string; group?: Group }) {
  return (
    <span class="badge" data-status={status}>
      {named(group, status)}
    </span>
  );
}

/** A quiet label for what kind of thing something is. */
export function Tag({ children }: { children: string }) {
  return <span class="tag">{children}</span>;
}
