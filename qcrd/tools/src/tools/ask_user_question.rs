use qcr_core::text::one_line;
use qcr_core::tool::{Choice, Context, Intent, Output, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

const MAX_BYTES: usize = 20_000;

pub struct AskUserQuestion;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    question: String,
    /// 2 to 8
    options: Vec<String>,
    #[serde(default)]
    multi_select: bool,
}

impl Args {
    /// The options that an answer such as "2" or "1, 3" stands for.
    fn numbered(&self, answer: &str) -> Option<String> {
        // Where the options are numbers themselves, "2" is the option and not its place.
        let words: Vec<_> =
            answer.split([',', ' ', '\n']).filter(|word| !word.is_empty()).collect();
        if words.iter().any(|word| self.options.iter().any(|option| option == word))
            || words.len() > 1 && !self.multi_select
        {
            return None;
        }
        let option = |word: &&str| {
            self.options.get(word.parse::<usize>().ok()?.checked_sub(1)?).map(String::as_str)
        };
        words.iter().map(option).collect::<Option<Vec<_>>>().map(|options| options.join("\n"))
    }
}

impl Tool for AskUserQuestion {
    type Args = Args;
    const NAME: &'static str = "AskUserQuestion";
    const ALIASES: &'static [&'static str] = &["AskUser"];
    const DESCRIPTION: &'static str = "Ask the user to choose, and wait. They may be away for hours, so ask only what you cannot decide.";

    fn intent(&self, args: &Args, _: &Context) -> Result<Intent, ToolError> {
        let texts = || args.options.iter().chain([&args.question]);
        let problem = if !(2..=8).contains(&args.options.len()) {
            "give 2 to 8 `options`"
        } else if texts().any(|text| text.trim().is_empty()) {
            "the question and each option need text"
        } else if texts().map(String::len).sum::<usize>() > MAX_BYTES {
            "the question is too long to read; shorten it"
        } else {
            return Ok(Intent { subject: one_line(&args.question, 200), effects: Vec::new() });
        };
        Err(ToolError::Arguments(problem.into()))
    }

    fn question(&self, args: &Args) -> Option<Choice> {
        let Args { question, options, multi_select } = args.clone();
        Some(Choice { question, options, multi_select })
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        let answer =
            cx.answer.ok_or_else(|| ToolError::Failed("The user gave no answer.".into()))?;
        Ok(Output::text(args.numbered(&answer).unwrap_or(answer)))
    }
}
