import { t } from "../i18n/index.ts";
import { language, theme } from "../state/preferences.ts";
import { IconButton } from "../ui/icon.tsx";

export function PreferenceButtons() {
  const otherLanguage = language.value === "en" ? "zh" : "en";
  const otherTheme = theme.value === "dark" ? "light" : "dark";
  return (
    <>
      <button type="button" class="quiet" lang={otherLanguage} onClick={() => (language.value = otherLanguage)}>
        {t("app.otherLanguage")}
      </button>
      <IconButton
        name={otherTheme === "dark" ? "moon" : "sun"}
        label={t(`app.theme.${otherTheme}`)}
        onClick={() => (theme.value = otherTheme)}
      />
    </>
  );
}
