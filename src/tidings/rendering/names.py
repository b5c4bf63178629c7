"""How each language says that a list of names goes on, as in "Ana, Ben and 3 others"."""

# By plural category, where that matters. There are always at least two, since one is named instead. All but the
# English are model-translated.
OTHERS: dict[str, dict[str, str]] = {
    "en": {"other": "{} others"},
    "ar": {"two": "اثنان آخران", "few": "{} آخرين", "other": "{} آخر"},
    "de": {"other": "{} weitere"},
    "es": {"other": "{} más"},
    "fr": {"other": "{} autres"},
    "it": {"other": "altri {}"},
    "ja": {"other": "他{}人"},
    "ko": {"other": "그 외 {}명"},
    "nl": {"other": "{} anderen"},
    "pl": {"few": "{} inne osoby", "other": "{} innych osób"},
    "pt": {"other": "mais {}"},
    "ru": {"other": "ещё {}"},
    "zh": {"other": "其他{}人"},
}
IN_ANY_LANGUAGE = {"other": "+{}"}
