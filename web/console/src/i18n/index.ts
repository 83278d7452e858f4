import { computed } from "@preact/signals";
import { language } from "../state/preferences.ts";
import { en } from "./en.ts";
import { zh } from "./zh.ts";

export type TextKey = keyof typeof en;

/** Translates a text. A component that calls it is drawn again when the language changes. */
export function t(key: TextKey, values: Record<string, string | number> = {}): string {
  return { en, zh }[language.value][key].replace(/\{(\w+)\}/g, (_, name: string) => String(values[name]));
}

/** The part of a text's key before its dot. */
export type Group = { [Key in TextKey]: Key extends `${infer Name}.${string}` ? Name : never }[TextKey];

/** Translates a name from the service. One that the console does not know is shown as it is. */
export function named(group: Group, name: string): string {
  const key = `${group}.${name}`;
  return key in en ? t(key as TextKey) : name;
}

const formats = computed(() => ({
  clock: new Intl.DateTimeFormat(language.value, { timeStyle: "medium", hourCycle: "h23" }),
  minute: new Intl.DateTimeFormat(language.value, { timeStyle: "short", hourCycle: "h23" }),
  day: new Intl.DateTimeFormat(language.value, { month: "short", day: "numeric" }),
  count: new Intl.NumberFormat(language.value),
  percent: new Intl.NumberFormat(language.value, { style: "percent" }),
}));

export function count(amount: number): string {
  return formats.value.count.format(amount);
}

export function percent(share: number): string {
  return formats.value.percent.format(share);
}

export function clock(unixSeconds: number): string {
  return formats.value.clock.format(unixSeconds * 1000);
}

/** The time of day if it is today, else the date. */
export function when(unixSeconds: number): string {
  const date = new Date(unixSeconds * 1000);
  return formats.value[date.toDateString() === new Date().toDateString() ? "minute" : "day"].format(date);
}

export function duration(seconds: number): string {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}
