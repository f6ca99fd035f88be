//! Reads input into a batch, on behalf of whoever sent it.

use events::Status;
use formats::Options;
use service::Caller;

use crate::LARGEST_BODY;
use crate::intake::{Admitted, Intake, Refusal};

/// A body of terse rows grows tenfold once every event has its id and times.
const LARGEST_BATCH: usize = 2 * LARGEST_BODY;

impl Admitted {
    /// A squad's token fixes the owner, and speaks only for that squad's jobs.
    pub fn push_from(&mut self, caller: &Caller, mut event: Status) -> Result<(), Refusal> {
        if let Some(jobs) = &caller.jobs {
            jobs.check(&event.name).map_err(Refusal::Forbidden)?;
        }
        if caller.squad.is_some() {
            event.owner.clone_from(&caller.squad);
        }
        self.push(event)?;
        if self.batch.as_bytes().len() > LARGEST_BATCH { Err(Refusal::TooMany) } else { Ok(()) }
    }
}

impl Intake {
    /// Reads all of the input's events or none. `caller` is absent for local files.
    pub fn admit(&self, input: &[u8], options: &Options, caller: Option<&Caller>) -> Result<Admitted, Refusal> {
        let (mut admitted, mut taken) = (Admitted::default(), Ok(()));
        let report = formats::read_each(input, options, |event| {
            if taken.is_ok() {
                taken = match caller {
                    Some(caller) => admitted.push_from(caller, event),
                    None => admitted.push(event).map_err(Refusal::from),
                };
            }
        });
        admitted.warnings = report.into_result().map_err(|problems| self.refuse(Refusal::Invalid(problems)))?;
        taken.map(|()| admitted).map_err(|refusal| self.refuse(refusal))
    }
}
