//! Claude Code's names for tools and rules, and qcr's.

use qcr_core::gate::WRITERS;

/// Claude Code's name, then qcr's. A name that comes twice translates by its first row.
/// The notebook tools have no row, or a rule about notebooks would be about every file.
const TOOLS: &[(&str, &str)] = &[
    ("Bash", "Shell"),
    ("Read", "ReadFile"),
    ("Write", "WriteFile"),
    ("Edit", "EditFile"),
    ("MultiEdit", "EditFile"),
    ("LS", "ListDirectory"),
    ("LSP", "Lsp"),
    ("Agent", "Task"),
    ("Skill", "GetSkill"),
    ("BashOutput", "Job"),
    ("KillShell", "Job"),
    ("TaskOutput", "Job"),
    ("TaskStop", "Job"),
    ("AskUserQuestion", "AskUserQuestion"),
    ("AskUser", "AskUserQuestion"),
    ("EditFile", "EditFile"),
    ("EditTool", "EditFile"),
    ("Ls", "ListDirectory"),
];

/// The tools that change files and have no counterpart. What forbids `Edit` or `Write` means them too.
pub fn other_writers() -> impl Iterator<Item = &'static str> {
    let has_counterpart =
        |name: &str| TOOLS.iter().any(|(theirs, ours)| [*theirs, *ours].contains(&name));
    WRITERS.iter().copied().filter(move |name| !has_counterpart(name))
}

/// A name that both share, one of qcr's own and an MCP tool's all stay as they are.
pub fn to_qcr(name: &str) -> &str {
    TOOLS.iter().find(|(theirs, _)| *theirs == name).map_or(name, |(_, ours)| ours)
}

pub fn to_claude(name: &str) -> &str {
    TOOLS.iter().find(|(_, ours)| *ours == name).map_or(name, |(theirs, _)| theirs)
}

/// `Bash(git add:*)` becomes `Shell(git add:*)`.
pub fn rule_to_qcr(rule: &str) -> String {
    let (tool, rest) = split_rule(rule);
    let tool = match tool {
        // qcr's rules know these too, as every tool that reads or writes.
        "Read" | "Write" | "Edit" => tool,
        _ => to_qcr(tool),
    };
    format!("{tool}{rest}")
}

/// The tool that a rule names, and the rest with its brackets.
pub fn split_rule(rule: &str) -> (&str, &str) {
    let rule = rule.trim();
    let (tool, rest) = rule.split_at(rule.find('(').unwrap_or(rule.len()));
    (tool.trim_end(), rest)
}
