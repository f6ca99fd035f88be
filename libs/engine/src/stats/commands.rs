//! What operators can tell stats about a job.

use std::collections::{BTreeMap, BTreeSet};

use events::{Action, Command, PastValue, Text};

use super::Step;
use super::config::Settings;
use super::job::{Job, Notes, Watch};
use super::judge::calendar_time;
use super::series::{Reading, Series};
use super::tracks::track_of;

impl Job {
    pub fn obey(&mut self, command: &Command, step: &mut Step) {
        let (_, watch, settings) = self.parts(step);
        watch.changed = true;
        match command.action {
            Action::Accept => self.accept(command, step),
            Action::Exclude => watch.exclude(command, settings, step),
            Action::Rebuild => watch.rebuild(command, settings, step),
            Action::Mute => {
                watch.summary.muted_until = command.until;
                watch.summary.heard = Some(step.now);
            }
            Action::Unmute => watch.summary.muted_until = None,
            Action::Retire => {
                self.forget(step);
                // Remembered, or a job that is named with a `due` would be awaited again at the next start.
                self.watch.summary.retired = true;
                self.watch.summary.heard = Some(step.now);
            }
            _ => {}
        }
    }

    /// The accepted runs are published again, so that a refresh that they held back can go.
    fn accept(&mut self, command: &Command, step: &mut Step) {
        let (runs, watch, settings) = self.parts(step);
        let mut accepted = BTreeSet::new();
        let mut no_longer_usual = BTreeSet::new();
        watch.tracks.change_all(|track, series| {
            if concerns(command, series) {
                let was_usual = series.is_usual();
                accepted.extend(series.accept(&settings.limits).map(|at| (track, series.metric.clone(), at)));
                no_longer_usual.extend((was_usual && !series.is_usual()).then(|| (track, series.metric.clone())));
                series.changed = true;
            }
        });
        if command.metric.is_none() && command.stage.is_none() && command.task.is_none() {
            watch.summary.standing.acknowledge();
        }
        let clear = |run: &events::Run, notes: &mut Notes| {
            let track = track_of(&run.stage, &run.task, &run.labels, &settings.group_by);
            let missing = notes.missing.extract_if(.., |metric| no_longer_usual.contains(&(track, metric.clone())));
            let mut changed = missing.count() > 0;
            for judged in &mut notes.judged {
                let metric = Text::from(judged.metric());
                // Up to its end, as the start may have arrived only after the value was judged.
                let times =
                    (track, metric.clone(), calendar_time(run).min(step.now))..=(track, metric.clone(), run.time);
                changed |= accepted.range(times).next().is_some() && judged.outlier.take().is_some();
            }
            changed
        };
        let mut revisions = Vec::new();
        runs.amend(step.name, step.now, clear, |change| {
            revisions.push(watch.as_published(change.run, change.notes, change.closure));
        });
        step.out.extend(revisions.into_iter().map(Into::into));
    }
}

fn concerns(command: &Command, series: &Series) -> bool {
    let fits =
        |wanted: &Option<Text>, actual: Option<&Text>| wanted.as_ref().is_none_or(|wanted| Some(wanted) == actual);
    fits(&command.metric, Some(&series.metric))
        && fits(&command.stage, series.part.as_ref().and_then(|part| part[0].as_ref()))
        && fits(&command.task, series.part.as_ref().and_then(|part| part[1].as_ref()))
}

fn by_series<'a>(command: &'a Command, settings: &Settings) -> BTreeMap<(u64, &'a Text), Vec<&'a PastValue>> {
    let mut series = BTreeMap::<_, Vec<_>>::new();
    for past in command.history.iter().filter(|past| past.value.is_finite()) {
        let track = track_of(&past.stage, &past.task, &past.labels, &settings.group_by);
        series.entry((track, &past.metric)).or_default().push(past);
    }
    series
}

impl Watch {
    /// Takes the values out where the baseline allows, which keeps what it knows from before the history given.
    fn exclude(&mut self, command: &Command, settings: &Settings, step: &Step) {
        for ((track, metric), values) in by_series(command, settings) {
            let Some(series) = self.tracks.find(track, metric) else { continue };
            series.changed = true;
            let mut excluded = values.iter().filter(|past| past.excluded);
            if !excluded.all(|past| series.forget(past.time, past.value, &settings.limits)) {
                relearn(series, &values, settings, step);
            }
        }
    }

    fn rebuild(&mut self, command: &Command, settings: &Settings, step: &Step) {
        self.tracks.change_all(|_, series| {
            if concerns(command, series) {
                series.unlearn();
            }
        });
        for ((track, metric), values) in by_series(command, settings) {
            let new = || Series::new(metric, &values[0].stage, &values[0].task);
            if let Some(series) = self.tracks.find_or_add(track, metric, new) {
                relearn(series, &values, settings, step);
            }
        }
        self.summary.heard = self.summary.heard.or((!self.tracks.is_empty()).then_some(step.now));
    }
}

fn relearn(series: &mut Series, values: &[&PastValue], settings: &Settings, step: &Step) {
    series.unlearn();
    series.heard = step.now;
    for past in values.iter().filter(|past| !past.excluded) {
        let at = past.time.min(step.now);
        let sample = Reading::sample(&past.metric, at, past.value);
        let reading = Reading { sample, ended_at: at, business_date: past.business_date, historical: false, run: 0 };
        series.take(reading, &settings.limits);
    }
}
