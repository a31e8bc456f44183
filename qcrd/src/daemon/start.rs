//! Taking over from the last daemon, and making the store, the parts and the sessions.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use qcr_core::settings;
use qcr_core::toolbox::Toolbox;
use qcr_proto::Home;
use qcr_store::Store;
use tokio::runtime::Handle;

use super::{Daemon, MoreTools};
use crate::activity::Count;
use crate::error::DaemonError;
use crate::parts::Parts;
use crate::process::lock::{Lock, Note};
use crate::process::runtime_dir::runtime_dir;
use crate::process::socket::remove;
use crate::sessions::{Environments, Link, Recovery, Sessions, Workshop};
use crate::site::Site;

/// A daemon that starts later than this after the last made way is no longer its successor.
const HAND_OVER_LIMIT: Duration = Duration::from_secs(5 * 60);

impl Daemon {
    pub(super) fn start(
        home: &Home,
        state: Home,
        lock: Lock,
        ephemeral: bool,
        more_tools: MoreTools,
        turns: Handle,
    ) -> Result<(Self, Note), DaemonError> {
        let lock_file = state.lock_file();
        let (before, last_beat) = lock.predecessor().map_err(DaemonError::at(&lock_file))?;
        if let Some(mark) = &before.mark {
            let ended = qcr_exec::end_orphans(mark);
            tracing::warn!(
                "the last daemon did not exit cleanly; ended {ended} processes that it left"
            );
        }
        let store = Arc::new(Store::open(&state.database())?);
        // Shells disagree on XDG_RUNTIME_DIR, so stay where the waiting environments are.
        let runtime_dir = before.runtime_dir.filter(|dir| dir.is_dir()).unwrap_or_else(runtime_dir);
        let mark = Some(qcr_exec::daemon_mark().into());
        let note = Note {
            pid: std::process::id(),
            mark,
            runtime_dir: Some(runtime_dir.clone()),
            made_way: false,
        };
        lock.write(&note).map_err(DaemonError::at(&lock_file))?;
        remove(&state.stopped_marker()).map_err(DaemonError::at(&state.stopped_marker()))?;

        // Whoever starts a turn is told what is wrong with the file. Lists and answers still work.
        let user = settings::load_user(&home.path().join("settings.json"));
        let settings =
            user.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default().daemon;
        qcr_exec::hide_from_sandboxes(&[state.path(), &runtime_dir]);
        let environments =
            Environments::new(store.clone(), (!ephemeral).then_some(runtime_dir), state.digest());
        if before.made_way
            && let Err(error) = environments.take_over()
        {
            tracing::warn!("resting sessions have lost their environments: {error}");
        }
        let (link, duties) = (Link::default(), Count::default());
        let parts = Parts::new(&Site {
            home: home.clone(),
            state: state.clone(),
            store: store.clone(),
            link: link.clone(),
            duties: duties.clone(),
        });
        let workshop = |add_tools: &dyn Fn(Toolbox) -> Toolbox, listeners| {
            Workshop::new(
                home.path(),
                state.path(),
                |tools| more_tools(add_tools(tools)),
                listeners,
            )
        };
        let recovery = Recovery {
            last_beat: epoch_ms(last_beat),
            within: Duration::from_secs(settings.auto_resume_seconds),
            planned: before.made_way && last_beat.elapsed().is_ok_and(|age| age < HAND_OVER_LIMIT),
        };
        let sessions = Sessions::new(
            store.clone(),
            environments,
            (link, parts.all()),
            workshop,
            recovery,
            turns,
        );
        sessions.resume_running()?;
        Ok((
            Self {
                state,
                lock,
                settings,
                store,
                sessions,
                parts,
                connections: Count::default(),
                duties,
            },
            note,
        ))
    }
}

fn epoch_ms(time: SystemTime) -> i64 {
    jiff::Timestamp::try_from(time).map_or(0, jiff::Timestamp::as_millisecond)
}
