import { t } from "../i18n/index.js";
import { language, theme } from "../state/preferences.js";
import { IconButton } from "../ui/icon.js";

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
