//! The names of fields and symbols, in all the spellings that are accepted.

use events::{EventType, Outcome, Phase, Text};

use crate::report::quoted;

/// A name in lower case, without spaces and punctuation. Names too long to be one of ours are empty.
pub(crate) struct Key {
    bytes: [u8; 40],
    length: usize,
}

impl Key {
    #[inline]
    pub fn of(text: &str) -> Key {
        let mut key = Key { bytes: [0; 40], length: 0 };
        for byte in text.bytes().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii()) {
            if key.length == key.bytes.len() {
                key.length = 0;
                break;
            }
            key.bytes[key.length] = byte.to_ascii_lowercase();
            key.length += 1;
        }
        key
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

macro_rules! slots {
    ($($slot:ident $name:literal $($spelling:literal)|+;)+) => {
        /// A field that an event can give once.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Slot { $($slot),+ }

        impl Slot {
            pub const ALL: &[Slot] = &[$(Slot::$slot),+];

            pub fn name(self) -> &'static str {
                match self { $(Slot::$slot => $name),+ }
            }

            fn spellings(self) -> &'static [&'static [u8]] {
                match self { $(Slot::$slot => &[$($spelling),+]),+ }
            }

            #[inline]
            pub fn of(key: &Key) -> Option<Slot> {
                match key.as_bytes() {
                    $($($spelling)|+ => Some(Slot::$slot),)+
                    _ => None,
                }
            }
        }
    };
}

slots! {
    Name "name" b"name" | b"eventname";
    Owner "owner" b"owner" | b"eventowner" | b"sainsburystechowner" | b"eventsainsburystechowner";
    Type "type" b"type" | b"eventtype";
    Status "status" b"status" | b"eventstatus";
    Outcome "outcome" b"outcome" | b"eventoutcome";
    Time "time" b"time" | b"eventdatetime" | b"datetime" | b"eventtime" | b"timestamp" | b"endedat";
    SourceToTarget "source_to_target" b"sourcetotarget" | b"eventsourcetotarget";
    CheckTarget "Event Target" b"eventtarget" | b"eventtargets";
    Source "source" b"source" | b"sources";
    Target "target" b"target" | b"targets";
    NextEvents "next_events" b"nextevents" | b"nextevent";
    RunId "run_id" b"runid";
    Attempt "attempt" b"attempt";
    Stage "stage" b"stage";
    Task "task" b"task";
    StepId "step_id" b"stepid";
    BusinessDate "business_date" b"businessdate";
    StartedAt "started_at" b"startedat";
    Metrics "metrics" b"metrics";
    Labels "labels" b"labels";
    Message "message" b"message";
    CycleId "cycle_id" b"cycleid";
    Environment "environment" b"environment";
    EventId "event_id" b"eventid";
    ReceivedAt "received_at" b"receivedat";
    Historical "historical" b"historical";
    Topic "topic" b"topic";
}

impl Slot {
    /// The field that an unknown key is a slip of the keyboard away from.
    pub fn nearest(key: &Key) -> Option<Slot> {
        let key = key.as_bytes();
        let slips = if key.len() < 8 { 1 } else { 2 };
        let near = |spelling: &&[u8]| {
            spelling.len().abs_diff(key.len()) <= slips && strsim::generic_damerau_levenshtein(spelling, key) <= slips
        };
        Slot::ALL.iter().copied().find(|slot| slot.spellings().iter().any(near))
    }
}

/// What a CSV column can hold.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Field {
    Slot(Slot),
    Metric(Text),
    Label(Text),
}

impl Field {
    pub fn of_column(name: &str) -> Option<Field> {
        if let Some((group, entry)) = name.split_once('.').filter(|(_, entry)| !entry.is_empty()) {
            match Key::of(group).as_bytes() {
                b"metrics" | b"metric" => return Some(Field::Metric(metric_name(entry))),
                b"labels" | b"label" => return Some(Field::Label(entry.into())),
                _ => {}
            }
        }
        let key = Key::of(name);
        match Slot::of(&key) {
            Some(Slot::Metrics | Slot::Labels) => None,
            Some(slot) => Some(Field::Slot(slot)),
            None => known_metric(&key).map(|name| Field::Metric(Text::new_static(name))),
        }
    }
}

/// The metrics that have a meaning of their own.
pub(crate) fn known_metric(key: &Key) -> Option<&'static str> {
    Some(match key.as_bytes() {
        b"rows" => "rows",
        b"rowsread" => "rows_read",
        b"rowsrejected" => "rows_rejected",
        b"rowstotal" => "rows_total",
        b"bytes" => "bytes",
        b"cpus" => "cpu_s",
        b"memorybytes" => "memory_bytes",
        b"durations" => "duration_s",
        b"cpupct" => "cpu_pct",
        b"memorypct" => "memory_pct",
        b"diskpct" => "disk_pct",
        _ => return None,
    })
}

/// `Rows Read` is `rows_read`. Names that mean nothing to us stay as they are.
pub fn metric_name(name: &str) -> Text {
    known_metric(&Key::of(name)).map_or_else(|| name.trim().into(), Text::new_static)
}

pub fn parse_number(text: &str) -> Result<f64, String> {
    let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| format!("{} is not a finite number, such as 1200 or 0.5", quoted(text)))
}

pub fn parse_status(text: &str) -> Result<Phase, String> {
    parse_symbol(text, Phase::KNOWN, Phase::as_str)
}

pub fn parse_outcome(text: &str) -> Result<Outcome, String> {
    parse_symbol(text, Outcome::KNOWN, Outcome::as_str)
}

pub fn parse_type(text: &str) -> Result<EventType, String> {
    parse_symbol(text, EventType::KNOWN, EventType::as_str)
}

fn parse_symbol<S: Copy>(text: &str, known: &[S], name: fn(S) -> &'static str) -> Result<S, String> {
    let key = Key::of(text);
    known.iter().copied().find(|symbol| name(*symbol).as_bytes().eq_ignore_ascii_case(key.as_bytes())).ok_or_else(
        || {
            let allowed: Vec<_> = known.iter().copied().map(name).collect();
            format!("{} is not allowed; use one of {}", quoted(text), allowed.join(", "))
        },
    )
}
