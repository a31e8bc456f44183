//! A file's outline, and the project's symbols that match a query, as text.

use lsp_types::{DocumentSymbol, DocumentSymbolResponse, SymbolInformation, SymbolKind};

use super::sources::{Sources, list, shorten};

const MAX_OUTLINED: usize = 400;
const MAX_MATCHES: usize = 100;

/// One symbol a line, with the lines that it spans, indented under the one that holds it.
pub fn outline(symbols: DocumentSymbolResponse) -> String {
    let mut rows = Vec::new();
    match symbols {
        DocumentSymbolResponse::Nested(symbols) => flatten(symbols, 0, &mut rows),
        DocumentSymbolResponse::Flat(symbols) => {
            rows.extend(symbols.iter().map(|symbol| (symbol.location.range, label(symbol))));
        }
    }
    list(&rows, MAX_OUTLINED, |(range, label)| {
        match [range.start.line, range.end.line].map(|line| u64::from(line) + 1) {
            [first, last] if last > first => format!("{label}: lines {first}-{last}"),
            [only, _] => format!("{label}: line {only}"),
        }
    })
}

/// Servers match loosely, so names that hold the query come first, the shortest before the others.
pub fn matches(mut symbols: Vec<SymbolInformation>, query: &str, sources: &mut Sources) -> String {
    let query = query.to_lowercase();
    symbols.retain(|symbol| !sources.is_withheld(&symbol.location));
    symbols.sort_by_cached_key(|symbol| {
        (!symbol.name.to_lowercase().contains(&query), symbol.name.len())
    });
    list(&symbols, MAX_MATCHES, |symbol| {
        format!("{} at {}", label(symbol), sources.quote(&symbol.location, 0))
    })
}

fn flatten(
    mut symbols: Vec<DocumentSymbol>,
    depth: usize,
    rows: &mut Vec<(lsp_types::Range, String)>,
) {
    symbols.sort_by_key(|symbol| symbol.range.start);
    for DocumentSymbol { name, kind, range, children, .. } in symbols {
        rows.push((range, format!("{}{}", "  ".repeat(depth), named(kind, &name))));
        // Local variables would bury the outline.
        let has_locals = [SymbolKind::FUNCTION, SymbolKind::METHOD, SymbolKind::CONSTRUCTOR];
        let mut children = children.unwrap_or_default();
        if has_locals.contains(&kind) {
            children.retain(|child| {
                ![SymbolKind::VARIABLE, SymbolKind::CONSTANT].contains(&child.kind)
            });
        }
        flatten(children, depth + 1, rows);
    }
}

fn label(symbol: &SymbolInformation) -> String {
    let label = named(symbol.kind, &symbol.name);
    match symbol.container_name.as_deref() {
        None | Some("") => label,
        Some(container) => format!("{label} in {}", shorten(container)),
    }
}

fn named(kind: SymbolKind, name: &str) -> String {
    format!("{} {}", format!("{kind:?}").to_lowercase(), shorten(name))
}
