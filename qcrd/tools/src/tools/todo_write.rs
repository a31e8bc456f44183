use std::collections::HashSet;

use qcr_core::tool::{Context, Intent, Output, Todo, TodoStatus, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

const MAX_TODOS: usize = 200;
const MAX_ITEM_BYTES: usize = 2_000;

pub struct TodoWrite;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    todos: Vec<Todo>,
}

impl Args {
    /// An item without an id gets its position.
    fn list(&self) -> Result<Vec<Todo>, ToolError> {
        if self.todos.len() > MAX_TODOS {
            return Err(ToolError::Arguments(format!("a list holds at most {MAX_TODOS} items")));
        }
        let (mut todos, mut ids) = (self.todos.clone(), HashSet::new());
        for (todo, position) in todos.iter_mut().zip(1..) {
            if todo.id.trim().is_empty() {
                todo.id = format!("{position}");
            }
            let problem = if todo.content.trim().is_empty() {
                "has no content".into()
            } else if todo.id.len() + todo.content.len() > MAX_ITEM_BYTES {
                format!("is over {MAX_ITEM_BYTES} bytes")
            } else if !ids.insert(todo.id.clone()) {
                format!("repeats the id {:?}", todo.id)
            } else {
                continue;
            };
            return Err(ToolError::Arguments(format!("item {position} {problem}")));
        }
        Ok(todos)
    }
}

impl Tool for TodoWrite {
    type Args = Args;
    const NAME: &'static str = "TodoWrite";
    const DESCRIPTION: &'static str =
        "Replace your checklist, which the user sees. For work of several steps; keep it current.";

    fn intent(&self, args: &Args, _: &Context) -> Result<Intent, ToolError> {
        let todos = args.list()?;
        let done = todos.iter().filter(|todo| todo.status == TodoStatus::Completed).count();
        Ok(Intent { subject: format!("{done}/{}", todos.len()), effects: Vec::new() })
    }

    async fn run(&self, args: Args, _: Context) -> Result<Output, ToolError> {
        let todos = args.list()?;
        let line = |todo: &Todo| {
            let mark = match todo.status {
                TodoStatus::Pending => ' ',
                TodoStatus::InProgress => '→',
                TodoStatus::Completed => '✓',
            };
            format!("\n[{mark}] {}", todo.content)
        };
        let text = match todos.iter().map(line).collect::<String>() {
            lines if lines.is_empty() => "The todo list is cleared.".into(),
            lines => format!("The todo list is now:{lines}"),
        };
        Ok(Output { todos: Some(todos), ..Output::text(text) })
    }
}
