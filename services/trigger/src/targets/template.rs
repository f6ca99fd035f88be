//! Request bodies with `{{field}}` in them. A field's text is escaped for the body's format, and never read again.

use events::Refresh;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

const FIELDS: [&str; 8] = ["refresh", "refresh_id", "business_date", "attempt", "time", "owner", "message", "inputs"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    Form,
    Xml,
    Plain,
}

impl Format {
    pub fn of(content_type: &str) -> Format {
        let media = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        match media.rsplit(['/', '+']).next() {
            Some("json") => Format::Json,
            Some("x-www-form-urlencoded") => Format::Form,
            Some("xml" | "html") => Format::Xml,
            _ => Format::Plain,
        }
    }

    fn escape(self, text: &str) -> String {
        match self {
            Format::Json => {
                let quoted = Value::from(text).to_string();
                quoted[1..quoted.len() - 1].to_owned()
            }
            Format::Form => utf8_percent_encode(text, NON_ALPHANUMERIC).to_string(),
            Format::Xml => text.chars().fold(String::new(), |mut escaped, letter| {
                match letter {
                    '&' | '<' | '>' | '"' | '\'' => escaped += &format!("&#{};", u32::from(letter)),
                    _ if letter.is_control() => escaped.push(' '),
                    _ => escaped.push(letter),
                }
                escaped
            }),
            Format::Plain => text.to_owned(),
        }
    }
}

/// The fields of one refresh.
pub struct Fields(Value);

impl Fields {
    pub fn of(refresh: &Refresh) -> Fields {
        Fields(serde_json::to_value(refresh).expect("a record is plain data"))
    }

    /// For trying a template out. Its texts are not JSON by themselves, so a field outside quotes shows.
    pub fn sample() -> Fields {
        let fields = FIELDS.map(|name| (name.to_owned(), if name == "attempt" { 1.into() } else { "text".into() }));
        Fields(Value::Object(fields.into_iter().collect()))
    }

    fn get(&self, name: &str) -> Result<&Value, String> {
        match name.trim() {
            name if FIELDS.contains(&name) => Ok(&self.0[name]),
            name => Err(format!("a template has no field {{{{{name}}}}}: there are {}", FIELDS.join(", "))),
        }
    }

    pub fn fill_text(&self, template: &str, format: Format) -> Result<String, String> {
        let (mut filled, mut rest) = (String::new(), template);
        while let Some((before, after)) = rest.split_once("{{") {
            let (name, after) = after.split_once("}}").ok_or("a template has a {{ with no }}")?;
            let text = match self.get(name)? {
                Value::Null => String::new(),
                Value::String(text) => text.clone(),
                Value::Array(inputs) => {
                    inputs.iter().filter_map(|input| input["name"].as_str()).collect::<Vec<_>>().join(", ")
                }
                other => other.to_string(),
            };
            filled += before;
            filled += &format.escape(&text);
            rest = after;
        }
        Ok(filled + rest)
    }

    /// A string that is one field and nothing else becomes that field's own JSON value.
    pub fn fill_json(&self, template: &Value) -> Result<Value, String> {
        match template {
            Value::String(text) => match text.strip_prefix("{{").and_then(|text| text.strip_suffix("}}")) {
                Some(name) if !name.contains("{{") => self.get(name).cloned(),
                _ => self.fill_text(text, Format::Plain).map(Value::from),
            },
            Value::Array(items) => items.iter().map(|item| self.fill_json(item)).collect(),
            Value::Object(entries) => entries.iter().map(|(key, item)| Ok((key, self.fill_json(item)?))).collect(),
            other => Ok(other.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use events::RefreshInput;
    use serde_json::json;

    use super::*;

    const AWKWARD: &str = "a\"b\\ & <c>=\n{{owner}}";

    fn fields() -> Fields {
        let inputs = ["A", "B"].map(|name| RefreshInput { name: name.into(), ..RefreshInput::default() }).into();
        Fields::of(&Refresh { message: AWKWARD.into(), attempt: Some(2), inputs, ..Refresh::default() })
    }

    #[test]
    fn text_stays_text_in_each_format() {
        let fill = |template, content_type| fields().fill_text(template, Format::of(content_type)).unwrap();
        let json = fill(r#"{"m": "{{message}}", "n": {{ attempt }}}"#, "Application/JSON; charset=utf-8");
        assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), json!({"m": AWKWARD, "n": 2}));
        let form = fill("m={{message}}&i={{inputs}}", "application/x-www-form-urlencoded");
        let pairs: Vec<_> = url::form_urlencoded::parse(form.as_bytes()).into_owned().collect();
        assert_eq!(pairs, [("m".into(), AWKWARD.into()), ("i".into(), "A, B".into())]);
        let xml = fill("<m>{{message}}</m>", "application/soap+xml");
        assert_eq!(xml, "<m>a&#34;b\\ &#38; &#60;c&#62;= {{owner}}</m>");
    }

    #[test]
    fn a_lone_field_keeps_its_type() {
        let template = json!({"n": "{{attempt}}", "d": "{{business_date}}", "t": ["{{attempt}} of {{inputs}}", true]});
        assert_eq!(fields().fill_json(&template).unwrap(), json!({"n": 2, "d": null, "t": ["2 of A, B", true]}));
    }
}
