//! Checks that a rule about a setting names a real one. A misspelt one would only look safe.

use super::Key;
use crate::gate::{Permissions, Rule, RuleError};

/// For a rule that someone wrote outside a settings file.
pub fn parse_rule(text: &str) -> Result<Rule, RuleError> {
    let rule = text.parse()?;
    check(&rule).map(|()| rule)
}

/// The first rule that names no setting, with its list and its place there.
pub(super) fn first_unknown(permissions: &Permissions) -> Option<(&'static str, usize, RuleError)> {
    let Permissions { allow, ask, deny, .. } = permissions;
    [("allow", allow), ("ask", ask), ("deny", deny)].into_iter().find_map(|(list, rules)| {
        rules.iter().enumerate().find_map(|(index, rule)| Some((list, index, check(rule).err()?)))
    })
}

fn check(rule: &Rule) -> Result<(), RuleError> {
    rule.check_setting(|key| Key::parse(key).is_ok_and(|key| key.check().is_ok()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::file::SettingsFile;

    #[test]
    fn a_rule_about_a_setting_that_does_not_exist_is_an_error() {
        assert!(parse_rule("Config(max_turns)").is_ok());
        assert!(
            parse_rule("Config(nothing)").unwrap_err().to_string().contains("names no setting")
        );
        let text = "{\"permissions\": {\"deny\": [\n\"Config(model)\",\n\"Config(nothing)\"]}}";
        let error = SettingsFile::parse("s.json".as_ref(), text.into()).err().unwrap().to_string();
        assert!(error.starts_with("s.json:3: permissions.deny[1]: the rule"), "{error}");
    }
}
