//! The shared list of tasks, and who is woken when one becomes ready.

use std::collections::{BTreeMap, HashMap, HashSet};

use qcr_core::event::now;
use qcr_core::text::one_line;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Actor, Board, LEAD, MailKind, TeamError, Urgency, check_length, list, means};

const MAX_TASKS: usize = 500;
const MAX_TITLE_CHARS: usize = 500;
const MAX_DESCRIPTION_CHARS: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub id: String,
    pub title: String,
    pub description: String,
    pub status: TaskStatus,
    /// Who has it; or, while it is pending, whom it is kept for.
    pub assigned_to: Option<String>,
    pub depends_on: Vec<String>,
    pub created_at: i64,
    pub claimed_at: Option<i64>,
    pub completed_at: Option<i64>,
    /// Those who tried to claim it while it was blocked.
    pub(super) waiting: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    #[default]
    Pending,
    InProgress,
    Completed,
}

/// A task's id as a model writes it: `"3"` or `3`.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "a task's id must be a string")]
pub enum TaskId {
    Text(String),
    Number(u64),
}

impl TaskId {
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Number(number) => number.to_string(),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTask {
    pub title: String,
    pub description: Option<String>,
    /// Default: the next number
    #[schemars(with = "Option<String>")]
    pub id: Option<TaskId>,
    /// Ids, from this call too
    #[schemars(with = "Option<Vec<String>>")]
    pub depends_on: Option<Vec<TaskId>>,
    /// The only member who may claim it
    pub assigned_to: Option<String>,
}

impl Board {
    pub fn task(&self, given: &str) -> Result<&Task, TeamError> {
        Ok(&self.tasks[self.place_of(given)?])
    }

    pub fn completed(&self) -> HashSet<&String> {
        let completed = self.tasks.iter().filter(|task| task.status == TaskStatus::Completed);
        completed.map(|task| &task.id).collect()
    }

    /// Creates all of them or none, and returns their ids.
    pub fn create(&mut self, by: &Actor, new: Vec<NewTask>) -> Result<Vec<String>, TeamError> {
        if new.is_empty() {
            return Err(TeamError::Empty("tasks"));
        } else if self.tasks.len() + new.len() > MAX_TASKS {
            return Err(TeamError::TooMany("tasks", MAX_TASKS));
        }
        let (ids, known) = self.name_tasks(&new)?;
        let build = |(new, id): (_, &String)| self.build(new, id, &known);
        let tasks: Vec<_> = new.into_iter().zip(&ids).map(build).collect::<Result<_, _>>()?;
        if let Some(cycle) = cycle(&tasks) {
            return Err(TeamError::Cycle(cycle.join(" → ")));
        }
        self.tasks.extend(tasks);
        // Numbers in ids count as numbers: t9 comes before t10.
        self.tasks.sort_by_cached_key(|task| {
            let stem = task.id.trim_end_matches(|c: char| c.is_ascii_digit());
            (stem.to_lowercase(), task.id.len(), task.id.clone())
        });
        self.offer(&by.name, MailKind::Message, None, |task| ids.contains(&task.id));
        Ok(ids)
    }

    /// The ids of `new`, and every id by its lower case.
    fn name_tasks(
        &self,
        new: &[NewTask],
    ) -> Result<(Vec<String>, HashMap<String, String>), TeamError> {
        let mut known: HashMap<_, _> =
            self.tasks.iter().map(|task| (task.id.to_lowercase(), task.id.clone())).collect();
        let chosen =
            new.iter().map(|task| task.id.as_ref().map(|id| super::name(&id.text())).transpose());
        let chosen: Vec<_> = chosen.collect::<Result<_, _>>()?;
        for id in chosen.iter().flatten() {
            if known.insert(id.to_lowercase(), id.clone()).is_some() {
                return Err(TeamError::TaskExists(id.clone()));
            }
        }
        let mut numbers = (1_usize..).map(|number| number.to_string());
        let mut unused = || {
            let id = numbers.find(|id| !known.contains_key(id)).unwrap_or_default();
            known.entry(id.clone()).or_insert(id).clone()
        };
        let ids = chosen.into_iter().map(|id| id.unwrap_or_else(&mut unused)).collect();
        Ok((ids, known))
    }

    fn build(
        &self,
        new: NewTask,
        id: &str,
        known: &HashMap<String, String>,
    ) -> Result<Task, TeamError> {
        let description = new.description.unwrap_or_default();
        super::check_text("title", &new.title)?;
        check_length("title", &new.title, MAX_TITLE_CHARS)?;
        check_length("description", &description, MAX_DESCRIPTION_CHARS)?;
        let (mut depends_on, mut seen) = (Vec::new(), HashSet::new());
        for given in new.depends_on.iter().flatten().map(TaskId::text) {
            let found = known.get(&given.trim().trim_start_matches('#').to_lowercase());
            let found = found.ok_or_else(|| TeamError::UnknownDependency {
                task: id.into(),
                unknown: one_line(&given, 60),
            })?;
            depends_on.extend(seen.insert(found).then(|| found.clone()));
        }
        let owner = new.assigned_to.filter(|name| !name.trim().is_empty());
        let assigned_to = owner.map(|name| self.active(&name).map(|it| it.name.clone()));
        Ok(Task {
            id: id.into(),
            title: one_line(&new.title, MAX_TITLE_CHARS),
            description,
            assigned_to: assigned_to.transpose()?,
            depends_on,
            created_at: now(),
            ..Task::default()
        })
    }

    /// Whoever finds the task blocked is woken once it is ready.
    pub fn claim(&mut self, by: &Actor, given: &str) -> Result<&Task, TeamError> {
        let place = self.place_of(given)?;
        let blockers = list(self.tasks[place].blockers(&self.completed()));
        let task = &mut self.tasks[place];
        match (task.status, &task.assigned_to) {
            (TaskStatus::Completed, _) => return Err(TeamError::TaskCompleted(task.id.clone())),
            (_, Some(owner)) if *owner != by.name => {
                let (task, by) = (task.id.clone(), owner.clone());
                return Err(TeamError::TaskAlreadyClaimed { task, by });
            }
            _ if !blockers.is_empty() => {
                if !task.waiting.contains(&by.name) {
                    task.waiting.push(by.name.clone());
                }
                return Err(TeamError::TaskBlocked { task: task.id.clone(), by: blockers });
            }
            _ => {}
        }
        (task.status, task.assigned_to) = (TaskStatus::InProgress, Some(by.name.clone()));
        task.claimed_at.get_or_insert_with(now);
        task.waiting.clear();
        Ok(task)
    }

    /// The task, if `by` has claimed it.
    pub fn held(&self, by: &Actor, given: &str) -> Result<&Task, TeamError> {
        let task = self.task(given)?;
        match (task.status, &task.assigned_to) {
            (TaskStatus::Completed, _) => Err(TeamError::TaskCompleted(task.id.clone())),
            (TaskStatus::Pending, _) | (_, None) => Err(TeamError::NotInProgress(task.id.clone())),
            (_, Some(owner)) if *owner == by.name => Ok(task),
            (_, Some(owner)) => {
                Err(TeamError::NotYours { task: task.id.clone(), by: owner.clone() })
            }
        }
    }

    /// The lead hears of each task, but is woken only by the last.
    pub fn complete(&mut self, by: &Actor, given: &str) -> Result<&Task, TeamError> {
        let Task { id, title, .. } = self.held(by, given)?.clone();
        let place = self.place_of(&id)?;
        let task = &mut self.tasks[place];
        (task.status, task.completed_at) = (TaskStatus::Completed, Some(now()));
        self.talk.clear();
        if by.name != LEAD {
            let (urgency, rest) = match self.tasks.len() - self.completed().len() {
                0 => (Urgency::Wake, "All tasks are completed.".into()),
                left => (Urgency::Hold, format!("Tasks left: {left}.")),
            };
            let text = format!("Completed task {id}: {title}\n{rest}");
            self.mail(MailKind::TaskCompleted, urgency, &by.name, LEAD, text);
        }
        self.offer(&by.name, MailKind::TaskCompleted, None, |task| task.depends_on.contains(&id));
        Ok(&self.tasks[place])
    }

    /// Makes a task anybody's again. The lead may do that to any task. Returns its id.
    pub fn release(&mut self, by: &Actor, given: &str) -> Result<String, TeamError> {
        let Task { id, status, assigned_to, .. } = self.task(given)?.clone();
        let owner = match assigned_to {
            _ if status == TaskStatus::Completed => return Err(TeamError::TaskCompleted(id)),
            None => return Err(TeamError::NotInProgress(id)),
            Some(owner) if owner == by.name || by.name == LEAD => owner,
            Some(owner) => return Err(TeamError::NotYours { task: id, by: owner }),
        };
        self.tasks.iter_mut().filter(|task| task.id == id).for_each(Task::free);
        if owner != by.name {
            let text = format!("Task {id} is no longer yours; stop work on it.");
            self.mail(MailKind::Message, Urgency::Hold, LEAD, &owner, text);
        }
        // Members could hand a task back and forth for ever, so these offers count as talk.
        self.offer(&by.name, MailKind::Message, Some(by), |task| task.id == id);
        Ok(id)
    }

    pub(super) fn free_tasks_of(&mut self, name: &str) -> Vec<String> {
        let mut freed = Vec::new();
        for task in self.tasks.iter_mut().filter(|task| task.is_with(name)) {
            task.free();
            freed.push(task.id.clone());
        }
        self.offer(name, MailKind::Message, None, |task| freed.contains(&task.id));
        freed
    }

    /// The tasks that this member could claim now.
    pub fn ready_for(&self, name: &str) -> Vec<&String> {
        let completed = self.completed();
        let is_open = |task: &&Task| task.assigned_to.is_none() || task.is_with(name);
        let ready = self.tasks.iter().filter(|task| task.is_ready(&completed));
        ready.filter(is_open).map(|task| &task.id).collect()
    }

    /// Wakes someone for each ready task that `is_new` picks: its owner, else those who wait for
    /// it, else one teammate with no task. Busy ones learn of it when they complete theirs.
    fn offer(
        &mut self,
        from: &str,
        kind: MailKind,
        counted: Option<&Actor>,
        is_new: impl Fn(&Task) -> bool,
    ) {
        let is_busy = |name: &str| {
            self.tasks
                .iter()
                .any(|task| task.status == TaskStatus::InProgress && task.is_with(name))
        };
        let mut free: Vec<_> = self.active_teammates().collect();
        free.retain(|member| member.name != from && !is_busy(&member.name));
        free.sort_by_key(|member| member.offers);
        let mut free = free.into_iter().map(|member| &member.name).cycle();

        let (completed, mut offers) = (self.completed(), BTreeMap::<String, String>::new());
        for task in self.tasks.iter().filter(|task| is_new(task) && task.is_ready(&completed)) {
            let readers = match &task.assigned_to {
                Some(owner) => vec![owner],
                None => {
                    let mut readers: Vec<_> = task.waiting.iter().collect();
                    readers.retain(|name| self.active(name).is_ok());
                    if readers.iter().all(|name| is_busy(name)) {
                        readers.extend(free.next());
                    }
                    readers
                }
            };
            for reader in readers.into_iter().filter(|name| *name != from) {
                *offers.entry(reader.clone()).or_default() +=
                    &format!("Task {} is ready to claim: {}\n", task.id, task.title);
            }
        }
        for (to, text) in offers {
            if counted.is_none_or(|by| self.count_talk(by, std::slice::from_ref(&to)).is_ok()) {
                self.edit(&to, |member| member.offers = member.offers.saturating_add(1));
                self.mail(kind, Urgency::Wake, from, &to, text.trim_end().into());
            }
        }
    }

    fn place_of(&self, given: &str) -> Result<usize, TeamError> {
        let place = self.tasks.iter().position(|task| means(given, &task.id));
        place.ok_or_else(|| TeamError::NoSuchTask(one_line(given, 60)))
    }
}

impl Task {
    /// Its dependencies that are not among the `completed`.
    pub fn blockers(&self, completed: &HashSet<&String>) -> Vec<&String> {
        self.depends_on.iter().filter(|id| !completed.contains(id)).collect()
    }

    fn is_ready(&self, completed: &HashSet<&String>) -> bool {
        self.status == TaskStatus::Pending && self.blockers(completed).is_empty()
    }

    fn is_with(&self, name: &str) -> bool {
        self.status != TaskStatus::Completed && self.assigned_to.as_deref() == Some(name)
    }

    fn free(&mut self) {
        (self.status, self.assigned_to, self.claimed_at) = (TaskStatus::Pending, None, None);
    }
}

/// A ring of ids, its first repeated at the end. Older tasks depend on no new one, so are in none.
fn cycle(new: &[Task]) -> Option<Vec<&str>> {
    fn visit<'a>(
        id: &'a str,
        unvisited: &mut HashMap<&str, &'a Task>,
        path: &mut Vec<&'a str>,
    ) -> Option<Vec<&'a str>> {
        let Some(task) = unvisited.remove(id) else {
            let start = path.iter().position(|earlier| *earlier == id)?;
            return Some([&path[start..], &[id]].concat());
        };
        path.push(id);
        let found = task.depends_on.iter().find_map(|next| visit(next, unvisited, path));
        path.pop();
        found
    }
    let mut unvisited = new.iter().map(|task| (task.id.as_str(), task)).collect();
    new.iter().find_map(|task| visit(&task.id, &mut unvisited, &mut Vec::new()))
}
