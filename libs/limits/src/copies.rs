//! Lets one of a run's parallel copies stand for them all, so that they do not flush a series' history.

use serde::{Deserialize, Serialize};

/// Runs whose copies can arrive interleaved.
const OPEN_RUNS: usize = 4;

/// The copy is drawn at random from as many as the last runs had. The first to finish would be the fastest and the
/// smallest, and their mean would hide how much copies differ.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Copies(Vec<Run>);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Run {
    id: u64,
    seen: u32,
    chosen: u32,
}

impl Copies {
    /// Counts one more copy of the run, and says whether it is the one to learn from.
    pub fn choose(&mut self, id: u64) -> bool {
        let at = self.0.iter().position(|run| run.id == id).unwrap_or_else(|| self.open(id));
        let run = &mut self.0[at];
        run.seen = run.seen.saturating_add(1);
        run.seen == run.chosen
    }

    fn open(&mut self, id: u64) -> usize {
        let likely = self.0.iter().map(|run| run.seen).min().unwrap_or(1);
        let draw = (id.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) * u64::from(likely);
        if self.0.len() == OPEN_RUNS {
            self.0.remove(0);
        }
        self.0.push(Run { id, seen: 0, chosen: 1 + (draw >> 32) as u32 });
        self.0.len() - 1
    }
}
