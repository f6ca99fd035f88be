//! Status events in our own field names or ASPIRE's.

use events::{EventType, Map, Status, Text, Time, format_text};

use crate::collector::Collector;
use crate::edge::{connect, read_edges};
use crate::json::{Entry, Json};
use crate::keys::{Key, Slot, known_metric, metric_name, parse_outcome, parse_status, parse_type};
use crate::options::Options;
use crate::report::{excerpt, quoted};
use crate::time::{parse_day, parse_time};

/// An object's entries, sorted by the field that they name.
pub(crate) struct Fields<'a> {
    slots: [Option<&'a Json<'a>>; Slot::ALL.len()],
    conflicts: Vec<Slot>,
    pub others: Vec<&'a Entry<'a>>,
}

impl<'a> Fields<'a> {
    pub fn of(entries: impl IntoIterator<Item = &'a Entry<'a>>) -> Self {
        let mut fields = Fields { slots: [None; Slot::ALL.len()], conflicts: Vec::new(), others: Vec::new() };
        for entry @ (key, value) in entries.into_iter().filter(|(_, value)| !value.is_blank()) {
            match Slot::of(&Key::of(key)) {
                Some(slot) if fields.get(slot).is_some_and(|earlier| earlier != value) => fields.conflicts.push(slot),
                Some(slot) => fields.set(slot, Some(value)),
                None => fields.others.push(entry),
            }
        }
        fields
    }

    pub fn get(&self, slot: Slot) -> Option<&'a Json<'a>> {
        self.slots[slot as usize]
    }

    pub fn set(&mut self, slot: Slot, value: Option<&'a Json<'a>>) {
        self.slots[slot as usize] = value;
    }

    pub fn read(&self, collector: &mut Collector) {
        let mut event = Status::default();
        for (&slot, value) in Slot::ALL.iter().zip(self.slots) {
            let result = match (slot, value) {
                (_, None) => continue,
                (Slot::Metrics, Some(Json::Object(entries))) => {
                    event.metrics = read_metrics(entries, collector);
                    continue;
                }
                (_, Some(value)) => set_field(&mut event, slot, value, collector.options),
            };
            collector.check(slot.name(), result);
        }
        if self.get(Slot::Source).or(self.get(Slot::Target)).is_some() {
            let mut names = |slot: Slot| self.get(slot).and_then(|side| collector.check(slot.name(), side.names()));
            let (sources, targets) = (names(Slot::Source).unwrap_or_default(), names(Slot::Target).unwrap_or_default());
            collector.check("target", connect(&sources, &targets, &mut event.source_to_target));
        }
        for slot in &self.conflicts {
            collector.fault(slot.name(), "given twice, with different values".into());
        }
        for (key, value) in self.others.iter().take(2 * crate::limits::ENTRIES + 1) {
            self.read_other(key.trim(), value, &mut event, collector);
        }
        if self.others.len() > 2 * crate::limits::ENTRIES {
            collector.fault("labels", format!("{} keys are not fields of an event", self.others.len()));
        }
        collector.accept(event);
    }

    /// A key that is no field is never dropped: it is a metric, a slip that is refused, or a label.
    fn read_other(&self, name: &str, value: &Json, event: &mut Status, collector: &mut Collector) {
        let key = Key::of(name);
        if let Some(metric) = known_metric(&key) {
            let number = collector.check(metric, value.number());
            match (number, event.metrics.get(metric)) {
                (Some(number), Some(other)) if number != *other => {
                    collector.fault(metric, "given twice, with different values".into());
                }
                (Some(number), _) => event.metrics.insert(metric, number),
                (None, _) => {}
            }
        } else if let Some(meant) = Slot::nearest(&key).filter(|slot| self.get(*slot).is_none()) {
            let cause = format!("not a field; did you mean {}? Anything else belongs under labels", meant.name());
            collector.fault(&excerpt(name), cause);
        } else if event.labels.get(name).is_some() {
            collector.fault(&excerpt(name), "given twice, as a key and under labels".into());
        } else {
            event.labels.insert(name, value.label());
            collector.warn(name, || {
                format!("{} is not a field and is kept as a label; numbers to watch belong under metrics", quoted(name))
            });
        }
    }
}

fn read_metrics(entries: &[Entry], collector: &mut Collector) -> Map<f64> {
    let mut metrics = Vec::with_capacity(entries.len());
    for (name, value) in entries.iter().filter(|(_, value)| !value.is_blank()) {
        match value.number() {
            Ok(number) => metrics.push((metric_name(name), number)),
            Err(cause) => collector.fault(&format_text!("metrics.{}", excerpt(name)), cause),
        }
    }
    let given = metrics.len();
    let metrics = Map::from(metrics);
    if metrics.len() < given {
        collector.fault("metrics", "a metric is given twice".into());
    }
    metrics
}

/// Reads one field from a value that is not blank.
pub(crate) fn set_field(event: &mut Status, slot: Slot, value: &Json, options: &Options) -> Result<(), String> {
    let text = || value.text().map(|text| Some(Text::new(text)));
    let time = || -> Result<Time, String> { parse_time(&value.text()?, options) };
    match slot {
        Slot::Name => event.name = Text::new(value.text()?),
        Slot::Owner => event.owner = text()?,
        // What `aspire tail` prints for a producer that left the type out.
        Slot::Type if value.text()? == "Unknown" => {}
        Slot::Type => event.r#type = parse_type(&value.text()?)?,
        Slot::Status => event.status = parse_status(&value.label())?,
        // In the single structure, loads have the field too.
        Slot::Outcome if Key::of(&value.text()?).as_bytes() == b"na" => {}
        Slot::Outcome => event.outcome = Some(parse_outcome(&value.text()?)?),
        Slot::Time => event.time = time()?,
        Slot::SourceToTarget => read_edges(value, &mut event.source_to_target)?,
        Slot::CheckTarget => {
            let targets = value.names()?;
            if event.r#type == EventType::Unknown && !targets.is_empty() {
                event.r#type = EventType::DQ;
            }
            connect(&[], &targets, &mut event.source_to_target)?;
        }
        Slot::NextEvents => event.next_events = value.names()?,
        Slot::RunId => event.run_id = text()?,
        Slot::Attempt => {
            let whole = value.number().ok().filter(|number| number.fract() == 0.0 && (0.0..=1e9).contains(number));
            event.attempt = Some(whole.ok_or_else(|| value.is_not("a whole number from 0 to 1,000,000,000"))? as i32);
        }
        Slot::Stage => event.stage = text()?,
        Slot::Task => event.task = text()?,
        Slot::StepId => event.step_id = text()?,
        Slot::BusinessDate => event.business_date = Some(parse_day(&value.text()?, options)?),
        Slot::StartedAt => event.started_at = Some(time()?),
        Slot::Metrics => return Err(value.is_not(r#"an object of numbers, such as {"rows": 1200}"#)),
        Slot::Labels => {
            let Json::Object(entries) = value else {
                return Err(value.is_not(r#"an object, such as {"customer": "acme"}"#));
            };
            let given = entries.iter().filter(|(_, value)| *value != Json::Null);
            event.labels = given.map(|(name, value)| (name.trim(), value.label())).collect();
        }
        Slot::Message => event.message = text()?,
        Slot::CycleId => event.cycle_id = text()?,
        Slot::Environment => event.environment = text()?,
        Slot::EventId => event.event_id = Text::new(value.text()?),
        Slot::Historical => {
            event.historical = match Key::of(&value.label()).as_bytes() {
                b"true" | b"1" => true,
                b"false" | b"0" => false,
                _ => return Err(value.is_not("true or false")),
            }
        }
        Slot::Topic if matches!(value.text()?.parse(), Ok(topic) if events::Topic::Status != topic) => {
            return Err(format!("a record of {value} is not an event; only those of \"status\" are"));
        }
        Slot::Topic if value.text()? != "status" => event.labels.insert("topic", value.label()),
        // Sources and targets make sense only together, and the receiver stamps its own time.
        Slot::Source | Slot::Target | Slot::ReceivedAt | Slot::Topic => {}
    }
    Ok(())
}
