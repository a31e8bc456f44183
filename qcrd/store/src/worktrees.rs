//! Sessions' worktrees.
