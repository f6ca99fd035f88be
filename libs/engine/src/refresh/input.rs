//! How a rule names the loads and checks that it needs.

use events::{Id, Text, format_text};
use jiff::SignedDuration;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::schedule::Span;

/// Which jobs a selector stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Job(Text),
    Glob(Text),
    /// Those that write or check the table with this key.
    Table(u64),
    /// Those that give the rule with this key in `next_events`.
    Naming(u64),
}

pub(super) fn name_key(name: &str) -> u64 {
    Id::of(name).short()
}

/// The same in any letter case, as a warehouse's table names are.
pub(super) fn table_key(name: &str) -> u64 {
    let fold = |id: Id, chunk: &[u8]| {
        let mut lower = [0; 64];
        lower[..chunk.len()].copy_from_slice(chunk);
        lower.make_ascii_lowercase();
        id.and(lower)
    };
    name.as_bytes().chunks(64).fold(Id::default(), fold).short()
}

#[derive(Clone, Debug)]
pub(super) struct Selector {
    pub source: Source,
    /// The job, glob or table as the rule spells it.
    pub written: Text,
    pub stage: Option<Text>,
    pub task: Option<Text>,
    pub fresh: Option<SignedDuration>,
}

impl Selector {
    fn of(source: Source, written: Text) -> Selector {
        Selector { source, written, stage: None, task: None, fresh: None }
    }

    fn job(name: Text) -> Result<Selector, String> {
        if name.trim().is_empty() {
            return Err("a job's name cannot be empty".into());
        }
        if !name.contains(['*', '?']) {
            return Ok(Selector::of(Source::Job(name.clone()), name));
        }
        globset::Glob::new(&name).map_err(|error| error.to_string())?;
        Ok(Selector::of(Source::Glob(name.clone()), name))
    }

    /// A task named without its stage is that task in any stage.
    pub fn is_at(&self, stage: &Option<Text>, task: &Option<Text>) -> bool {
        self.task == *task && (self.stage == *stage || (self.stage.is_none() && task.is_some()))
    }

    /// `Bload1`, `Bload1/publish` or `table SALES`, for the given job or else as the rule has it.
    pub fn describe(&self, job: Option<&Text>) -> Text {
        let name = match (job, &self.source) {
            (Some(job), _) => job.clone(),
            (None, Source::Table(_)) => format_text!("table {}", self.written),
            (None, Source::Naming(_)) => format_text!("a job with {} in next_events", self.written),
            (None, _) => self.written.clone(),
        };
        [&self.stage, &self.task].into_iter().flatten().fold(name, |name, step| format_text!("{name}/{step}"))
    }
}

/// An entry of `after` or `checks`. It is met when any of its selectors is.
#[derive(Clone, Debug)]
pub struct Input {
    pub(super) any: Vec<Selector>,
}

impl Input {
    pub(super) fn naming(rule: &Text) -> Input {
        Input { any: vec![Selector::of(Source::Naming(name_key(rule)), rule.clone())] }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    job: Option<Text>,
    table: Option<Text>,
    any: Option<Vec<Input>>,
    stage: Option<Text>,
    task: Option<Text>,
    fresh: Option<Span>,
}

impl Fields {
    fn into_input(self) -> Result<Input, String> {
        let Fields { job, table, any, stage, task, fresh } = self;
        let selector = match (job, table, any) {
            (Some(job), None, None) => Selector::job(job)?,
            (None, Some(table), None) if table.trim().is_empty() || table.contains('*') => {
                return Err("`table` takes one table's full name".into());
            }
            (None, Some(_), None) if stage.is_some() || task.is_some() => {
                return Err("`stage` and `task` go with `job`, not with `table`".into());
            }
            (None, Some(table), None) => Selector::of(Source::Table(table_key(&table)), table),
            (None, None, Some(any)) if any.is_empty() => return Err("`any` needs at least one input".into()),
            (None, None, Some(_)) if stage.is_some() || task.is_some() || fresh.is_some() => {
                return Err("put `stage`, `task` and `fresh` on the inputs inside `any`".into());
            }
            (None, None, Some(any)) => return Ok(Input { any: any.into_iter().flat_map(|input| input.any).collect() }),
            _ => return Err("an input needs exactly one of `job`, `table` and `any`".into()),
        };
        Ok(Input { any: vec![Selector { stage, task, fresh: fresh.map(|span| span.0), ..selector }] })
    }
}

impl<'de> Deserialize<'de> for Input {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Input, D::Error> {
        from.deserialize_any(Forms)
    }
}

struct Forms;

impl<'de> Visitor<'de> for Forms {
    type Value = Input;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(r#"a job's name, { job = "..." }, { table = "..." } or { any = [...] }"#)
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Input, E> {
        Selector::job(name.into()).map(|selector| Input { any: vec![selector] }).map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Input, A::Error> {
        Fields::deserialize(MapAccessDeserializer::new(map))?.into_input().map_err(A::Error::custom)
    }
}
