import { useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";

interface Props {
  class: string;
  summary: ComponentChildren;
  children: ComponentChildren;
  /** Whether it is open until the reader chooses. */
  prominent?: boolean;
  "data-intent"?: string;
}

/** A part that opens and closes. A closed one does not draw its children. */
export function Fold({ summary, children, prominent = false, ...attributes }: Props) {
  const choice = useSignal<boolean>();
  const open = choice.value ?? prominent;
  return (
    <details
      {...attributes}
      class={`fold ${attributes.class}`}
      open={open}
      onToggle={({ currentTarget }) => {
        if (currentTarget.open !== open) choice.value = currentTarget.open;
      }}
    >
      <summary>{summary}</summary>
      {open && children}
    </details>
  );
}
