//! Trees as Newick text.

use std::fmt::Write;

use super::tree::Tree;
use crate::{Result, require};

enum Step {
    Enter(usize),
    Text(char),
    Length(f64),
}

/// The tree with its leaves named, or else numbered. A branch is as long as its ends' heights differ.
pub fn newick(tree: Tree<'_>, names: Option<&[String]>) -> Result<String> {
    let count = names.map_or(tree.leaves(), <[_]>::len);
    require!(count == tree.leaves(), "there are {count} names for {} leaves", tree.leaves());
    let mut text = String::new();
    let mut steps = vec![Step::Text(';'), Step::Enter(tree.root())];
    while let Some(step) = steps.pop() {
        let written = match step {
            Step::Text(mark) => text.write_char(mark),
            Step::Length(length) => write!(text, ":{length:?}"),
            Step::Enter(node) => match (tree.children(node), names) {
                (Some([left, right]), _) => {
                    let length = |child| Step::Length(tree.height(node) - tree.height(child));
                    steps.extend([Step::Text(')'), length(right), Step::Enter(right)]);
                    steps.extend([Step::Text(','), length(left), Step::Enter(left)]);
                    text.write_char('(')
                }
                (None, None) => write!(text, "{node}"),
                (None, Some(names)) if is_plain(&names[node]) => text.write_str(&names[node]),
                (None, Some(names)) => write!(text, "'{}'", names[node].replace('\'', "''")),
            },
        };
        written.expect("a string takes any text");
    }
    Ok(text)
}

/// An underscore is not plain: outside quotes, Newick reads it as a space.
fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '.' | '-'))
}
