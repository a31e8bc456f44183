//! The strict reading: plain commands joined by `|`, `&&`, `||`, `;` and newlines, and nothing else.

use tree_sitter::Node;

use super::{Script, Word, walk};

/// These change no file.
const HARMLESS_REDIRECTS: &[&str] =
    &["2>&1", ">&2", "1>&2", ">/dev/null", "1>/dev/null", "2>/dev/null", "&>/dev/null"];
/// Bash gives these a meaning that the parser does not.
const RESERVED: &[&str] = &["!", "coproc", "time", "{", "}"];

pub struct Step {
    /// What stands before it.
    pub joint: Joint,
    pub words: Vec<Word>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Joint {
    /// The start, `;` or a newline.
    Then,
    And,
    Or,
    Pipe,
}

struct Reader<'s> {
    script: &'s Script<'s>,
    steps: Vec<Step>,
    /// The operator since the last command.
    joint: Option<Joint>,
    /// Where the last token ended.
    end: usize,
}

impl Script<'_> {
    /// `None` if the line has a substitution, a redirection, an assignment or anything else.
    pub fn steps(&self) -> Option<Vec<Step>> {
        let mut reader =
            Reader { script: self, steps: Vec::new(), joint: Some(Joint::Then), end: 0 };
        let mut is_plain = true;
        walk(self.tree.as_ref()?.root_node(), |node| {
            let is_group =
                ["program", "list", "pipeline", "redirected_statement"].contains(&node.kind());
            is_plain = is_plain && (is_group || reader.take(node).is_some());
            is_plain && is_group
        });
        let is_whole = self.text.get(reader.end..)?.chars().all(|c| " \t\n".contains(c));
        (is_plain && is_whole).then_some(reader.steps)
    }
}

// The grammar skips more kinds of space than bash does, and now and then a newline. So the text
// between any two tokens is checked too, and then both must have split the line alike.
impl Reader<'_> {
    fn take(&mut self, node: Node<'_>) -> Option<()> {
        let joint = match node.kind() {
            "command" => return self.command(node),
            "file_redirect" => return self.redirect(node),
            "comment" => {
                let gap = self.advance(node)?;
                return (gap != Gap::None || node.start_byte() == 0).then_some(());
            }
            ";" => Joint::Then,
            "&&" => Joint::And,
            "||" => Joint::Or,
            "|" => Joint::Pipe,
            _ => return None,
        };
        (self.advance(node)? != Gap::Newline && self.joint.replace(joint).is_none()).then_some(())
    }

    fn command(&mut self, command: Node<'_>) -> Option<()> {
        let mut words = Vec::new();
        for node in command.children(&mut command.walk()) {
            let (gap, word) = (self.advance(node)?, Word::read(self.script.text_of(node)));
            let fits = match node.kind() {
                "command_name" => {
                    if gap == Gap::Newline {
                        self.joint.get_or_insert(Joint::Then);
                    }
                    word.is_literal()
                        && !word.text.contains('=')
                        && !RESERVED.contains(&&*word.text)
                }
                "word" | "number" | "string" | "raw_string" | "concatenation" => gap == Gap::Space,
                _ => false,
            };
            if !fits || word.is_uncertain {
                return None;
            }
            words.push(word);
        }
        self.steps.push(Step { joint: self.joint.take()?, words });
        Some(())
    }

    fn redirect(&mut self, node: Node<'_>) -> Option<()> {
        let text = self.script.text_of(node).replacen("> /", ">/", 1);
        (self.advance(node)? == Gap::Space && HARMLESS_REDIRECTS.contains(&&*text)).then_some(())
    }

    /// Moves past `node`, and tells what lay before it.
    fn advance(&mut self, node: Node<'_>) -> Option<Gap> {
        let start = std::mem::replace(&mut self.end, node.end_byte());
        match self.script.text.get(start..node.start_byte())?.replace(" \\\n", " ") {
            gap if gap.is_empty() => Some(Gap::None),
            gap if !gap.chars().all(|c| " \t\n".contains(c)) => None,
            gap if gap.contains('\n') => Some(Gap::Newline),
            _ => Some(Gap::Space),
        }
    }
}

#[derive(PartialEq)]
enum Gap {
    None,
    Space,
    Newline,
}
