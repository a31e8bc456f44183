//! Finds the common mistakes in a Mermaid diagram. Only Mermaid itself knows the whole grammar.

use qcr_core::text::{nearest, one_line};

const KINDS: &str = "C4Component C4Container C4Context C4Deployment C4Dynamic architecture-beta \
    block block-beta classDiagram classDiagram-v2 erDiagram flowchart flowchart-elk gantt gitGraph \
    graph journey kanban mindmap packet packet-beta pie quadrantChart radar-beta requirementDiagram \
    sankey sankey-beta sequenceDiagram stateDiagram stateDiagram-v2 timeline treemap treemap-beta \
    xychart xychart-beta zenuml";
const DIRECTIONS: &[&str] = &["BT", "LR", "RL", "TB", "TD", "<", ">", "^", "v"];
const SEQUENCE_BLOCKS: &[&str] =
    &["alt", "box", "break", "critical", "loop", "opt", "par", "par_over", "rect"];

pub struct Diagram<'a> {
    pub source: &'a str,
    pub kind: &'a str,
    pub warnings: Vec<String>,
}

/// A line's number, and its text.
type Line<'a> = (usize, &'a str);

/// Takes a diagram with or without a Markdown fence round it.
pub fn check(text: &str) -> Result<Diagram<'_>, String> {
    let source = unfenced(text).unwrap_or(text).trim_start_matches(['\r', '\n']).trim_end();
    let lines = statements(source)?;
    let Some((&(_, header), body)) = lines.split_first() else { return Err("it is empty".into()) };
    let (mut words, has_more) = match header.split_once(';') {
        Some((start, rest)) => (start.split_whitespace(), !rest.trim().is_empty()),
        None => (header.split_whitespace(), header.starts_with("pie ")),
    };
    let kind = words.next().unwrap_or_default().trim_end_matches(':');
    if !KINDS.split(' ').any(|known| known == kind) {
        let advice = match nearest(kind, KINDS.split(' ')) {
            Some(near) => format!("Did you mean {near}?"),
            None => format!("The types are {KINDS}"),
        };
        return Err(format!("it must start with its type, not {:?}. {advice}", one_line(kind, 40)));
    }
    let mut warnings = Vec::new();
    if matches!(kind, "flowchart" | "flowchart-elk" | "graph") {
        if let Some(word) = words.next().filter(|word| !DIRECTIONS.contains(word)) {
            return Err(format!("{:?} is no direction; use TD, BT, LR or RL", one_line(word, 40)));
        }
        check_blocks(&lines, &["subgraph"])?;
        warnings.extend(unbalanced(&lines));
    } else if kind == "sequenceDiagram" {
        check_blocks(&lines, SEQUENCE_BLOCKS)?;
    }
    if body.is_empty() && !has_more {
        warnings.push("the diagram has nothing in it".into());
    }
    Ok(Diagram { source, kind, warnings })
}

/// What lies within a fence that is the whole of `text`.
pub fn unfenced(text: &str) -> Option<&str> {
    let (first, rest) = text.trim().split_once('\n')?;
    let fence = first.trim_end().trim_end_matches("mermaid").trim_end();
    let inside = rest.strip_suffix(fence).filter(|_| fence.starts_with("```"))?;
    (!inside.lines().any(|line| line.starts_with(fence))).then_some(inside)
}

/// The lines that are not blank, comments, directives or front matter.
fn statements(source: &str) -> Result<Vec<Line<'_>>, String> {
    let mut lines = (1..).zip(source.lines().map(str::trim)).peekable();
    if lines.next_if(|(_, line)| *line == "---").is_some() && !lines.any(|(_, line)| line == "---")
    {
        return Err("its front matter has no closing ---".into());
    }
    let mut in_directive = false;
    let is_statement = |(_, line): &Line| {
        let skipped = in_directive || line.is_empty() || line.starts_with("%%");
        in_directive = (in_directive || line.starts_with("%%{")) && !line.contains("}%%");
        !skipped
    };
    Ok(lines.filter(is_statement).collect())
}

/// Each block that one of `openers` starts needs its `end`.
fn check_blocks(lines: &[Line], openers: &[&str]) -> Result<(), String> {
    let (mut open, mut quoted) = (Vec::new(), false);
    let quotes_span_lines = openers == ["subgraph"];
    for &(number, line) in lines {
        let was_quoted = quoted;
        quoted ^= quotes_span_lines && line.matches('"').count() % 2 == 1;
        let parts = line.split(';').map(str::trim).filter(|_| !was_quoted);
        for (part, word) in parts.filter_map(|part| Some((part, part.split_whitespace().next()?))) {
            if openers.contains(&word) {
                open.push((number, word));
            } else if part.split("%%").next().map(str::trim) == Some("end") && open.pop().is_none()
            {
                return Err(format!("the `end` on line {number} closes nothing"));
            }
        }
    }
    open.pop()
        .map_or(Ok(()), |(number, word)| Err(format!("the `{word}` on line {number} has no `end`")))
}

/// Brackets and quotes in a flowchart may close on a later line, so this is only a warning.
fn unbalanced(lines: &[Line]) -> Option<String> {
    let (mut open, mut quote) = (Vec::new(), None);
    for (number, mark) in
        lines.iter().flat_map(|&(number, line)| line.chars().map(move |c| (number, c)))
    {
        match (mark, quote) {
            ('"', None) => quote = Some((number, mark)),
            ('"', Some(_)) => quote = None,
            ('(' | '[' | '{', None) => open.push((number, mark)),
            // The shape `a>text]` closes with nothing open.
            (')' | ']' | '}', None) => drop(open.pop()),
            _ => {}
        }
    }
    quote
        .or(open.pop())
        .map(|(number, mark)| format!("the {mark} on line {number} is never closed"))
}
