//! Which jobs a publishing token speaks for.
//!
//! Where the patterns of several squads match a job, it belongs to the most exact. So a squad can be given `*`, and
//! still not speak for the jobs that others have named.

use std::sync::Arc;

use anyhow::Result;
use events::Text;
use globset::{Candidate, GlobSet, GlobSetBuilder};
use service::JobScope;

use crate::config::{JobPattern, Token};

#[derive(Debug)]
struct Claim {
    own: GlobSet,
    /// Other squads' patterns that are more exact than `own`.
    rivals: GlobSet,
}

#[derive(Debug)]
struct Scope {
    token: Text,
    patterns: String,
    claims: Vec<Claim>,
}

/// How many characters come before the first wildcard, and then how many more are fixed.
fn exactness(pattern: &JobPattern) -> (usize, usize) {
    let text = pattern.0.glob();
    (text.find(['*', '?', '[', '{']).unwrap_or(usize::MAX), text.bytes().filter(|&byte| byte != b'*').count())
}

fn set_of<'a>(patterns: impl IntoIterator<Item = &'a JobPattern>) -> Result<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        set.add(pattern.0.clone());
    }
    Ok(set.build()?)
}

/// A token that several squads share has no rivals, and is nobody's rival.
pub fn scope_of(token: &Token, all: &[Token]) -> Result<Arc<dyn JobScope>> {
    let is_rival = |other: &&Token| token.squad.is_some() && other.squad.is_some() && other.squad != token.squad;
    let rivals = || all.iter().filter(is_rival).flat_map(|other| other.jobs.iter().map(move |job| (other, job)));
    let mut claims = Vec::new();
    for own in &token.jobs {
        if let Some((other, _)) = rivals().find(|(_, job)| job.0 == own.0) {
            anyhow::bail!(
                "the tokens {} and {} are of different squads, and both have {}",
                token.name,
                other.name,
                own.0
            );
        }
        let ahead = rivals().map(|(_, job)| job).filter(|job| exactness(job) >= exactness(own));
        claims.push(Claim { own: set_of([own])?, rivals: set_of(ahead)? });
    }
    let patterns = token.jobs.iter().map(|job| job.0.glob()).collect::<Vec<_>>().join(", ");
    Ok(Arc::new(Scope { token: token.name.clone(), patterns, claims }))
}

impl JobScope for Scope {
    fn check(&self, job: &str) -> Result<(), String> {
        let name = Candidate::new(job);
        let mut matching = self.claims.iter().filter(|claim| claim.own.is_match_candidate(&name)).peekable();
        if matching.peek().is_none() {
            return Err(format!("the token {} cannot speak for {job:?}: its `jobs` are {}", self.token, self.patterns));
        }
        match matching.any(|claim| !claim.rivals.is_match_candidate(&name)) {
            true => Ok(()),
            false => Err(format!("the token {} cannot speak for {job:?}, which is another squad's", self.token)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(entries: &[&str]) -> Vec<Token> {
        let parse = |entry| toml::from_str(&format!("secret = 'x'\naccess = 'publish'\n{entry}")).unwrap();
        entries.iter().map(parse).collect()
    }

    #[test]
    fn a_job_belongs_to_the_squad_with_the_most_exact_pattern() {
        let all = tokens(&[
            "name = 'rest'\nsquad = 'R'\njobs = ['*', 'Bload7']",
            "name = 'banana'\nsquad = 'B'\njobs = ['Bload*']",
            "name = 'sales'\nsquad = 'S'",
            "name = 'sales-eu'\nsquad = 'E'",
            "name = 'airflow'\njobs = ['*']",
        ]);
        for (job, expected) in [
            ("Bload1", "banana"),
            ("Bload1/../x", "banana"),
            ("Bload7", "rest"),
            ("sales.daily", "sales"),
            ("sales_eu/daily", "sales"),
            ("sales-eu.daily", "sales-eu"),
            ("salesman", "rest"),
        ] {
            let speaks = |token: &&Token| scope_of(token, &all).unwrap().check(job).is_ok();
            let speakers: Vec<_> = all.iter().filter(speaks).map(|token| token.name.as_str()).collect();
            assert_eq!(speakers, [expected, "airflow"], "{job}");
        }
    }

    #[test]
    fn two_squads_cannot_have_one_pattern_but_two_tokens_of_a_squad_can() {
        let entry = |name, squad| format!("name = '{name}'\nsquad = '{squad}'\njobs = ['a*']");
        let rotating = tokens(&[&entry("old", "A"), &entry("new", "A")]);
        assert!(scope_of(&rotating[0], &rotating).unwrap().check("a1").is_ok());
        let clashing = tokens(&[&entry("one", "A"), &entry("two", "B")]);
        assert!(scope_of(&clashing[0], &clashing).unwrap_err().to_string().contains("both have a*"));
    }
}
