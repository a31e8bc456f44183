//! Holds a confined command to the deny rules for writes, which its text alone could get past.

use ignore::WalkBuilder;
use qcr_core::tool::Context;
use qcr_exec::{Access, Policy};

use super::secrets::NOT_SEARCHED;

pub fn add_to(policy: &mut Policy, cx: &Context) {
    let gate = cx.gate();
    if !gate.denies_some_path() {
        return;
    }
    let mut walk = WalkBuilder::new(&cx.places.project);
    // A rule such as `*.lock` is not meant for the files of git or of a compiler.
    walk.standard_filters(false).filter_entry(|entry| {
        let parent = entry.path().parent().filter(|_| entry.depth() > 1);
        !parent.is_some_and(|parent| NOT_SEARCHED.iter().any(|name| parent.ends_with(name)))
    });
    // A directory comes first, so what it holds is no longer writable and needs no mount.
    for entry in walk.build().flatten().filter(|entry| !entry.path_is_symlink()) {
        if policy.access(entry.path()) == Access::Write && gate.denies_change(entry.path()) {
            policy.set(entry.into_path(), Access::Read);
        }
    }
}
