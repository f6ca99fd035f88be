//! What the demo stages for someone who has just started it, and what it tells them.

use super::simulation::HUNG_SECONDS;
use super::warehouse::Trouble;

pub const ROUND_SECONDS: f64 = 120.0;
/// The jobs that went wrong stay out of the rounds before this one, which leaves time to look at them.
const RECOVERY_ROUND: i64 = (HUNG_SECONDS / ROUND_SECONDS) as i64 + 1;

/// Whether a job runs in a round, and then with what trouble.
pub fn plan(round: i64, job: &str) -> Option<Option<Trouble>> {
    let trouble = match job {
        "online_loyalty" => Some(Trouble::Slow(3.5)),
        "online_clicks" => Some(Trouble::Rows(0.0)),
        "online_slots" => Some(Trouble::Hangs),
        "online_stock_check" => Some(Trouble::CheckFails),
        "online_stock" => None,
        _ => return Some(None),
    };
    match round {
        0 => Some(trouble),
        1..RECOVERY_ROUND => None,
        _ => Some(None),
    }
}

pub struct Cue {
    /// Since the first round began.
    pub seconds: f64,
    pub words: &'static str,
    /// A path on the dashboard.
    pub page: &'static str,
}

pub const CUES: &[Cue] = &[
    Cue { seconds: 0.0, words: "The daytime loads are starting.", page: "/" },
    Cue {
        seconds: 14.0,
        words: "online_sales has loaded. sales-cube waits until its check has passed.",
        page: "/refresh?name=sales-cube",
    },
    Cue {
        seconds: 24.0,
        words: "online_stock_check has failed, so stock-report is blocked: nobody is shown bad data.",
        page: "/refresh?name=stock-report",
    },
    Cue {
        seconds: 30.0,
        words: "online_clicks says that it completed, but it wrote no rows. That is an outlier.",
        page: "/job?name=online_clicks",
    },
    Cue {
        seconds: 38.0,
        words: "online_loyalty took over three times as long as usual. It was in Alert before it ended.",
        page: "/job?name=online_loyalty",
    },
    Cue {
        seconds: 42.0,
        words: "online_slots has hung. It sends nothing, yet it is in Alert.",
        page: "/job?name=online_slots",
    },
    Cue {
        seconds: 48.0,
        words: "The history has weekends, month ends, a doubled load, a lasting change and a disk that is filling up.",
        page: "/job?name=pos_transactions",
    },
    Cue {
        seconds: 54.0,
        words: "Loads go on every two minutes, and those that went wrong recover in ten. Ctrl-C stops the demo.",
        page: "/lineage",
    },
    Cue {
        seconds: RECOVERY_ROUND as f64 * ROUND_SECONDS + 35.0,
        words: "Every load has run again, and all is well.",
        page: "/",
    },
];
