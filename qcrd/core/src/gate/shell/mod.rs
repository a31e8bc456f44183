//! What can be known of a bash command line without running it.
//!
//! It is read in two ways. [`Script::steps`] accepts only lines whose every word is certain, and is
//! what lets a command run unasked. [`Script::mentions`] takes anything and guesses widely, and is
//! what deny and ask rules see.

mod git;
mod inspect;
mod mentions;
mod operands;
mod options;
mod search;
mod steps;
mod word;

use tree_sitter::{Node, Parser, Tree};

pub use self::inspect::{Inspector, Part};
pub use self::mentions::{Mentions, Use, runs_other_commands};
pub use self::word::Word;

/// A longer line counts as unparsed.
const MAX_BYTES: usize = 64 << 10;
/// So does one that nests deeper, since each level is read again as part of the one around it.
const MAX_DEPTH: u32 = 100;

pub struct Script<'a> {
    text: &'a str,
    /// `None` if the text has a syntax error.
    tree: Option<Tree>,
}

impl<'a> Script<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut parser = Parser::new();
        let ready = parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
        let tree = (ready && text.len() <= MAX_BYTES).then(|| parser.parse(text, None)).flatten();
        Self {
            text,
            tree: tree.filter(|tree| {
                !tree.root_node().has_error() && is_shallow(tree.root_node(), MAX_DEPTH)
            }),
        }
    }

    fn text_of(&self, node: Node<'_>) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }
}

fn is_shallow(node: Node<'_>, levels: u32) -> bool {
    node.descendant_count() <= levels as usize
        || levels > 1 && node.children(&mut node.walk()).all(|child| is_shallow(child, levels - 1))
}

/// Visits `root` and what lies below it in the order of the text, entering a node only if `visit`
/// returns true.
fn walk<'t>(root: Node<'t>, mut visit: impl FnMut(Node<'t>) -> bool) {
    let mut cursor = root.walk();
    loop {
        if visit(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}
