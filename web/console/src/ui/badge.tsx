import { named } from "../i18n/index.js";

export function StatusBadge({ status }: { status: string }) {
  return (
    <span class="badge" data-status={status}>
      {named("status", status)}
    </span>
  );
}
