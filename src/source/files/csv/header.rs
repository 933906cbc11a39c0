//! Finds a CSV file's delimiter and header, below any title. Where two readings are equally good,
//! it says so and picks neither.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::super::listing::Entry;
use super::super::pieces::count_lines;
use super::super::records::Flaw;
use super::cells;
use super::rows::{Dialect, MAX_CELLS, Row, too_many_cells};
use crate::error::{Error, Result};
use crate::job::{FormatName, Reading};

const DELIMITERS: [u8; 4] = *b",;\t|";
const SAMPLE_ROWS: usize = 60;
const MAX_TITLE_ROWS: usize = 20;

pub struct Header {
    pub dialect: Dialect,
    /// Distinct. One is empty for each column that the header does not name.
    pub names: Vec<String>,
    /// Where the first row of data can start.
    pub end: usize,
}

/// A row that is not blank.
struct Line {
    start: usize,
    end: usize,
    width: usize,
    filled: usize,
    /// Whether it holds a number, a date or the like, as headers seldom do.
    has_values: bool,
    follows_blank: bool,
}

/// The sample as one delimiter splits it.
struct Candidate {
    delimiter: u8,
    lines: Vec<Line>,
    /// The commonest number of cells.
    width: usize,
}

/// `is_whole` says that the sample is the whole file.
pub fn find(sample: &[u8], is_whole: bool, entry: &Entry, reading: &Reading) -> Result<Header> {
    let error = |offset: usize, what: &str, fix: &str| {
        Error::failed(what).at(entry.place_of(count_lines(&sample[..offset]) + 1)).fix(fix)
    };
    let mut start =
        sample.len() - sample.strip_prefix("\u{feff}".as_bytes()).unwrap_or(sample).len();
    let mut named = reading.delimiter.or((entry.format == FormatName::Tsv).then_some(b'\t'));
    // Excel's way to name it.
    if let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter @ ..0x80, b'\r' | b'\n', ..] =
        sample[start..]
        && !b"\r\n\"".contains(&delimiter)
    {
        (named, start) = (reading.delimiter.or(Some(delimiter)), start + 5);
    }
    if let Some(line) = reading.header_line.filter(|&line| line > 1) {
        let ends = |byte| memchr::memchr_iter(byte, sample).nth(line as usize - 2);
        start = ends(b'\n').or_else(|| ends(b'\r')).map_or(sample.len(), |end| end + 1);
    }
    let delimiters = named.map_or(DELIMITERS.to_vec(), |named| vec![named]);
    let mut candidates: Vec<Candidate> =
        delimiters.into_iter().map(|delimiter| Candidate::new(sample, start, delimiter)).collect();
    candidates.sort_by_key(|candidate| Reverse(candidate.score()));
    let best = &candidates[0];
    let Some(first) = best.lines.first() else {
        let dialect = Dialect { delimiter: best.delimiter, skips_blanks: false };
        return Ok(Header { dialect, names: Vec::new(), end: 0 });
    };
    if let Some(line) = best.lines.iter().find(|line| line.width > MAX_CELLS) {
        return Err(too_many_cells().at(entry.place_of(count_lines(&sample[..line.start]) + 1)));
    }
    let lead = &sample[first.start..first.end];
    if lead.contains(&0) || lead.starts_with(b"\xff\xfe") || lead.starts_with(b"\xfe\xff") {
        let fix = r#"if it is UTF-16, say so under [source]: encoding = "utf-16""#;
        return Err(error(first.start, "the file is not UTF-8 text", fix));
    }
    if let Some(rival) =
        candidates.get(1).filter(|rival| best.width > 1 && rival.score() == best.score())
    {
        let [one, other] = [best, rival].map(|it| it.delimiter.escape_ascii().to_string());
        let what = format!("both `{one}` and `{other}` could be the delimiter");
        return Err(error(
            first.start,
            &what,
            &format!(r#"say which under [source], as in delimiter = "{other}""#),
        ));
    }
    let header = match reading.header_line {
        Some(_) => first,
        None => best.header().ok_or_else(|| {
            let fix = "say which line is the header under [source], as in header_line = 1";
            error(first.start, "this line could be the header, or a title above it", fix)
        })?,
    };
    if header.end == sample.len() && !is_whole {
        return Err(error(
            header.start,
            "the header is longer than the limit of 1 MiB",
            "check `format` and `delimiter`",
        ));
    }
    let text = &sample[header.start..header.end];
    let is_garbled = |text: &&str| {
        text.contains('\0') || (reading.encoding.is_some() && text.contains('\u{fffd}'))
    };
    if std::str::from_utf8(text).ok().filter(|text| !is_garbled(text)).is_none() {
        let Flaw { what, fix } = Flaw::of_encoding();
        return Err(error(header.start, &what, fix));
    }
    let mut followers =
        memchr::memchr_iter(best.delimiter, text).map(|at| text.get(at + 1)).peekable();
    let skips_blanks = best.delimiter != b' '
        && followers.peek().is_some()
        && followers.all(|next| next == Some(&b' '));
    let dialect = Dialect { delimiter: best.delimiter, skips_blanks };
    Ok(Header { names: names(dialect, text), dialect, end: header.end })
}

impl Candidate {
    fn new(sample: &[u8], mut at: usize, delimiter: u8) -> Self {
        let dialect = Dialect { delimiter, skips_blanks: delimiter != b' ' };
        let (mut lines, mut row, mut follows_blank) = (Vec::new(), Row::default(), false);
        while at < sample.len() && lines.len() < SAMPLE_ROWS {
            let (start, bytes) = (at, &sample[at..]);
            at += dialect.split(bytes, &mut row);
            if !row.is_blank() {
                let has_values =
                    (0..row.len()).any(|column| cells::is_value(row.text(column, bytes)));
                lines.push(Line {
                    start,
                    end: at,
                    width: row.len(),
                    filled: row.filled(),
                    has_values,
                    follows_blank,
                });
            }
            follows_blank = row.is_blank();
        }
        let titles = lines.iter().take(MAX_TITLE_ROWS).position(|line| line.width > 1);
        // One last line with a comma does not make titles of all the others.
        let titles = titles.filter(|&titles| titles <= 1 || titles + 1 < lines.len());
        let table = titles.map_or(&[][..], |titles| &lines[titles..]);
        let count = |width: usize| table.iter().filter(|line| line.width == width).count();
        // A single row that differs from the header is a bad row, or one that is being written.
        let vote =
            |width: &usize| (count(*width), table.len() == 2 && table[0].width == *width, *width);
        let width = table.iter().map(|line| line.width).max_by_key(vote).unwrap_or(1);
        Self { delimiter, lines, width }
    }

    /// How many rows agree, and then how few do not.
    fn score(&self) -> (usize, Reverse<usize>) {
        let table = self.lines.iter().skip_while(|line| line.width != self.width);
        let (agreeing, others): (Vec<_>, Vec<_>) = table.partition(|line| line.width == self.width);
        if self.width > 1 { (agreeing.len(), Reverse(others.len())) } else { (0, Reverse(0)) }
    }

    fn header(&self) -> Option<&Line> {
        let is_rowlike =
            |line: &Line| line.width == self.width || (line.width < self.width && line.filled > 1);
        let most =
            self.lines.iter().filter(|line| is_rowlike(line)).map(|line| line.filled).max()?;
        let is_title = |line: &Line| line.filled == 1 && most > 1;
        let top = self.lines.iter().position(|line| !is_title(line))?;
        let has_data_after = |at: usize| self.lines.get(at + 1).is_some_and(|next| next.has_values);
        let looks_like_header = |at: usize| {
            self.lines.get(at).is_some_and(|line| {
                let is_complete = line.width == self.width && line.filled == most;
                is_complete && !line.has_values && (line.follows_blank || has_data_after(at))
            })
        };
        let line = &self.lines[top];
        if line.filled >= most && line.width >= self.width {
            // As in "Exported,2027-01-04" above a table of two columns.
            let is_above_header =
                line.has_values && looks_like_header(top + 1) && has_data_after(top + 1);
            // What was taken for a title may be a header with unnamed columns, and this a record.
            let above = top.checked_sub(1).map(|at| &self.lines[at]);
            let may_be_record = above.filter(|_| !line.follows_blank).is_some_and(|above| {
                let (is_as_wide, is_pair) = (above.width == self.width, self.width == 2);
                if line.has_values {
                    is_as_wide || is_pair
                } else {
                    is_as_wide && is_pair && !has_data_after(top)
                }
            });
            let is_suspect = is_above_header || may_be_record;
            return (!is_suspect).then_some(line);
        }
        let full = self
            .lines
            .iter()
            .take(MAX_TITLE_ROWS)
            .position(|line| line.filled >= most && line.width == self.width);
        match full.filter(|&at| looks_like_header(at)) {
            Some(at) => Some(&self.lines[at]),
            // Its last columns have no names, or each row of data ends in a delimiter.
            None => (line.width == self.width || line.filled == most).then_some(line),
        }
    }
}

fn names(dialect: Dialect, text: &[u8]) -> Vec<String> {
    let mut row = Row::default();
    dialect.split(text, &mut row);
    let given = |column| String::from_utf8_lossy(row.text(column, text)).trim().to_owned();
    let mut taken: HashSet<String> = (0..row.len()).map(given).collect();
    let mut used = HashSet::new();
    let name = |column: usize| {
        let mut name = given(column);
        if !name.is_empty() && !used.insert(name.clone()) {
            name = format!("{name}_{}", column + 1);
            while !taken.insert(name.clone()) {
                name.push('_');
            }
        }
        name
    };
    (0..row.len()).map(name).collect()
}
