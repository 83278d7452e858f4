import { type ComponentChildren, Fragment } from "preact";
import { type TextKey, t } from "../i18n/index.ts";

export type Field = [label: TextKey, value: ComponentChildren];

/** Labelled values. Those that are empty are left out. */
export function Fields({ of }: { of: Field[] }) {
  return (
    <dl class="fields">
      {of.map(([label, value]) =>
        value ? (
          <Fragment key={label}>
            <dt>{t(label)}</dt>
            <dd>{value}</dd>
          </Fragment>
        ) : null,
      )}
    </dl>
  );
}

export function callText({ action, args }: { action?: string; args?: unknown }): string | undefined {
  return action && `${action} ${JSON.stringify(args ?? {})}`;
}
