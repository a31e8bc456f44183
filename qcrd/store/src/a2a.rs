//! A2A tasks: those that callers gave this daemon, and those that it gave to remote agents.

use std::path::Path;

use qcr_core::id::{CallId, InputId, QuestionId, SessionId};
use rusqlite::{OptionalExtension, named_params, params};

use crate::{Row, Store, StoreError, signed};

const COLUMNS: &str = "t.id, s.id, t.context, t.message, t.after, t.updated_at";
const OF_PROJECT: &str =
    "FROM a2a_tasks t JOIN sessions s ON s.key = t.session WHERE s.project = :project";
const MATCHING: &str = "AND (:session IS NULL OR s.id = :session)
    AND (:state IS NULL OR t.state = :state) AND t.updated_at >= :since";

/// Where a served task is in its session's log.
#[derive(Clone, Debug)]
pub struct TaskRow {
    pub id: InputId,
    pub session: SessionId,
    /// The caller's name for the session.
    pub context: String,
    /// The id of the caller's first message.
    pub message: String,
    /// The cursor before that message.
    pub after: u64,
    pub updated_at: i64,
}

#[derive(Default)]
pub struct TaskFilter<'a> {
    pub session: Option<SessionId>,
    pub state: Option<&'a str>,
    pub since: i64,
    /// The time and id of the last task on the page before.
    pub before: Option<(i64, &'a str)>,
}

/// A message that answered a question.
pub struct AnswerRow {
    pub digest: String,
    pub message: String,
    pub question: QuestionId,
}

/// Work that a call gave to a remote agent.
pub struct Errand {
    pub agent: String,
    pub task: Option<String>,
}

impl Store {
    /// Does nothing if the task is there already.
    pub fn add_a2a_task(&self, task: &TaskRow, state: &str) -> Result<(), StoreError> {
        let sql = "INSERT OR IGNORE INTO a2a_tasks
                   SELECT ?, key, ?, ?, ?, ?, FALSE, ? FROM sessions WHERE id = ?";
        let TaskRow { id, session, context, message, after, updated_at } = task;
        let values = params![
            id.as_str(),
            context,
            message,
            signed(*after),
            state,
            updated_at,
            session.as_str()
        ];
        self.write(|db| db.prepare_cached(sql)?.execute(values)).map(drop)
    }

    /// Notes what the log says of a task. A finished one stays as it is.
    pub fn note_a2a_task(
        &self,
        id: &InputId,
        state: &str,
        finished: bool,
        at: i64,
    ) -> Result<(), StoreError> {
        let sql = "UPDATE a2a_tasks SET state = ?, finished = ?, updated_at = ?
                   WHERE id = ? AND NOT finished";
        let values = params![state, finished, at, id.as_str()];
        self.write(|db| db.prepare_cached(sql)?.execute(values)).map(drop)
    }

    pub fn a2a_task(&self, project: &Path, id: &str) -> Result<Option<TaskRow>, StoreError> {
        let sql = format!("SELECT {COLUMNS} {OF_PROJECT} AND t.id = :id");
        let values = named_params! {":project": project.to_string_lossy(), ":id": id};
        self.read(|db| db.prepare_cached(&sql)?.query_row(values, task_row).optional())
    }

    /// The tasks not known to be finished; or only those of idle sessions, which must be.
    pub fn open_a2a_tasks(
        &self,
        project: &Path,
        only_idle: bool,
    ) -> Result<Vec<TaskRow>, StoreError> {
        let sql = format!(
            "SELECT {COLUMNS} {OF_PROJECT} AND t.finished = FALSE AND (NOT :idle OR s.status = 'idle')"
        );
        let values = named_params! {":project": project.to_string_lossy(), ":idle": only_idle};
        self.read(|db| db.prepare_cached(&sql)?.query_map(values, task_row)?.collect())
    }

    /// Up to `limit` tasks, the latest to change first, and how many there are on all pages.
    pub fn a2a_tasks(
        &self,
        project: &Path,
        filter: &TaskFilter<'_>,
        limit: u32,
    ) -> Result<(Vec<TaskRow>, u32), StoreError> {
        let count = format!("SELECT count(*) {OF_PROJECT} {MATCHING}");
        let page = format!(
            "SELECT {COLUMNS} {OF_PROJECT} {MATCHING} AND (t.updated_at, t.id) < (:at, :id)
             ORDER BY t.updated_at DESC, t.id DESC LIMIT :limit"
        );
        let matching = named_params! {
            ":project": project.to_string_lossy(),
            ":session": filter.session.as_ref().map(SessionId::as_str),
            ":state": filter.state,
            ":since": filter.since,
        };
        let (at, id) = filter.before.unwrap_or((i64::MAX, ""));
        let paging = named_params! {":at": at, ":id": id, ":limit": limit};
        self.read(|db| {
            let total = db.prepare_cached(&count)?.query_row(matching, |row| row.get(0))?;
            let mut page = db.prepare_cached(&page)?;
            let rows = page.query_map(&*[matching, paging].concat(), task_row)?;
            Ok((rows.collect::<Result<_, _>>()?, total))
        })
    }

    /// Forgets the finished tasks that ended before `oldest`, or are not among the latest `keep`.
    pub fn evict_a2a_tasks(
        &self,
        project: &Path,
        keep: u32,
        oldest: i64,
    ) -> Result<(), StoreError> {
        let finished = format!("SELECT t.id {OF_PROJECT} AND t.finished = TRUE");
        let sql = format!(
            "DELETE FROM a2a_tasks WHERE id IN ({finished} AND t.updated_at < :oldest)
             OR id IN ({finished} ORDER BY t.updated_at DESC LIMIT -1 OFFSET :keep)"
        );
        let values =
            named_params! {":project": project.to_string_lossy(), ":keep": keep, ":oldest": oldest};
        self.write(|db| db.prepare_cached(&sql)?.execute(values)).map(drop)
    }

    /// Returns the question that the message is tied to, which is an earlier one if it was sent before.
    pub fn add_a2a_answer(
        &self,
        task: &InputId,
        answer: &AnswerRow,
    ) -> Result<QuestionId, StoreError> {
        let sql = "INSERT INTO a2a_answers VALUES (?, ?, ?, ?)
                   ON CONFLICT DO UPDATE SET question = question RETURNING question";
        let values = [task.as_str(), &answer.digest, &answer.message, answer.question.as_str()];
        self.write(|db| db.prepare_cached(sql)?.query_row(values, |row| row.get::<_, String>(0)))
            .map(QuestionId::from)
    }

    pub fn a2a_answers(&self, task: &InputId) -> Result<Vec<AnswerRow>, StoreError> {
        let sql = "SELECT digest, message, question FROM a2a_answers WHERE task = ? ORDER BY rowid";
        let answer = |row: &rusqlite::Row<'_>| {
            let question = row.get::<_, String>(2)?.into();
            Ok(AnswerRow { digest: row.get(0)?, message: row.get(1)?, question })
        };
        self.read(|db| db.prepare_cached(sql)?.query_map([task.as_str()], answer)?.collect())
    }

    /// Returns the remote task, if this call had one before a restart.
    pub fn begin_errand(
        &self,
        session: &Row,
        call: &CallId,
        agent: &str,
    ) -> Result<Option<String>, StoreError> {
        let sql = "INSERT INTO a2a_errands VALUES (?, ?, ?, NULL)
                   ON CONFLICT DO UPDATE SET task = task RETURNING task";
        let values = params![session.key, call.as_str(), agent];
        self.write(|db| db.prepare_cached(sql)?.query_row(values, |row| row.get(0)))
    }

    /// Notes the remote task. False if the errand has ended meanwhile.
    pub fn name_errand(
        &self,
        session: &Row,
        call: &CallId,
        task: &str,
    ) -> Result<bool, StoreError> {
        let sql = "UPDATE a2a_errands SET task = ? WHERE session = ? AND call = ?";
        let values = params![task, session.key, call.as_str()];
        Ok(self.write(|db| db.prepare_cached(sql)?.execute(values))? > 0)
    }

    pub fn end_errand(
        &self,
        session: &SessionId,
        call: &CallId,
    ) -> Result<Option<Errand>, StoreError> {
        let sql = "DELETE FROM a2a_errands
                   WHERE session = (SELECT key FROM sessions WHERE id = ?) AND call = ?
                   RETURNING agent, task";
        let errand = |row: &rusqlite::Row<'_>| Ok(Errand { agent: row.get(0)?, task: row.get(1)? });
        let values = [session.as_str(), call.as_str()];
        self.write(|db| db.prepare_cached(sql)?.query_row(values, errand).optional())
    }
}

fn task_row(row: &rusqlite::Row<'_>) -> rusqlite::Result<TaskRow> {
    Ok(TaskRow {
        id: row.get::<_, String>(0)?.into(),
        session: row.get::<_, String>(1)?.into(),
        context: row.get(2)?,
        message: row.get(3)?,
        after: row.get::<_, i64>(4)?.unsigned_abs(),
        updated_at: row.get(5)?,
    })
}
