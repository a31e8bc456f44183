//! The tools for the list of tasks. Work moves between worktrees as tasks are completed and claimed.

use qcr_core::gate::{Effect, Mode};
use qcr_core::tool::Context;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Desk, TeamError, TeamTool};
use crate::sessions::branch;
use crate::teams::board::{NewTask, Task, TaskId, TaskStatus, list};
use crate::teams::office::Caller;
use crate::worktrees::Merge;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Named {
    #[schemars(with = "String")]
    task_id: TaskId,
}

pub struct CreateTasks;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct NewTasks {
    tasks: Vec<NewTask>,
}

impl TeamTool for CreateTasks {
    type Args = NewTasks;
    const NAME: &'static str = "CreateTasks";
    const DESCRIPTION: &'static str = "Add tasks to the team's list. Teammates are woken as tasks become ready, and the lead when all are completed.";

    fn subject(args: &NewTasks) -> String {
        list(args.tasks.iter().map(|task| &task.title))
    }

    async fn run(desk: &Desk, args: NewTasks, cx: &Context) -> Result<String, TeamError> {
        desk.office.act(&Caller::of(cx), |board, me| {
            Ok(format!("Created tasks: {}.", list(&board.create(me, args.tasks)?)))
        })
    }
}

pub struct ReadTaskList;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Filtered {
    filter: Option<Filter>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Filter {
    All,
    Pending,
    InProgress,
    Completed,
}

impl TeamTool for ReadTaskList {
    type Args = Filtered;
    const NAME: &'static str = "ReadTaskList";
    const DESCRIPTION: &'static str = "List the team's tasks.";

    fn subject(_: &Filtered) -> String {
        String::new()
    }

    async fn run(desk: &Desk, args: Filtered, cx: &Context) -> Result<String, TeamError> {
        let wanted = match args.filter.unwrap_or(Filter::All) {
            Filter::All => None,
            Filter::Pending => Some(TaskStatus::Pending),
            Filter::InProgress => Some(TaskStatus::InProgress),
            Filter::Completed => Some(TaskStatus::Completed),
        };
        let board = desk.office.board(&Caller::of(cx).lead)?;
        let completed = board.completed();
        let tasks = board.tasks.iter().filter(|task| wanted.is_none_or(|it| task.status == it));
        Ok(Value::from_iter(tasks.map(|task| record(task, &task.blockers(&completed)))).to_string())
    }
}

pub struct ClaimTask;

impl TeamTool for ClaimTask {
    type Args = Named;
    const NAME: &'static str = "ClaimTask";
    const DESCRIPTION: &'static str = "Take a pending task whose dependencies are completed. Your worktree, if any, gets the work that was merged so far.";

    fn subject(args: &Named) -> String {
        args.task_id.text()
    }

    async fn run(desk: &Desk, args: Named, cx: &Context) -> Result<String, TeamError> {
        let claimed = desk.office.act(&Caller::of(cx), |board, me| {
            Ok(record(board.claim(me, &args.task_id.text())?, &[]).to_string())
        })?;
        let Some(branch) = desk.leads_branch(cx)? else { return Ok(claimed) };
        let cause = match desk.worktrees.update(&cx.session).await {
            Ok(Merge::Conflict { files }) => format!("yours conflicts with it in {}", list(&files)),
            Ok(_) => return Ok(claimed),
            Err(error) => error.to_string(),
        };
        Ok(format!(
            "{claimed}\nThe task is yours, but your worktree lacks the latest work: {cause}. Run \
             `git merge {branch}` and resolve that first."
        ))
    }
}

pub struct CompleteTask;

impl TeamTool for CompleteTask {
    type Args = Named;
    const NAME: &'static str = "CompleteTask";
    const DESCRIPTION: &'static str = "Mark a task that you claimed as done. Your worktree, if any, is committed and merged into the lead's checkout.";

    fn subject(args: &Named) -> String {
        args.task_id.text()
    }

    /// The lead's checkout is the same project, so a merge is judged as a write to the teammate's own.
    fn effects(desk: &Desk, _: &Named, cx: &Context) -> Result<Vec<Effect>, TeamError> {
        let merges = cx.mode != Mode::ReadOnly && desk.leads_branch(cx)?.is_some();
        Ok(Vec::from_iter(merges.then(|| Effect::Write(cx.places.project.clone()))))
    }

    async fn run(desk: &Desk, args: Named, cx: &Context) -> Result<String, TeamError> {
        let (office, caller) = (&desk.office, Caller::of(cx));
        let mut merged = "";
        if let (None, Some(branch)) = (office.receipt(&caller)?, desk.leads_branch(cx)?) {
            let board = office.board(&caller.lead)?;
            let Task { id, title, .. } = board.held(&caller.on(&board)?, &args.task_id.text())?;
            if cx.mode != Mode::ReadOnly {
                let merge = desk.worktrees.merge(&cx.session, Some(title.clone())).await?;
                if let Merge::Conflict { files } = merge {
                    return Err(TeamError::Conflict {
                        task: id.clone(),
                        files: list(&files),
                        branch,
                    });
                }
                merged = " Your work is merged.";
            } else if desk.worktrees.has_unmerged_work(&cx.session).await? {
                return Err(TeamError::ReadOnlyMerge);
            }
        }
        office.act(&caller, |board, me| {
            let task = board.complete(me, &args.task_id.text())?;
            let at = task.completed_at.and_then(time).unwrap_or_default();
            let done = format!("Task {} completed at {at}.{merged}", task.id);
            Ok(match board.ready_for(&me.name) {
                ready if ready.is_empty() => format!("{done} No task is ready for you."),
                ready => format!("{done} Ready to claim: {}.", list(ready)),
            })
        })
    }
}

pub struct ReleaseTask;

impl TeamTool for ReleaseTask {
    type Args = Named;
    const NAME: &'static str = "ReleaseTask";
    const DESCRIPTION: &'static str =
        "Give a task up, so that another member can claim it. The lead may release anyone's.";

    fn subject(args: &Named) -> String {
        args.task_id.text()
    }

    async fn run(desk: &Desk, args: Named, cx: &Context) -> Result<String, TeamError> {
        desk.office.act(&Caller::of(cx), |board, me| {
            Ok(format!("Task {} is pending again.", board.release(me, &args.task_id.text())?))
        })
    }
}

impl Desk {
    /// What the caller's worktree is merged into, if it is a teammate that has one.
    fn leads_branch(&self, cx: &Context) -> Result<Option<String>, TeamError> {
        if Caller::of(cx).lead == cx.session {
            return Ok(None);
        }
        Ok(self.worktrees.of(&cx.session)?.map(|tree| branch(&tree.home).unwrap_or_default()))
    }
}

/// Leaves out what is empty, since a model reads it.
fn record(task: &Task, blocked_by: &[&String]) -> Value {
    let mut record = json!({
        "id": task.id,
        "title": task.title,
        "status": task.status,
        "assigned_to": task.assigned_to,
        "depends_on": task.depends_on,
        "created_at": time(task.created_at),
    });
    let optional = [
        ("description", (!task.description.is_empty()).then(|| json!(task.description))),
        ("blocked_by", (!blocked_by.is_empty()).then(|| json!(blocked_by))),
        ("claimed_at", task.claimed_at.and_then(time).map(Value::from)),
        ("completed_at", task.completed_at.and_then(time).map(Value::from)),
    ];
    for (key, value) in optional.into_iter().filter_map(|(key, value)| Some((key, value?))) {
        record[key] = value;
    }
    record
}

fn time(at: i64) -> Option<String> {
    jiff::Timestamp::from_second(at / 1000).ok().map(|time| time.to_string())
}
