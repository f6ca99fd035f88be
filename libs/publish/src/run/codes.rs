//! What a return code means.

use std::ops::RangeInclusive;
use std::str::FromStr;

use events::{Outcome, Phase};

/// `1-4,8=Warning`
#[derive(Clone)]
pub struct CodeRule {
    codes: Vec<RangeInclusive<u8>>,
    status: Phase,
    pub outcome: Option<Outcome>,
}

impl FromStr for CodeRule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (codes, result) = text.split_once('=').ok_or("expected CODES=RESULT, such as 1-4,8=Completed")?;
        let range = |part: &str| {
            let (low, high) = part.split_once('-').unwrap_or((part, part));
            Some(low.trim().parse().ok()?..=high.trim().parse().ok()?).filter(|range| !range.is_empty())
        };
        let codes = codes.split(',').map(range).collect::<Option<_>>().ok_or("codes are from 0 to 255, as in 1-4,8")?;
        match (formats::parse_status(result), formats::parse_outcome(result)) {
            (Ok(status), _) if status.is_end() => Ok(CodeRule { codes, status, outcome: None }),
            (_, Ok(outcome)) => Ok(CodeRule { codes, status: Phase::Completed, outcome: Some(outcome) }),
            _ => Err("the result is one of Completed, Failed, Aborted, Pass, Warning and Fail"),
        }
    }
}

/// The last rule that names the code wins. A check that does not complete has not passed.
pub fn meaning(code: u8, rules: &[CodeRule], is_check: bool) -> (Phase, Option<Outcome>) {
    let rule = rules.iter().rfind(|rule| rule.codes.iter().any(|range| range.contains(&code)));
    let status = rule.map_or(if code == 0 { Phase::Completed } else { Phase::Failed }, |rule| rule.status);
    let implied = if status == Phase::Completed { Outcome::Pass } else { Outcome::Fail };
    (status, rule.and_then(|rule| rule.outcome).or(is_check.then_some(implied)))
}
