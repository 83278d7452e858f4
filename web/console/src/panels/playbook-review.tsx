import { useSignal } from "@preact/signals";
import type { Playbook, Schemas } from "@task-agent/client";
import { count, named, percent, t, when } from "../i18n/index.ts";
import { client } from "../state/access.ts";
import { useReading } from "../state/reading.ts";
import { ErrorText, useAction } from "../ui/action.tsx";
import { Fields } from "../ui/fields.tsx";

type Version = Schemas["PlaybookVersion"];

interface Props {
  playbook: Playbook;
  onChanged: () => Promise<void>;
}

const nextStatus = {
  draft: "validating",
  validating: "shadow",
  shadow: "canary",
  canary: "active",
  active: undefined,
  retired: "validating",
} as const;

/** One playbook's usage and versions, with the file and the controls of the chosen version. */
export function PlaybookReview({ playbook, onChanged }: Props) {
  const chosen = useSignal(playbook.version);
  const version = playbook.versions.find((each) => each.version === chosen.value) ?? playbook;
  return (
    <div class="playbook-body">
      {playbook.usage && <Usage usage={playbook.usage} />}
      <select
        aria-label={t("playbook.version")}
        value={version.version}
        onChange={(event) => (chosen.value = Number(event.currentTarget.value))}
      >
        {playbook.versions.toReversed().map((each) => (
          <option key={each.version} value={each.version}>
            {describe(each)}
          </option>
        ))}
      </select>
      <VersionReview key={version.version} playbook={playbook} version={version} onChanged={onChanged} />
    </div>
  );
}

function describe({ version, status, share, origin, created_at }: Version): string {
  const state = [t(`lifecycle.${status}`), share && percent(share)].filter(Boolean).join(" ");
  return [t("part.version", { version }), state, named("origin", origin), when(created_at)].join(" · ");
}

function Usage({ usage }: { usage: Schemas["PlaybookUsage"] }) {
  const routes = (["reuse", "hybrid", "clarify", "reject", "new"] as const).filter((route) => usage[route] > 0);
  return (
    <Fields
      of={[
        ["playbook.routes", routes.map((route) => `${t(`route.${route}`)} ${count(usage[route])}`).join(" · ")],
        ["playbook.served", usage.served > 0 && count(usage.served)],
        ["playbook.agreed", usage.shadowed > 0 && `${count(usage.agreed)} / ${count(usage.shadowed)}`],
        ["playbook.tokensSaved", usage.tokens_saved > 0 && count(usage.tokens_saved)],
      ]}
    />
  );
}

function VersionReview({ playbook: { name }, version: { version, status }, onChanged }: Props & { version: Version }) {
  const file = useReading(() => client.playbooks.get(name, version), []);
  const validation = useSignal<Schemas["Validation"]>();
  const sharePercent = useSignal("10");
  const { run, pending, error } = useAction();
  const to = nextStatus[status];
  const change = (request: () => Promise<unknown>) => run(() => request().then(onChanged));

  function promote(event: Event) {
    event.preventDefault();
    const share = to === "canary" ? Number(sharePercent.value) / 100 : undefined;
    void change(() => client.playbooks.promote(name, { version, to, share }));
  }
  const validate = () => run(async () => (validation.value = await client.playbooks.validate(name, version)));
  const retire = () =>
    confirm(t("playbook.confirmRetire", { name, version })) && change(() => client.playbooks.retire(name, version));

  if (!file.value) return <ErrorText error={file.error} />;
  return (
    <>
      <pre>
        {file.value.source
          .trimEnd()
          .split(/^/m)
          .map((line, index) => (
            <span key={index}>{line}</span>
          ))}
      </pre>
      <form class="row wrap" aria-busy={pending} onSubmit={promote}>
        <button type="button" aria-disabled={pending} onClick={validate}>
          {t("playbook.validate")}
        </button>
        {status !== "retired" && (
          <button type="button" data-status="failed" aria-disabled={pending} onClick={retire}>
            {t("playbook.retire")}
          </button>
        )}
        <div class="row promotion">
          {to === "canary" && (
            <label class="check small muted">
              {t("playbook.share")}
              <input
                type="number"
                required
                min={1}
                max={100}
                value={sharePercent}
                onInput={(event) => (sharePercent.value = event.currentTarget.value)}
              />
            </label>
          )}
          {to && (
            // The second click of a double click would promote it once more.
            <button
              type="submit"
              class="primary"
              aria-disabled={pending}
              onClick={(event) => event.detail > 1 && event.preventDefault()}
            >
              {t("playbook.promote", { status: t(`lifecycle.${to}`) })}
            </button>
          )}
        </div>
      </form>
      {validation.value && <Verdict {...validation.value} />}
      <ErrorText error={error} />
    </>
  );
}

function Verdict({ cases, problems }: Schemas["Validation"]) {
  if (problems.length > 0) return <ErrorText error={problems.join("\n")} />;
  return (
    <p class="muted" role="status">
      {cases > 0 ? t("playbook.passed", { cases }) : t("playbook.noCases")}
    </p>
  );
}
