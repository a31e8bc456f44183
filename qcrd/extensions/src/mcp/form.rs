//! Elicitation: a server's form, put to the user one field at a time.

use qcr_core::event::{Decision, Question, QuestionKind};
use qcr_core::text::head;
use qcr_core::tool::{Choice, Context};
use serde_json::{Map, Number, Value, json};

const MAX_TEXT_CHARS: usize = 4_000;
const YES: &str = "Yes";
const NO: &str = "No";
const SKIP: &str = "Skip";
const DEFAULT: &str = "Use the default";

/// The result for a form that nobody answered.
pub fn cancelled() -> Value {
    json!({"action": "cancel"})
}

fn declined() -> Value {
    json!({"action": "decline"})
}

/// The result for the parameters of an `elicitation/create`.
pub async fn fill(server: &str, params: &Value, cx: &Context) -> Value {
    let message = head(params["message"].as_str().unwrap_or_default(), MAX_TEXT_CHARS);
    let form = Form { from: format!("MCP server {server}"), message, cx };
    let filled = match params["url"].as_str() {
        Some(url) => {
            let question = format!("Have you opened this page and finished? {url}");
            form.confirm(&question).await.map(|()| json!({"action": "accept"}))
        }
        None => {
            let fields = form.fields(&params["requestedSchema"]);
            fields.await.map(|content| json!({"action": "accept", "content": content}))
        }
    };
    filled.unwrap_or_else(|refusal| refusal)
}

/// An `Err` from one of its methods is the result for the whole form.
struct Form<'a> {
    from: String,
    message: &'a str,
    cx: &'a Context,
}

impl Form<'_> {
    async fn fields(&self, schema: &Value) -> Result<Map<String, Value>, Value> {
        let mut content = Map::new();
        let Some(fields) = schema["properties"].as_object().filter(|all| !all.is_empty()) else {
            return self.confirm("Do you agree?").await.map(|()| content);
        };
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        for (name, field) in fields {
            let value = self.field(name, Field(field), required.contains(&json!(name))).await?;
            content.extend(value.map(|value| (name.clone(), value)));
        }
        Ok(content)
    }

    async fn field(
        &self,
        name: &str,
        field: Field<'_>,
        required: bool,
    ) -> Result<Option<Value>, Value> {
        let (schema, default) = (field.0, field.0.get("default"));
        let mut text = schema["title"].as_str().unwrap_or(name).to_owned();
        text.extend(schema["description"].as_str().map(|more| format!(": {more}")));
        text.extend(default.map(|value| format!(" (default: {value})")));
        let mut options: Vec<_> = field.options().into_iter().map(|(label, _)| label).collect();
        let pass = if default.is_some() { Some(DEFAULT) } else { (!required).then_some(SKIP) };
        let pass = pass.filter(|pass| !options.iter().any(|label| label == pass));
        options.extend(pass.map(String::from));
        let mut asked = text.clone();
        loop {
            let answer = self.ask(&asked, options.clone(), field.is("array")).await?;
            if pass == Some(answer.trim()) {
                return Ok(default.cloned());
            }
            match field.read(&answer) {
                Ok(value) => return Ok(Some(value)),
                Err(problem) => asked = format!("{text}\n{problem}"),
            }
        }
    }

    async fn confirm(&self, text: &str) -> Result<(), Value> {
        let answer = self.ask(text, vec![YES.into(), NO.into()], false).await?;
        if answer.trim().eq_ignore_ascii_case(YES) { Ok(()) } else { Err(declined()) }
    }

    async fn ask(&self, text: &str, options: Vec<String>, many: bool) -> Result<String, Value> {
        let question = format!("{}\n{}", self.message, head(text, MAX_TEXT_CHARS));
        let choice = Choice { question, options, multi_select: many };
        let question =
            Question::new(QuestionKind::Choice { call_id: self.cx.call.clone(), choice });
        match self.cx.asker.ask(&self.from, question).await {
            Some((answer, _)) if answer.decision.allows() => Ok(answer.reason),
            Some((answer, _)) if answer.decision == Decision::Deny => Err(declined()),
            _ => Err(cancelled()),
        }
    }
}

/// The schema of one field.
#[derive(Clone, Copy)]
struct Field<'a>(&'a Value);

impl Field<'_> {
    fn is(self, kind: &str) -> bool {
        self.0["type"] == kind
    }

    /// Each label with its value. None for free text.
    fn options(self) -> Vec<(String, Value)> {
        if self.is("boolean") {
            return vec![(YES.into(), true.into()), (NO.into(), false.into())];
        }
        let schema = if self.is("array") { &self.0["items"] } else { self.0 };
        let list = |key: &str| schema[key].as_array().into_iter().flatten();
        let titled = list("oneOf").chain(list("anyOf")).map(|one| (&one["title"], &one["const"]));
        let plain = list("enum").enumerate().map(|(at, value)| (&schema["enumNames"][at], value));
        let option = |(title, value): (&Value, &Value)| {
            Some((title.as_str().or(value.as_str())?.into(), value.clone()))
        };
        titled.chain(plain).filter_map(option).collect()
    }

    /// The value that `answer` stands for, or what is wrong with it.
    fn read(self, answer: &str) -> Result<Value, String> {
        let options = self.options();
        let pick = |word: &str| {
            let word = word.trim();
            let exact = options.iter().find(|(label, _)| label == word);
            let found = exact.or_else(|| {
                options.iter().find(|(label, value)| {
                    let spelt = value.as_str().map_or_else(|| value.to_string(), String::from);
                    label.eq_ignore_ascii_case(word) || spelt == word
                })
            });
            found.map(|(_, value)| value.clone()).ok_or("Choose from the options.".to_owned())
        };
        if self.is("array") {
            let picked = answer.lines().map(pick).collect::<Result<Vec<_>, _>>();
            let picked: Vec<_> = picked.or_else(|_| answer.split(',').map(pick).collect())?;
            self.within(picked.len() as f64, ["minItems", "maxItems"], " options")?;
            Ok(picked.into())
        } else if !options.is_empty() {
            pick(answer)
        } else if self.is("number") || self.is("integer") {
            let number: Number = answer.trim().parse().map_err(|_| "Give a number.")?;
            if self.is("integer") && number.is_f64() {
                return Err("Give a whole number.".into());
            }
            self.within(number.as_f64().unwrap_or_default(), ["minimum", "maximum"], "")?;
            Ok(number.into())
        } else {
            self.within(answer.chars().count() as f64, ["minLength", "maxLength"], " characters")?;
            Ok(answer.into())
        }
    }

    fn within(self, size: f64, bounds: [&str; 2], unit: &str) -> Result<(), String> {
        match bounds.map(|key| self.0[key].as_f64()) {
            [Some(least), _] if size < least => Err(format!("Give at least {least}{unit}.")),
            [_, Some(most)] if size > most => Err(format!("Give at most {most}{unit}.")),
            _ => Ok(()),
        }
    }
}
