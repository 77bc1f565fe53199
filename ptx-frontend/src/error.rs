//! Errors that point at the text.

/// The characters of a long line that are shown on each side of the fault.
const CONTEXT: usize = 60;

/// What is wrong with a PTX text, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("PTX line {}: {}\n{}", .0.line, .0.message, .0.excerpt)]
pub struct ParseError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    line: u32,
    message: String,
    excerpt: String,
}

impl ParseError {
    #[cold]
    pub(crate) fn new(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let offset = (0..=offset.min(text.len())).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0);
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        let mut before: Vec<char> = text[..offset].chars().rev().take_while(|&c| c != '\n').take(CONTEXT).collect();
        before.reverse();
        let before: String = before.into_iter().map(printable).skip_while(|&c| c == ' ').collect();
        let after: String = text[offset..].chars().take_while(|&c| c != '\n').take(CONTEXT).map(printable).collect();
        let excerpt = format!("    {before}{}\n    {}^", after.trim_end(), " ".repeat(before.chars().count()));
        let line = 1 + text[..offset].bytes().filter(|&byte| byte == b'\n').count() as u32;
        ParseError(Box::new(Details { line, message: message.into(), excerpt }))
    }

    /// The line of the text, from 1.
    pub fn line(&self) -> u32 {
        self.0.line
    }

    /// The cause, without its position.
    pub fn message(&self) -> &str {
        &self.0.message
    }
}
