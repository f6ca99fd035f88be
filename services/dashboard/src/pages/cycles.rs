//! Load cycles: the list, and one cycle's runs.

use anyhow::Result;
use events::{Run, Text, Time, words};
use maud::{Markup, html};
use rusqlite::Row;
use serde::{Deserialize, Serialize};

use super::run_rows::{RunRow, run_table};
use super::{Page, Refusal, next_page};
use crate::clock::{Clock, day_words};
use crate::links;
use crate::projection::CycleKind;
use crate::standing::Standing;
use crate::store::{Db, Totals, text};
use crate::ui::{self, Ui};

const CYCLES_LISTED: u32 = 40;
const RUNS_LISTED: u32 = 100;

macro_rules! select_cycles {
    ($rest:literal) => {
        concat!(
            "SELECT id, kind, name, first, last, totals, (SELECT count(*) FROM cycle_faults WHERE cycle = id)
             FROM cycles ",
            $rest
        )
    };
}

#[derive(Serialize)]
struct Cycle {
    #[serde(skip)]
    id: i64,
    kind: CycleKind,
    name: Text,
    standing: Standing,
    first_start: Time,
    last_end: Time,
    /// Jobs and checks that failed and have not succeeded in it since.
    failing: i64,
    #[serde(flatten)]
    totals: Totals,
}

impl Cycle {
    fn read(row: &Row) -> Result<Cycle> {
        let (totals, failing) = (Totals::read(row, 5)?, row.get(6)?);
        let standings = [
            (failing, Standing::Failed),
            (totals.running, Standing::Running),
            (totals.abnormal, Standing::Abnormal),
            (totals.checks_warned, Standing::Warning),
        ];
        Ok(Cycle {
            id: row.get(0)?,
            kind: row.get_ref(1)?.as_str()?.parse()?,
            name: text(row, 2)?.unwrap_or_default(),
            standing: standings
                .into_iter()
                .find(|(count, _)| *count > 0)
                .map_or(Standing::OK, |(_, standing)| standing),
            first_start: Time(row.get(3)?),
            last_end: Time(row.get(4)?),
            failing,
            totals,
        })
    }

    fn title(&self) -> String {
        self.name
            .parse()
            .ok()
            .filter(|_| self.kind != CycleKind::CycleId)
            .map_or_else(|| self.name.to_string(), day_words)
    }

    fn kind_words(&self) -> &'static str {
        match self.kind {
            CycleKind::CycleId => "cycle",
            CycleKind::BusinessDate => "business date",
            CycleKind::Day => "undated runs",
        }
    }

    fn link(&self, offset: u32) -> String {
        links::to(
            "/cycle",
            CycleQuery {
                kind: Some(self.kind),
                name: self.name.clone(),
                offset: Some(offset).filter(|offset| *offset > 0),
            },
        )
    }

    fn checks(&self) -> Option<String> {
        let Totals { checks_passed, checks_warned, checks_failed, .. } = self.totals;
        let parts = [(checks_passed, "passed"), (checks_warned, "warned"), (checks_failed, "failed")];
        let parts = parts
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{} {what}", ui::count(count)));
        parts.reduce(|all, part| format!("{all}, {part}"))
    }

    fn reject_pct(&self) -> Markup {
        ui::or_dash(self.totals.reject_pct().map(|pct| words::metric_value("reject_pct", pct)))
    }
}

#[derive(Deserialize)]
pub(crate) struct CyclesQuery {
    #[serde(default)]
    offset: u32,
}

#[derive(Serialize)]
pub(crate) struct Cycles {
    cycles: Vec<Cycle>,
    next_offset: Option<u32>,
}

impl Page for Cycles {
    type Query = CyclesQuery;
    const SECTION: &str = "/cycles";

    fn load(db: &Db, CyclesQuery { offset }: CyclesQuery, _: &Clock) -> Result<Cycles> {
        let mut cycles =
            db.all(select_cycles!("ORDER BY last DESC LIMIT ? OFFSET ?"), [CYCLES_LISTED + 1, offset], Cycle::read)?;
        Ok(Cycles { next_offset: next_page(&mut cycles, CYCLES_LISTED, offset), cycles })
    }

    fn title(&self) -> String {
        "Cycles".into()
    }

    fn is_live(&self) -> bool {
        true
    }

    fn render(&self, ui: &Ui) -> Markup {
        let rows = html! { @for cycle in &self.cycles { tr {
            td.tight { a.name href=(cycle.link(0)) { (cycle.title()) } span.tag { (cycle.kind_words()) } }
            td.tight { (ui::badge(cycle.standing)) }
            td.tight { (ui.time(cycle.first_start)) }
            td.num { (words::duration(cycle.last_end.seconds_since(cycle.first_start))) }
            td.num { (ui::count(cycle.totals.runs)) }
            td.num { (ui::or_dash((cycle.totals.failed > 0).then(|| ui::count(cycle.totals.failed)))) }
            td.num { (ui::count(cycle.totals.rows)) }
            td.num { (ui::count(cycle.totals.rows_rejected)) }
            td.num { (cycle.reject_pct()) }
            td.tight { (ui::or_dash(cycle.checks())) }
        } } };
        let headings =
            ["Cycle", "Status", "Began", "#Elapsed", "#Runs", "#Failed", "#Rows", "#Rejected", "#Of read", "Checks"];
        html! {
            (ui::heading(html! { "By cycle id, or else business date, or else day" }, "Cycles", html! {}, html! {}))
            section.card {
                @if self.cycles.is_empty() {
                    (ui::empty("No cycles yet", html! {
                        "Send " code { "cycle_id" }
                        " or " code { "business_date" } " with each event to group runs here."
                    }))
                } @else { (ui::table(&headings, rows)) }
            }
            @if let Some(offset) = self.next_offset {
                p { a.button href=(links::to("/cycles", [("offset", offset)])) { "Older cycles" } }
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CycleQuery {
    kind: Option<CycleKind>,
    name: Text,
    offset: Option<u32>,
}

#[derive(Serialize)]
pub(crate) struct CyclePage {
    cycle: Cycle,
    /// Worst first.
    runs: Vec<RunRow>,
    next_offset: Option<u32>,
}

impl Page for CyclePage {
    type Query = CycleQuery;
    const SECTION: &str = "/cycles";

    fn load(db: &Db, CycleQuery { kind, name, offset }: CycleQuery, _: &Clock) -> Result<CyclePage> {
        let select = select_cycles!("WHERE name = ? AND kind = coalesce(?, kind) ORDER BY kind");
        let cycle = db.first(select, (name.as_str(), kind.map(CycleKind::as_str)), Cycle::read)?;
        let cycle = cycle.ok_or_else(|| Refusal::missing("cycle", &name))?;
        let offset = offset.unwrap_or(0);
        let select = "SELECT record FROM runs WHERE cycle = ? ORDER BY standing, id LIMIT ? OFFSET ?";
        let mut runs = db.records::<Run>(select, (cycle.id, RUNS_LISTED + 1, offset))?;
        let next_offset = next_page(&mut runs, RUNS_LISTED, offset);
        Ok(CyclePage { cycle, runs: runs.iter().map(RunRow::of).collect(), next_offset })
    }

    fn title(&self) -> String {
        self.cycle.title()
    }

    fn is_live(&self) -> bool {
        self.cycle.totals.running > 0
    }

    fn render(&self, ui: &Ui) -> Markup {
        let (cycle, totals) = (&self.cycle, &self.cycle.totals);
        let more = html! {
            "Worst first" @if let Some(offset) = self.next_offset { " · " a href=(cycle.link(offset)) { "Next runs" } }
        };
        html! {
            @let above = html! { a href="/cycles" { "Cycles" } " / " (cycle.kind_words()) };
            (ui::heading(above, &cycle.title(), ui::badge(cycle.standing), html! {}))
            div.figures {
                (ui::figure("Runs", ui::count(totals.runs),
                    format!("{} failed, {} running", ui::count(totals.failed), ui::count(totals.running))))
                (ui::figure("Elapsed", words::duration(cycle.last_end.seconds_since(cycle.first_start)), html! {
                    "from " (ui.time(cycle.first_start))
                }))
                (ui::figure("Rows written", ui::count(totals.rows), format!("{} read", ui::count(totals.rows_read))))
                (ui::figure("Rows rejected", ui::count(totals.rows_rejected), html! {
                    (cycle.reject_pct()) " of rows read"
                }))
                (ui::figure("Checks", ui::count(totals.checks_passed + totals.checks_warned + totals.checks_failed),
                    cycle.checks().unwrap_or_default()))
            }
            (ui::card("Runs", more, run_table(&self.runs, true, ui)))
        }
    }
}
