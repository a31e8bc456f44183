//! The table of sessions' worktrees.

use std::path::{Path, PathBuf};

use qcr_core::id::SessionId;
use rusqlite::{OptionalExtension, Params, params};
use serde::{Deserialize, Serialize};

use crate::{Store, StoreError, to_json};

#[derive(Clone, Debug)]
pub struct Worktree {
    pub session: SessionId,
    pub path: PathBuf,
    /// The git directory that all checkouts of the repository share.
    pub repository: PathBuf,
    /// The checkout that it was made from.
    pub home: PathBuf,
    /// `None` if HEAD was detached there.
    pub home_branch: Option<String>,
    pub branch: String,
    /// The commit that it started at.
    pub base: String,
    pub step: Option<Step>,
}

/// Stored while it is under way, so that a crash can be cleaned up after.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub began_at: i64,
    pub action: Action,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Make,
    /// It is checked out again, after someone deleted its directory.
    Restore,
    Remove,
    /// The checkout goes from one commit to another.
    Advance {
        checkout: PathBuf,
        from: String,
        to: String,
    },
}

impl Store {
    pub fn add_worktree(&self, new: &Worktree) -> Result<(), StoreError> {
        let sql = "INSERT INTO worktrees VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        self.write(|db| {
            let values = params![
                new.session.as_str(),
                new.path.to_string_lossy(),
                new.repository.to_string_lossy(),
                new.home.to_string_lossy(),
                new.home_branch,
                new.branch,
                new.base,
                new.step.as_ref().map(to_json).transpose()?,
            ];
            db.execute(sql, values).map(drop)
        })
    }

    pub fn worktree(&self, session: &SessionId) -> Result<Option<Worktree>, StoreError> {
        Ok(self.worktrees_where("session = ?", [session.as_str()])?.pop())
    }

    pub fn worktree_at(&self, path: &Path) -> Result<Option<Worktree>, StoreError> {
        Ok(self.worktrees_where("path = ?", [path.to_string_lossy()])?.pop())
    }

    /// The newest first.
    pub fn worktrees(&self) -> Result<Vec<Worktree>, StoreError> {
        self.worktrees_where("1 ORDER BY rowid DESC", [])
    }

    pub fn worktrees_in_mid_step(&self) -> Result<Vec<Worktree>, StoreError> {
        self.worktrees_where("step IS NOT NULL", [])
    }

    pub fn set_worktree_step(
        &self,
        session: &SessionId,
        step: Option<&Step>,
    ) -> Result<(), StoreError> {
        let sql = "UPDATE worktrees SET step = ? WHERE session = ?";
        self.write(|db| db.execute(sql, params![step.map(to_json).transpose()?, session.as_str()]))
            .map(drop)
    }

    /// Gives it to another session that a person started in it, such as a fork. Tells whether there was one.
    pub fn pass_worktree_on(&self, worktree: &Worktree) -> Result<bool, StoreError> {
        let find = "SELECT id FROM sessions WHERE id NOT IN (SELECT session FROM worktrees)
            AND iif(json_valid(summary), summary ->> 'project' = ? AND summary ->> 'origin' = 'person', 0)";
        self.write(|db| {
            let heir = db.query_row(find, [worktree.path.to_string_lossy()], |row| row.get(0));
            let Some(heir) = heir.optional()? else { return Ok(false) };
            let ids: [String; 2] = [heir, worktree.session.to_string()];
            db.execute("UPDATE worktrees SET session = ? WHERE session = ?", ids).map(|_| true)
        })
    }

    /// Worktrees that were made from it take its home for theirs.
    pub fn forget_worktree(&self, gone: &Worktree) -> Result<(), StoreError> {
        self.write(|db| {
            db.execute(
                "UPDATE worktrees SET home = ?, home_branch = ? WHERE home = ?",
                params![gone.home.to_string_lossy(), gone.home_branch, gone.path.to_string_lossy()],
            )?;
            db.execute("DELETE FROM worktrees WHERE session = ?", [gone.session.as_str()]).map(drop)
        })
    }

    fn worktrees_where(
        &self,
        condition: &str,
        params: impl Params,
    ) -> Result<Vec<Worktree>, StoreError> {
        self.read(|db| {
            let sql = format!("SELECT * FROM worktrees WHERE {condition}");
            let mut statement = db.prepare_cached(&sql)?;
            let rows = statement.query_map(params, |row| {
                let text = |column: &str| row.get::<_, String>(column);
                let step = row.get::<_, Option<String>>("step")?;
                let step = step.as_deref().map(serde_json::from_str).transpose();
                Ok(Worktree {
                    session: text("session")?.into(),
                    path: text("path")?.into(),
                    repository: text("repository")?.into(),
                    home: text("home")?.into(),
                    home_branch: row.get("home_branch")?,
                    branch: text("branch")?,
                    base: text("base")?,
                    step: step.map_err(|error| {
                        let kind = rusqlite::types::Type::Text;
                        rusqlite::Error::FromSqlConversionFailure(7, kind, error.into())
                    })?,
                })
            })?;
            rows.collect()
        })
    }
}
