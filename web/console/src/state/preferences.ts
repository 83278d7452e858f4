import { effect, type Signal, signal } from "@preact/signals";

/** A choice that is kept across visits once it is made. */
function preference<T extends string>(name: string, choices: readonly T[], initial: T): Signal<T> {
  const key = `task-agent.${name}`;
  const choice = signal(choices.find((each) => each === localStorage.getItem(key)) ?? initial);
  effect(() => {
    if (choice.value === initial) localStorage.removeItem(key);
    else localStorage.setItem(key, choice.value);
  });
  return choice;
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;

export const language = preference("language", ["en", "zh"], navigator.language.startsWith("zh") ? "zh" : "en");
export const theme = preference("theme", ["light", "dark"], prefersDark ? "dark" : "light");

effect(() => {
  document.documentElement.lang = language.value === "zh" ? "zh-Hans" : "en";
  document.documentElement.dataset.theme = theme.value;
});
