//! Splits PTX into tokens. It keeps no state, so that parsing can start at any function body.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A name with any dotted suffixes: `ld.shared::cta.u32`, `%tid.x`.
    Word,
    /// One dotted word: `.param`.
    Directive,
    Number,
    /// A string with its quotes.
    Text,
    /// Any other character.
    Mark(u8),
    Unterminated,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

const SPACE: u8 = 1;
const NAME: u8 = 2;
const DOT: u8 = 4;

const CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            0 | b'\t'..=b'\r' | 0x1a | b' ' => SPACE,
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' => NAME,
            b'.' => DOT,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

#[inline]
fn skip_while(text: &[u8], at: usize, wanted: impl Fn(u8) -> bool) -> usize {
    text[at..].iter().position(|&byte| !wanted(byte)).map_or(text.len(), |length| at + length)
}

#[inline]
fn skip_class(text: &[u8], at: usize, class: u8) -> usize {
    skip_while(text, at, |byte| CLASSES[byte as usize] & class != 0)
}

/// The first token at or after an offset. Comments, line markers and old `@@DWARF` lines count as space.
#[inline]
pub(super) fn token(text: &[u8], start: usize) -> Token {
    match text.get(start) {
        // These end most operands.
        Some(&mark @ (b',' | b';' | b']')) => Token { kind: Kind::Mark(mark), start, end: start + 1 },
        _ => any_token(text, start),
    }
}

fn any_token(text: &[u8], mut start: usize) -> Token {
    loop {
        start = skip_class(text, start, SPACE);
        let (kind, end) = match text[start..] {
            [] => (Kind::End, start),
            [b'%', next, ..] if CLASSES[next as usize] == NAME && !next.is_ascii_digit() => {
                (Kind::Word, word_end(text, start + 1, NAME | DOT))
            }
            [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$', ..] => (Kind::Word, word_end(text, start, NAME | DOT)),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, number_end(text, start)),
            [b'.', ..] => (Kind::Directive, word_end(text, start + 1, NAME)),
            [b'/', b'/', ..]
            | [b'@', b'@', ..]
            | [b'#', b' ' | b'0'..=b'9', ..]
            | [b'#', b'l', b'i', b'n', b'e', ..] => {
                start = skip_while(text, start, |byte| byte != b'\n');
                continue;
            }
            [b'/', b'*', ref rest @ ..] => match rest.windows(2).position(|pair| pair == b"*/") {
                Some(length) => {
                    start += length + 4;
                    continue;
                }
                None => (Kind::Unterminated, text.len()),
            },
            [b'"', ..] => string_end(text, start).map_or((Kind::Unterminated, text.len()), |end| (Kind::Text, end)),
            // A byte-order mark.
            [0xef, 0xbb, 0xbf, ..] => {
                start += 3;
                continue;
            }
            [mark, ..] => (Kind::Mark(mark), skip_while(text, start + 1, |byte| byte & 0xc0 == 0x80)),
        };
        return Token { kind, start, end };
    }
}

#[inline]
fn word_end(text: &[u8], mut at: usize, class: u8) -> usize {
    loop {
        at = skip_class(text, at, class);
        if !text[at..].starts_with(b"::") {
            return at;
        }
        at += 2;
    }
}

fn number_end(text: &[u8], start: usize) -> usize {
    let end = skip_class(text, start, NAME | DOT);
    let is_decimal = |digits: &[u8]| digits.iter().all(|&byte| byte.is_ascii_digit() || byte == b'.');
    match (&text[start..end], text.get(end)) {
        ([digits @ .., b'e' | b'E'], Some(b'+' | b'-')) if is_decimal(digits) => skip_class(text, end + 1, NAME),
        _ => end,
    }
}

fn string_end(text: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        match text.get(at)? {
            b'"' => return Some(at + 1),
            b'\n' => return None,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// The offset after the `}` that closes the `{` at `at`.
pub(super) fn block_end(text: &[u8], mut at: usize) -> Option<usize> {
    let mut depth = 0usize;
    // The next brace or slash. It is kept, so that many strings before it do not each search for it.
    let mut next = at;
    loop {
        if next < at {
            next = at + memchr::memchr3(b'{', b'}', b'/', &text[at..])?;
        }
        let found = token(text, memchr::memchr(b'"', &text[at..next]).map_or(next, |quote| at + quote));
        at = found.end;
        match found.kind {
            Kind::Mark(b'{') => depth += 1,
            Kind::Mark(b'}') if depth <= 1 => return Some(at),
            Kind::Mark(b'}') => depth -= 1,
            Kind::End | Kind::Unterminated => return None,
            _ => {}
        }
    }
}
