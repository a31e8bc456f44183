//! Tells the model when a failure may be the sandbox's doing.

pub const WAY_OUT: &str =
    "If it has to run outside, call Shell with `unsandboxed: true`, which asks the user.";

const OWN_TEMP: &str = "The sandbox has a /tmp of its own, which holds only what this session's \
    commands put there, and nothing that a file tool or the user wrote.";

/// These count even after a success, which a pipe into `tail` makes of any failure.
const SURE_SIGNS: &[&str] = &[
    "could not resolve",
    "eai_again",
    "enetunreach",
    "erofs",
    "failure in name resolution",
    "network is unreachable",
    "permissionerror",
    "read-only file system",
];
const SIGNS: &[&str] = &[
    "bwrap: ",
    "can only add regular files",
    "connection refused",
    "couldn't connect",
    "couldn't resolve",
    "cross-device link",
    "dns error",
    "eacces",
    "econnrefused",
    "enotfound",
    "eperm",
    "failed to connect",
    "no such process",
    "operation not permitted",
    "permission denied",
    "resource busy",
];

/// What to add to the `output` of a confined command, if it looks blocked.
pub fn explain_block(output: &str, failed: bool) -> Option<String> {
    let output = output.to_ascii_lowercase();
    let mut signs = SURE_SIGNS.iter().chain(SIGNS.iter().filter(|_| failed));
    let block = signs.any(|sign| output.contains(sign)).then(|| {
        format!(
            "The sandbox may have blocked this. A command can write only in the project and \
             $TMPDIR, and not to git's hooks and config, .qcr or what a rule denies. It cannot read \
             secret files, or reach the network, Unix sockets or other commands' processes. \
             {WAY_OUT}"
        )
    });
    // A deeper path may well lie in a project there.
    let is_in_temp = |word: &str| word.strip_prefix("/tmp/").is_some_and(|it| !it.contains('/'));
    let misses_temp =
        |line: &str| line.contains("no such file") && line.split([' ', '\'', '"']).any(is_in_temp);
    block.or_else(|| output.lines().any(misses_temp).then(|| OWN_TEMP.into()))
}
