//! What of the stored state is still true long after it was saved.

use events::Text;
use machine::{StateError, pack, split_key, unpack};

use super::job::{SERIES, SUMMARY, Summary};
use super::series::Series;

/// Takes one entry of a backup. Gives its job's name and the value to restore, if any: what was learned, with nothing
/// that would page for the past.
pub fn lasting(key: &[u8], value: &[u8]) -> Result<Option<(Text, Vec<u8>)>, StateError> {
    let (name, part, _) = split_key(key)?;
    let value = match part {
        SERIES => {
            let mut series: Series = unpack(value)?;
            (series.alarm, series.breached) = (None, false);
            pack(&series)
        }
        SUMMARY => {
            let mut summary: Summary = unpack(value)?;
            summary.standing.keep_only_last_success();
            summary.deadline.drop_schedule();
            summary.cadence.stand_down();
            pack(&summary)
        }
        _ => return Ok(None),
    };
    Ok(Some((name.into(), value)))
}
