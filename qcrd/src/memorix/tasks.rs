//! Mirroring a todo list as memorix's tasks.
//!
//! The server's list is read each time and matched by title, so a missed update is made good by
//! the next one, and nothing has to be remembered here.

use qcr_core::tool::{Todo, TodoStatus};

use super::api::{Api, MemorixError};

pub async fn mirror(api: &Api, session: &str, todos: &[Todo]) -> Result<(), MemorixError> {
    let mut tasks = api.tasks(session).await?;
    for todo in todos {
        let known =
            tasks.iter().position(|task| task.title == todo.content).map(|at| tasks.remove(at));
        let (id, status) = match known {
            Some(task) => (Some(task.id), task.status),
            None => (api.add_task(session, &todo.content).await?, Some(TodoStatus::Pending)),
        };
        if let Some(id) = id.filter(|_| status != Some(todo.status)) {
            api.set_status(&id, Some(todo.status)).await?;
        }
    }
    for dropped in tasks {
        if matches!(dropped.status, Some(TodoStatus::Pending | TodoStatus::InProgress)) {
            api.set_status(&dropped.id, None).await?;
        }
    }
    Ok(())
}
