//! Every plugin that is in place, used or not, with what it holds.

use std::sync::Arc;

use qcr_core::paths::Places;
use qcr_core::settings::Settings;

use crate::catalogue::Catalogue;
use crate::plugins::{self, Plugin, Scope};
use crate::problem::{Problem, noting};

pub struct Surveyed {
    pub plugin: Arc<Plugin>,
    /// Where it was installed from.
    pub source: Option<String>,
    /// Sessions here use it.
    pub active: bool,
    pub contents: Catalogue,
}

/// The problems are those that no one plugin's `contents` has.
pub fn survey(places: &Places, settings: &Settings) -> (Vec<Surveyed>, Vec<Problem>) {
    let active = &plugins::discover(places, settings).plugins;
    let (mut all, mut problems) = (Vec::new(), Vec::new());
    for scope in Scope::all(places) {
        let found = plugins::discover_in(places, scope);
        problems.extend(found.problems);
        for plugin in found.plugins {
            all.push(Surveyed {
                source: noting(&mut problems, plugin.source()).flatten(),
                active: active.iter().any(|own| own.scope == scope && own.name == plugin.name),
                contents: Catalogue::of_plugin(places, settings, &plugin),
                plugin,
            });
        }
    }
    (all, problems)
}
