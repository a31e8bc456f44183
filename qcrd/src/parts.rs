//! All that is built on sessions.

use std::sync::Arc;

use crate::a2a::RemoteAgents;
use crate::budgets::Budgets;
use crate::inbox::Inbox;
use crate::schedules::Schedules;
use crate::serve::Serve;
use crate::sessions::Part;
use crate::site::Site;
use crate::teams::Teams;
use crate::worktrees::Worktrees;

#[derive(Clone)]
pub struct Parts {
    pub budgets: Arc<Budgets>,
    pub schedules: Arc<Schedules>,
    pub inbox: Arc<Inbox>,
    pub worktrees: Arc<Worktrees>,
    pub teams: Arc<Teams>,
    pub serve: Arc<Serve>,
    remote_agents: Arc<RemoteAgents>,
}

impl Parts {
    pub fn new(site: &Site) -> Self {
        let budgets = Arc::new(Budgets::new(site.clone()));
        let inbox = Arc::new(Inbox::new(site.clone()));
        let worktrees = Arc::new(Worktrees::new(site.clone()));
        let teams = Arc::new(Teams::new(site.clone(), worktrees.clone()));
        let schedules = Arc::new(Schedules::new(site.clone(), inbox.clone(), teams.clone()));
        let serve = Arc::new(Serve::new(site.clone()));
        let remote_agents = Arc::new(RemoteAgents::new(site.clone(), inbox.clone()));
        Self { budgets, schedules, inbox, worktrees, teams, serve, remote_agents }
    }

    pub fn all(&self) -> Vec<Arc<dyn Part>> {
        let Self { budgets, schedules, inbox, worktrees, teams, serve, remote_agents } =
            self.clone();
        // A team may refuse its lead's deletion, so it is asked before anything is removed.
        vec![teams, budgets, schedules, inbox, worktrees, serve, remote_agents]
    }

    /// Starts their own work, once the sessions are recovered.
    pub fn start(&self) {
        tokio::spawn(self.budgets.clone().run());
        tokio::spawn(self.schedules.clone().run());
        tokio::spawn(self.inbox.clone().run());
        tokio::spawn(self.worktrees.clone().run());
        tokio::spawn(self.teams.clone().run());
        tokio::spawn(self.serve.clone().run());
    }
}
