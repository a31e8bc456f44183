//! Keeps a call on a whole tree from doing more than the gate was shown.

use std::path::{Path, PathBuf};

use qcr_core::gate::{Effect, Gate, Verdict};
use qcr_core::tool::Context;

/// One kind of effect, as it was declared for the top of a tree.
pub struct Limit<'a> {
    gate: Gate<'a>,
    effect: fn(PathBuf) -> Effect,
    declared: Verdict,
}

impl<'a> Limit<'a> {
    pub fn new(effect: fn(PathBuf) -> Effect, top: &Path, cx: &'a Context) -> Self {
        // A rule that names only the tool would give every path the same verdict.
        let (gate, declared) = (Gate { tool: "", ..cx.gate() }, [effect(top.into())]);
        // A yes for the whole session covers no less than a yes for one call.
        let granted = if cx.granted.contains(&declared[0]) { &[] } else { gate.granted };
        Self { gate, effect, declared: Gate { granted, ..gate }.judge(&declared) }
    }

    /// What lies inside is judged as changed, since the gate looks through each directory that is removed.
    pub fn of_removal(top: &Path, cx: &'a Context) -> Self {
        Self { effect: Effect::Write, ..Self::new(Effect::Remove, top, cx) }
    }

    /// Whether passing the top of the tree also passed this path in it.
    pub fn covers(&self, path: &Path) -> bool {
        self.gate.judge(&[(self.effect)(path.into())]) <= self.declared
    }
}
