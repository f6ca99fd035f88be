//! Finds a run log's header, and what each of its columns holds.

use events::Text;

use crate::keys::{Field, Key, Slot};
use crate::options::{DateOrder, Options};
use crate::report::quoted;

/// Titles and notes may stand above the header.
const MOST_LINES_ABOVE: usize = 50;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Role {
    Field(Field),
    /// Stands in for a start or end that is missing, and yields to the two where both are there.
    Elapsed,
    /// When the row was written, in UTC: the time of a row that has no other.
    LoggedAt,
    /// DataStage logs validations and resets among its runs.
    RunType,
    /// The run id of a log with one row a run.
    RowId,
    Ignored,
}

pub(crate) struct Layout {
    pub(super) delimiter: u8,
    pub(super) terminator: u8,
    pub(super) headers: Vec<String>,
    /// The columns that are read. Metrics and labels are in the order of their names.
    pub(super) columns: Vec<(usize, Role)>,
    pub(super) unused: Vec<String>,
    /// DataStage keeps UTC in columns with no zone.
    pub(super) is_utc: bool,
    /// The header's line, and the first byte after it.
    pub line: usize,
    pub body: usize,
    /// As given, or as rows that were read before have shown.
    pub date_order: Option<DateOrder>,
}

impl Layout {
    pub fn find(head: &[u8], options: &Options) -> Result<Layout, String> {
        let terminator = if head.contains(&b'\n') { b'\n' } else { b'\r' };
        let mut likeliest: Option<Layout> = None;
        let mut body = 0;
        for (above, line) in head.split_inclusive(|byte| *byte == terminator).take(MOST_LINES_ABOVE).enumerate() {
            body += line.len();
            for delimiter in [b',', b';', b'\t', b'|'].into_iter().filter(|delimiter| line.contains(delimiter)) {
                let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(line);
                let Ok(cells) = reader.byte_headers() else { continue };
                let headers = cells.iter().map(|cell| unquote(&String::from_utf8_lossy(cell)).to_owned()).collect();
                let layout = Layout { delimiter, terminator, line: above + 1, body, ..Layout::of(headers, options) };
                if layout.missing(options).is_none() {
                    return layout.checked();
                }
                let score = |layout: &Layout| (layout.columns.len(), layout.headers.len());
                if likeliest.as_ref().is_none_or(|other| score(&layout) > score(other)) {
                    likeliest = Some(layout);
                }
            }
        }
        Err(match likeliest {
            _ if head.trim_ascii().is_empty() => "the input is empty".into(),
            _ if head.starts_with(b"PK\x03\x04") => "this is a workbook or a zip file; save the sheet as CSV".into(),
            Some(layout) => format!(
                "not JSON, and as CSV it has {}. The columns on line {} are {}",
                layout.missing(options).unwrap_or_default(),
                layout.line,
                list(&layout.headers),
            ),
            None => "line 1: neither JSON, which starts with { or [, nor CSV with a header row".into(),
        })
    }

    fn of(headers: Vec<String>, options: &Options) -> Layout {
        let chosen = |header: &str| {
            let columns = options.columns.iter().filter(|column| is_same(&column.header, header));
            columns.map(|column| Role::Field(column.field.clone())).collect::<Vec<_>>()
        };
        let (mut columns, mut guesses) = (Vec::new(), Vec::new());
        for (index, header) in headers.iter().enumerate() {
            match chosen(header) {
                roles if roles.is_empty() => guesses.extend(guess(header).map(|(rank, role)| (rank, index, role))),
                roles => columns.extend(roles.into_iter().map(|role| (index, role))),
            }
        }
        guesses.sort_by_key(|(rank, index, _)| (*rank, *index));
        let mut known = vec![false; headers.len()];
        for (rank, index, role) in guesses {
            let is_taken = columns.iter().any(|(_, other)| *other == role);
            known[index] = !is_taken || role == Role::Ignored || rank == Rank::Spare;
            if !is_taken && role != Role::Ignored {
                columns.push((index, role));
            }
        }
        columns.iter().for_each(|(index, _)| known[*index] = true);
        columns.sort_by_key(|(_, role)| match role {
            Role::Field(Field::Metric(name) | Field::Label(name)) => Some(name.clone()),
            _ => None,
        });
        let unused = headers.iter().zip(known).filter(|(header, known)| !known && !header.is_empty());
        let unused = unused.map(|(header, _)| header.clone()).collect();
        let is_utc = headers.iter().any(|header| is_same(header, "RunStartTimestamp"));
        Layout {
            delimiter: b',',
            terminator: b'\n',
            headers,
            columns,
            unused,
            is_utc,
            line: 0,
            body: 0,
            date_order: options.date_order,
        }
    }

    /// Whether text that starts a row ends within a quoted cell. A quote in the middle of a cell opens nothing.
    pub fn leaves_quote_open(&self, row: &[u8]) -> bool {
        let (mut open, mut closed_at) = (false, None);
        for at in memchr::memchr_iter(b'"', row) {
            if open {
                (open, closed_at) = (false, Some(at));
            } else {
                open = at == 0 || row[at - 1] == self.delimiter || closed_at == Some(at - 1);
            }
        }
        open
    }

    pub(super) fn column(&self, role: &Role) -> Option<usize> {
        self.columns.iter().find(|(_, other)| other == role).map(|(index, _)| *index)
    }

    pub(super) fn slot(&self, slot: Slot) -> Option<usize> {
        self.column(&Role::Field(Field::Slot(slot)))
    }

    fn missing(&self, options: &Options) -> Option<String> {
        let absent = options.columns.iter().find(|column| !self.headers.iter().any(|h| is_same(h, &column.header)));
        if let Some(column) = absent {
            Some(format!("no column {}", quoted(&column.header)))
        } else if self.slot(Slot::Name).is_none() {
            Some("no column for the job's name; choose one with --column name=HEADER".into())
        } else if self.slot(Slot::Time).or(self.slot(Slot::StartedAt)).or(self.column(&Role::LoggedAt)).is_none() {
            Some("no column for the run's end; choose one with --column time=HEADER".into())
        } else {
            None
        }
    }

    /// Refuses a header that would be misread.
    fn checked(self) -> Result<Layout, String> {
        let line = self.line;
        let is_read = |header: &&String| self.columns.iter().any(|(index, _)| is_same(&self.headers[*index], header));
        if let Some(header) = self.unused.iter().find(is_read) {
            return Err(format!("line {line}: two columns are named {}; remove or rename one", quoted(header)));
        }
        // Without it every failure would count as a success.
        let hints = ["status", "state", "result", "success"];
        let is_status = |header: &&String| hints.iter().any(|hint| header.to_ascii_lowercase().contains(hint));
        match self.unused.iter().find(is_status).filter(|_| self.slot(Slot::Status).is_none()) {
            Some(header) => Err(format!(
                "line {line}: is {} the run's status? If so, pass --column status=HEADER; if not, --column labels.NAME=HEADER",
                quoted(header)
            )),
            None => Ok(self),
        }
    }
}

/// The CSV reader leaves the quotes on a cell that starts with a space.
pub(super) fn unquote(cell: &str) -> &str {
    let trimmed = cell.trim();
    let inner = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.filter(|_| cell.starts_with(' ')).map_or(trimmed, str::trim)
}

pub(super) fn list(headers: &[String]) -> String {
    headers.iter().take(40).map(|header| quoted(header)).collect::<Vec<_>>().join(", ")
}

fn is_same(a: &str, b: &str) -> bool {
    let key = Key::of(a);
    a.eq_ignore_ascii_case(b) || !key.as_bytes().is_empty() && key.as_bytes() == Key::of(b).as_bytes()
}

/// Of two columns that could hold a field, the lower rank does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Specific,
    Ours,
    Vague,
    /// Expected beside a better one.
    Spare,
}

fn guess(header: &str) -> Option<(Rank, Role)> {
    let slot = |slot| Role::Field(Field::Slot(slot));
    let metric = |name| Role::Field(Field::Metric(Text::new_static(name)));
    let label = |name| Role::Field(Field::Label(Text::new_static(name)));
    let specific = match Key::of(header).as_bytes() {
        b"jobname" => slot(Slot::Name),
        b"jobstatus" | b"runstatus" | b"runminorstatus" | b"minorstatusname" => slot(Slot::Status),
        b"processingenddatetime"
        | b"runendtimestamp"
        | b"endtime"
        | b"enddatetime"
        | b"endtimestamp"
        | b"endedat"
        | b"finishedat"
        | b"completedat"
        | b"end"
        | b"ended"
        | b"finished" => slot(Slot::Time),
        b"processingstartdatetime"
        | b"runstarttimestamp"
        | b"starttime"
        | b"startdatetime"
        | b"starttimestamp"
        | b"start"
        | b"started" => slot(Slot::StartedAt),
        b"stagename" => slot(Slot::Stage),
        b"taskname" => slot(Slot::Task),
        b"stagerowcount" | b"totalrowsproduced" | b"rowcount" | b"rowswritten" | b"rowsloaded" => metric("rows"),
        b"totalrowsconsumed" => metric("rows_read"),
        b"durationseconds" | b"durationsecs" | b"durationsec" => metric("duration_s"),
        b"totalcpu" => metric("cpu_s"),
        b"nummessageswarning" => metric("warnings"),
        b"customername" | b"customer" => label("customer"),
        b"datafeedtype" | b"feed" => label("feed"),
        b"sourcefilename" | b"filename" | b"file" => label("file"),
        b"servername" | b"server" | b"hostname" => label("server"),
        b"projectname" | b"project" => label("project"),
        b"invocationid" => label("invocation"),
        b"processingduration" | b"elapsedrunsecs" => Role::Elapsed,
        b"executionutcdatetime" => Role::LoggedAt,
        b"runtype" => Role::RunType,
        b"loggerhistoryid" => Role::RowId,
        b"joblastmodifiedby"
        | b"sourcefiletype"
        | b"movedtoes"
        | b"isprocessed"
        | b"jobid"
        | b"hostid"
        | b"folderpath"
        | b"masterpid"
        | b"conductorpid"
        | b"controllingrunid"
        | b"creationtimestamp"
        | b"lastupdatetimestamp"
        | b"nummessagestotal"
        | b"nummessagesfatal" => Role::Ignored,
        b"runmajorstatus" | b"majorstatusname" => return Some((Rank::Spare, slot(Slot::Status))),
        b"job" | b"pipeline" => return Some((Rank::Vague, slot(Slot::Name))),
        b"state" => return Some((Rank::Vague, slot(Slot::Status))),
        b"enddate" => return Some((Rank::Vague, slot(Slot::Time))),
        b"startdate" => return Some((Rank::Vague, slot(Slot::StartedAt))),
        b"id" => return Some((Rank::Vague, Role::RowId)),
        _ => return Field::of_column(header).map(|field| (Rank::Ours, Role::Field(field))),
    };
    Some((Rank::Specific, specific))
}
