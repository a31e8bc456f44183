//! Choosing among the languages in `locales/`.

pub fn follow_environment() {
    let values =
        ["LC_ALL", "LC_MESSAGES", "LANG"].map(|name| std::env::var(name).unwrap_or_default());
    choose(values.iter().find(|value| !value.is_empty()).map_or("en", String::as_str));
}

/// Takes the `language` setting or a locale such as `zh_CN.UTF-8`. An empty one changes nothing.
pub fn choose(language: &str) {
    if !language.is_empty() {
        let is_chinese = language.to_ascii_lowercase().starts_with("zh");
        rust_i18n::set_locale(if is_chinese { "zh-CN" } else { "en" });
    }
}

#[cfg(test)]
mod tests {
    /// Each line's key, and the names of its placeholders.
    fn outline(file: &str) -> Vec<(&str, Vec<&str>)> {
        let entries = file.lines().filter_map(|line| line.split_once(':'));
        let outline = entries.map(|(key, text)| {
            let names = text.split("%{").skip(1).filter_map(|rest| rest.split('}').next());
            let mut names: Vec<_> = names.collect();
            names.sort_unstable();
            (key, names)
        });
        outline.collect()
    }

    #[test]
    fn both_languages_have_the_same_messages_and_placeholders() {
        assert_eq!(
            outline(include_str!("../locales/en.yml")),
            outline(include_str!("../locales/zh-CN.yml"))
        );
    }

    #[test]
    fn every_message_in_the_code_is_in_the_locale_files() {
        let sources = ignore::Walk::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).flatten();
        let sources = sources.filter_map(|entry| std::fs::read_to_string(entry.path()).ok());
        let code: String = sources.collect();
        let uses = code.match_indices(concat!("t!", "(\""));
        let uses = uses.filter(|(at, _)| !code[..*at].ends_with(char::is_alphabetic));
        let keys: Vec<_> = uses.filter_map(|(at, _)| code[at..].split('"').nth(1)).collect();
        assert!(keys.len() > 50);
        for key in keys {
            assert_ne!(rust_i18n::t!(key), key);
        }
    }
}
