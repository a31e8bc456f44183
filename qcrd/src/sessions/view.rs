//! Looking sessions up, and what clients see of one.

use std::sync::Arc;

use qcr_core::feed::Live;
use qcr_core::id::SessionId;
use qcr_core::state::{Status, Summary};
use qcr_store::{Filter, Found, Row, StoreError};

use super::Sessions;
use super::error::SessionError;

/// A session as clients see it.
#[derive(Clone, Default)]
pub struct View {
    pub id: SessionId,
    pub summary: Arc<Summary>,
    pub clients: u32,
    pub fault: Option<String>,
    pub damaged: bool,
}

impl View {
    pub fn of(id: &SessionId, live: &Live) -> Self {
        let Live { summary, clients, fault, damaged, .. } = live;
        Self {
            id: id.clone(),
            summary: summary.clone(),
            clients: *clients,
            fault: fault.clone(),
            damaged: *damaged,
        }
    }
}

impl Sessions {
    pub fn row(&self, id: &SessionId) -> Result<Row, SessionError> {
        self.store().session(id)?.ok_or_else(|| SessionError::NotFound(id.to_string()))
    }

    /// By id, the start of an id, or title.
    pub fn find(&self, query: &str) -> Result<Row, SessionError> {
        let found =
            if query.trim().is_empty() { Found::None } else { self.store().find(query.trim())? };
        match found {
            Found::One(row) => Ok(*row),
            Found::None => Err(SessionError::NotFound(query.into())),
            Found::Several(rows) => {
                let ids: Vec<_> = rows.iter().map(|row| format!("{:.8}", row.id)).collect();
                Err(SessionError::Ambiguous { query: query.into(), candidates: ids.join(", ") })
            }
        }
    }

    /// The stored row, brought up to date if the session is in memory.
    pub fn view(&self, row: Row) -> View {
        let live = self.slots().get(&row.id).map(|slot| View::of(&row.id, &slot.feed.live()));
        let Row { id, summary, fault, .. } = row;
        live.unwrap_or_else(|| View {
            id,
            summary: Arc::new(summary),
            clients: 0,
            damaged: fault.is_some(),
            fault,
        })
    }

    /// Every session in this status.
    pub fn all(&self, status: Status) -> Result<Vec<Row>, StoreError> {
        Ok(self.store().list(&Filter { status: Some(status), ..Filter::default() }, u32::MAX)?.rows)
    }
}
