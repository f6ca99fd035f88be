//! The commands that a job's page offers.

use events::Action;
use maud::{Markup, html};

use crate::ui::chart::Series;
use crate::ui::forms::Button;
use crate::ui::metric_title;

const MUTES: [(&str, &str); 4] = [("1h", "1 hour"), ("8h", "8 hours"), ("1d", "1 day"), ("1w", "1 week")];

pub(super) fn baseline_buttons(job: &str, [stage, task]: [Option<&str>; 2], series: &[Series]) -> Markup {
    let narrowed = [("stage", stage), ("task", task)];
    let button = |label, effect, action| Button { label, effect, action, subject: job, narrowed: &narrowed };
    let accept = button("Accept new normal", "Takes the latest values as normal from now on.", Action::Accept);
    let rebuild = button("Rebuild baseline", "Learns the limits again from past runs.", Action::Rebuild);
    let metrics = html! {
        label { "Metric" select name="metric" {
            option value="" { "All metrics" }
            @for series in series { option value=(series.metric) { (metric_title(&series.metric)) } }
        } }
    };
    html! {
        (accept.with(metrics.clone()))
        (rebuild.with(html! { (metrics) label { "From the runs since" input type="date" name="since"; } }))
    }
}

pub(super) fn service_buttons(job: &str, is_muted: bool) -> Markup {
    let button = |label, effect, action| Button { label, effect, action, subject: job, narrowed: &[] };
    let spans = html! {
        label { "For" select name="for" { @for (span, name) in MUTES { option value=(span) { (name) } } } }
    };
    html! {
        @if is_muted {
            (button("Unmute", "Lets the job page again.", Action::Unmute))
        } @else {
            (button("Mute", "Stops the job from paging for a time. It is still watched.", Action::Mute).with(spans))
        }
        (button("Retire", "Stops watching the job, and forgets its limits.", Action::Retire))
    }
}
