//! What stands in the brackets of `Shell(cargo test:*)`.

use crate::gate::shell::{Script, Word};

#[derive(Clone, Debug)]
pub struct CommandPattern {
    words: Vec<Word>,
    /// More arguments may follow.
    is_prefix: bool,
}

impl CommandPattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let start = text.strip_suffix(":*").or_else(|| text.strip_suffix(" *"));
        let mut steps = Script::parse(start.unwrap_or(text)).steps().unwrap_or_default();
        match steps.pop() {
            Some(step) if steps.is_empty() && step.words.iter().all(Word::is_literal) => {
                Ok(Self { words: step.words, is_prefix: start.is_some() })
            }
            _ => Err("must hold one plain command, with no wildcard but a final :*".into()),
        }
    }

    /// Word for word.
    pub fn allows(&self, words: &[Word]) -> bool {
        let fits =
            words.len() == self.words.len() || self.is_prefix && words.len() > self.words.len();
        fits && self.words.iter().zip(words).all(|(own, word)| own.means_the_same_as(word))
    }

    /// Wherever the program is kept, and wherever the options stand: `git push --force` also binds
    /// `/usr/bin/git -C app push origin --force`.
    pub fn binds(&self, words: &[Word]) -> bool {
        let (Some((own_program, own)), Some((program, arguments))) =
            (self.words.split_first(), words.split_first())
        else {
            return false;
        };
        if !own_program.program().eq_ignore_ascii_case(program.program()) {
            return false;
        }
        let (options, operands): (Vec<_>, Vec<_>) = own.iter().partition(|word| word.is_option());
        let mut expected = operands.into_iter().peekable();
        let mut may_be_value = false;
        for word in arguments {
            if !word.is_option() && expected.next_if(|own| own.text == word.text).is_none() {
                let is_extra = expected.peek().is_none();
                // `+nightly` picks cargo's toolchain.
                if !(may_be_value || word.text.starts_with('+') || is_extra && self.is_prefix) {
                    return false;
                }
            }
            may_be_value = word.is_option() && word.text != "--";
        }
        expected.peek().is_none()
            && options.iter().all(|option| has_option(arguments, &option.text))
    }
}

/// Short options count in any order and grouping.
fn has_option(arguments: &[Word], option: &str) -> bool {
    let texts = || arguments.iter().map(|word| word.text.as_str());
    let is_short = |text: &&str| text.starts_with('-') && !text.starts_with("--");
    let is_given = |letter| texts().filter(is_short).any(|group| group.contains(letter));
    texts().any(|text| text == option || text.split('=').next() == Some(option))
        || is_short(&option) && option.chars().all(is_given)
}
