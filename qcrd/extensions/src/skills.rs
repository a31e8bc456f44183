//! Telling the model which skills and agents there are, and giving it a skill's text.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use qcr_core::event::Origin;
use qcr_core::listener::{Listener, Point, Ruling};
use qcr_core::state::State;
use qcr_core::text::one_line;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError, blocking};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::catalogue::Catalogue;
use crate::entry::Kind;

/// What the descriptions in one list share, since every request carries them.
const LIST_CHARS: usize = 12_000;
const MAX_NOTICES: usize = 3;

/// Lists skills and agents in the system prompt.
pub struct Listing;

impl Listener for Listing {
    fn at(
        &self,
        point: Point<'_>,
        state: &State,
        cx: &Context,
    ) -> Option<BoxFuture<'static, Ruling>> {
        let Point::Briefing = point else { return None };
        let is_sub_agent = matches!(state.options.origin, Some(Origin::Parent { .. }));
        let may_call =
            |tool: &str| state.options.tools.as_ref().is_none_or(|tools| tools.allows(tool));
        let mut kinds = Vec::new();
        kinds.extend(may_call(GetSkill::NAME).then_some(Kind::Skill));
        kinds.extend((!is_sub_agent && may_call("Task")).then_some(Kind::Agent));
        let cx = cx.clone();
        let brief = async move {
            let catalogue = match Catalogue::of(&cx, kinds.clone()).await {
                Ok(catalogue) => catalogue,
                Err(error) => {
                    return Ruling { notices: vec![error.to_string()], ..Ruling::default() };
                }
            };
            Ruling {
                context: kinds.iter().filter_map(|kind| list(&catalogue, *kind)).collect(),
                notices: if is_sub_agent { Vec::new() } else { notices(&catalogue) },
                ..Ruling::default()
            }
        };
        Some(brief.boxed())
    }
}

fn list(catalogue: &Catalogue, kind: Kind) -> Option<String> {
    let entries = catalogue.entries().filter(|entry| entry.kind == kind && entry.for_model);
    let entries: Vec<_> = entries.collect();
    let share = LIST_CHARS.checked_div(entries.len())?.max(60);
    let lines = entries
        .iter()
        .map(|entry| format!("{}: {}\n", entry.name, one_line(&entry.description, share)));
    let tool = if kind == Kind::Agent { "Task" } else { GetSkill::NAME };
    Some(format!("<{0}s for=\"{tool}\">\n{1}</{0}s>", kind.word(), String::from_iter(lines)))
}

fn notices(catalogue: &Catalogue) -> Vec<String> {
    let (shown, rest) = catalogue.problems.split_at(catalogue.problems.len().min(MAX_NOTICES));
    let more = format!("{} more files were left out; `qcr doctor` lists them", rest.len());
    let shown = shown.iter().map(|problem| one_line(&format!("Left out {problem}"), 1_000));
    shown.chain((!rest.is_empty()).then_some(more)).collect()
}

pub struct GetSkill;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    #[serde(alias = "skill")]
    name: String,
}

impl Tool for GetSkill {
    type Args = Args;
    const NAME: &'static str = "GetSkill";
    const ALIASES: &'static [&'static str] = &["Skill"];
    const DESCRIPTION: &'static str =
        "Load a listed skill's instructions. Do so first when a task fits one.";

    /// The catalogue has the gate judge each of the project's files.
    fn intent(&self, args: &Args, _: &Context) -> Result<Intent, ToolError> {
        Ok(Intent { subject: args.name.clone(), effects: Vec::new() })
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        blocking(move || {
            let catalogue = Catalogue::load(&cx.places, &cx.settings, &[Kind::Skill]);
            let found = catalogue.find(Kind::Skill, args.name.trim_start_matches('/'));
            let skill = found.map_err(|error| ToolError::Failed(error.to_string()))?;
            if !skill.for_model {
                let name = &skill.name;
                return Err(ToolError::Failed(format!(
                    "Only the user may start this, as /{name}."
                )));
            }
            Ok(Output::text(skill.with_folder(skill.values(&cx).fill(&skill.document.body))))
        })
        .await
    }
}
