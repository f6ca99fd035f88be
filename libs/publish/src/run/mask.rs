//! A command line, fit to be recorded.

use regex::Regex;

const MASK: &str = "***";

/// Part of a name whose value is a secret.
const SECRET: &str = "(?:pass|pwd|pswd|secret|token|credential|creds|auth|signature|cookie|key)";

/// Where a secret ends cannot be known, so the rest of its argument is masked with it.
pub fn masked(command: &[String], environment: impl Iterator<Item = (String, String)>) -> String {
    let pattern = |parts: &[&str]| Regex::new(&format!("(?i){}", parts.join("|").replace("SECRET", SECRET))).unwrap();
    // Each pattern's group ends where the secret starts.
    let before_secret = pattern(&[
        r#"(SECRET[a-z0-9_.-]*["'\\]*[ ]*[=:][ ]*)"#,
        r"((?:^|[ \t\n])--?[a-z0-9_.-]*SECRET[a-z0-9_.-]*[ \t]+)",
        r"((?:password|identified by|bearer)[ \t]+)",
        r"(://[^/:@ ]*:)[^ ]*@",
        r"(://)[^/:@ ]{20,}@",
        r"(https?://[^/ ]+[/?])",
        r"((?:^|[ =:])[a-z0-9_$#]+[/:])[^/@ ][^@ ]*@",
        r"((?:^|[ /])(?:sqlplus|sqlldr|expdp|impdp) [^/]*/)",
        r"((?:^| )(?:-u ?|--user[ =])[^ :]+:)",
        r"( -(?:p|pw|w|a) ?)",
    ]);
    let takes_secret = pattern(&[r"^--?[a-z0-9_.-]*SECRET[a-z0-9_.-]*$", "^[a-z_.]*(?:password|secret_access_key)$"]);
    let secret_name = pattern(&["SECRET"]);
    let is_secret = |name: &str| secret_name.is_match(name) && !matches!(name, "PWD" | "OLDPWD");
    let known: Vec<_> = environment.filter(|(name, value)| is_secret(name) && value.len() >= 4).collect();

    let (mut words, mut previous, mut oracle) = (Vec::new(), "", false);
    for word in command {
        let after = |mark| word.find(mark).map(|at| at + 1);
        let found = before_secret.captures(word).and_then(|groups| groups.iter().skip(1).flatten().next());
        let is_word = ["-param", "-port", "-pro", "-path", "-print", "-Path"].iter().any(|flag| word.starts_with(flag));
        let is_attached = (word.starts_with("-p") || word.starts_with("-P")) && !is_word && !is_flag(word);
        let starts = [
            (takes_secret.is_match(previous) || matches!(previous, "-p" | "-P" | "-pw" | "-w" | "-a")).then_some(0),
            after(':').filter(|_| matches!(previous, "-u" | "--user")),
            after('/').filter(|_| oracle && !word.starts_with(['@', '/'])),
            is_attached.then_some(2),
            found.map(|group| group.end()),
        ];
        let starts = starts.into_iter().flatten().chain(known.iter().filter_map(|(_, value)| word.find(value)));
        let shown =
            starts.filter(|at| *at < word.len()).min().map_or_else(|| word.clone(), |at| word[..at].to_owned() + MASK);
        words.push(if shown.is_empty() || shown.contains(char::is_whitespace) { format!("'{shown}'") } else { shown });
        oracle |= ["sqlplus", "sqlldr", "expdp", "impdp"].iter().any(|tool| word.ends_with(tool));
        previous = word;
    }
    words.join(" ")
}

/// Spelt like `-p` with a password attached, but the password is the next argument.
fn is_flag(word: &str) -> bool {
    ["-pw", "-pwd", "-pass", "-passwd", "-password"].iter().any(|flag| word.eq_ignore_ascii_case(flag))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mask(command: &str) -> String {
        let environment =
            [("PGPASSWORD", "from-env"), ("PWD", "/data")].map(|(name, value)| (name.into(), value.into()));
        masked(&command.split('|').map(String::from).collect::<Vec<_>>(), environment.into_iter())
    }

    #[test]
    fn secrets_are_masked_however_they_are_passed() {
        for (command, recorded) in [
            ("load|--password|hunter2|--day|3", "load --password *** --day 3"),
            ("load|--api-key=hunter 2|DB_PWD=hunter2", "load --api-key=*** DB_PWD=***"),
            ("dsjob|-password|hunter2|-param|Day=3", "dsjob -password *** -param Day=3"),
            ("mysql|-phunter2|-P|hunter2", "mysql -p*** -P ***"),
            ("psql|postgres://me:hun@ter/2@db/x", "psql postgres://me:***"),
            ("curl|-u|me:hunter2|-H|Authorization: Basic aHVudGVy", "curl -u me:*** -H 'Authorization: ***'"),
            ("curl|https://hooks.example/T0/hunter2", "curl https://hooks.example/***"),
            ("sqlplus|-s|scott/hunter2|@/sql/a.sql", "sqlplus -s scott/*** @/sql/a.sql"),
            ("tool|userid=scott/hunter2@orcl", "tool userid=scott/***"),
            ("odbc|Server=db;Pwd={a;b};Port=1", "odbc Server=db;Pwd=***"),
            (r#"dbt|--vars|{"db_secret": "hunter2"}"#, r#"dbt --vars '{"db_secret": ***'"#),
            ("sh|-c|load --token hunter2 && true", "sh -c 'load --token ***'"),
            ("sh|-c|mysql -phunter2", "sh -c 'mysql -p***'"),
            ("sql|alter user x identified by hunter2", "sql 'alter user x identified by ***'"),
            ("load|from-env", "load ***"),
        ] {
            assert_eq!(mask(command), recorded);
        }
    }

    #[test]
    fn ordinary_parameters_are_kept() {
        let command = "/data/load.sh|--date|2027-01-02|s3://bucket/a/b.csv|-n|5|me@example.org|mode=full";
        assert_eq!(mask(command), command.replace('|', " "));
    }
}
