//! Chat templates, in the dialect of Jinja that transformers gives them. With no loader, a template reaches no file.

use std::fmt::Write as _;
use std::io;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{anyhow, bail, Context, Result};
use minijinja::value::{Kwargs, Value};
use minijinja::{Environment, Error, ErrorKind};
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};

use crate::confined::{self, Outcome};

/// A template may run this many instructions, write and hold this many bytes, and take this long. Each limit comes with
/// an allowance for each byte of its input.
const FUEL: u64 = 1_000_000;
const FUEL_PER_BYTE: u64 = 100;
const OUTPUT: usize = 1 << 20;
const OUTPUT_PER_BYTE: usize = 16;
const MEMORY: usize = 16 << 20;
const MEMORY_PER_BYTE: usize = 128;
const TIME: Duration = Duration::from_secs(5);
const MICROSECONDS_PER_BYTE: u64 = 10;

/// Each template that passed its memory or its time, with the size of its input then. What it held is lost, so it gets
/// only so many tries at one size. A shorter conversation is not to blame for a longer one.
static LOSSES: Mutex<Vec<(String, usize)>> = Mutex::new(Vec::new());
const MOST_LOSSES: usize = 3;

pub fn render(source: &str, variables: &str) -> Result<String> {
    let (own_source, size) = (source.to_owned(), variables.len());
    let losses = || LOSSES.lock().unwrap_or_else(PoisonError::into_inner);
    if losses().iter().filter(|(known, length)| known == source && *length <= size).count() >= MOST_LOSSES {
        bail!("it has needed too much memory or time for {MOST_LOSSES} conversations that were no longer than this");
    }
    let context: serde_json::Value = serde_json::from_str(variables).context("its variables are not JSON")?;
    let memory = MEMORY.saturating_add(size.saturating_mul(MEMORY_PER_BYTE));
    let time = TIME + Duration::from_micros(MICROSECONDS_PER_BYTE * size as u64);
    let outcome = confined::run(memory, time, move || expand(&own_source, &context, size));
    let error = match outcome.context("it has no thread")? {
        Outcome::Done(text) => return text,
        Outcome::TooSlow => anyhow!("it runs for too long"),
        Outcome::TooLarge => anyhow!("it needs too much memory: more than {memory} bytes"),
    };
    losses().push((source.to_owned(), size));
    Err(error)
}

/// `size` is that of the context as JSON.
fn expand(source: &str, context: &serde_json::Value, size: usize) -> Result<String> {
    // Jinja reads every kind of line end as "\n".
    let source = without_generation_tags(&source.replace("\r\n", "\n"));
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_recursion_limit(100);
    environment.set_fuel(Some(FUEL + FUEL_PER_BYTE * size as u64));
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_function("raise_exception", |message: String| Err::<(), _>(refusal(message)));
    environment.add_function("strftime_now", strftime_now);
    environment.add_filter("tojson", tojson);

    let mut output = Bounded { bytes: Vec::new(), most: OUTPUT + OUTPUT_PER_BYTE * size };
    let rendered = environment
        .template_from_named_str("template", &source)
        .and_then(|template| template.render_captured_to(context, &mut output).map(drop));
    match rendered {
        Ok(()) => Ok(String::from_utf8(output.bytes)?),
        Err(error) if error.kind() == ErrorKind::OutOfFuel => bail!("it runs for too long"),
        Err(error) if error.kind() == ErrorKind::WriteFailure => bail!("it writes more than {} bytes", output.most),
        Err(error) => Err(anyhow!("{error}")),
    }
}

/// `{% generation %}` marks the assistant's words for training, and changes no text.
fn without_generation_tags(source: &str) -> String {
    let rewrite = |part: &str| match part.split_once("%}") {
        Some((tag, _)) if tag.trim_matches(['-', '+', ' ']) == "generation" => {
            part.replacen("generation", "if true", 1)
        }
        Some((tag, _)) if tag.trim_matches(['-', '+', ' ']) == "endgeneration" => part.replacen("generation", "if", 1),
        _ => part.to_owned(),
    };
    source.split("{%").map(rewrite).collect::<Vec<_>>().join("{%")
}

fn refusal(message: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.to_string())
}

fn strftime_now(format: &str) -> Result<String, Error> {
    let mut text = String::new();
    write!(text, "{}", chrono::Utc::now().format(format)).map_err(|_| refusal("strftime_now has a wrong format"))?;
    Ok(text)
}

/// Writes what Python's `json.dumps` does, which is what models were trained on. Jinja's own filter escapes for HTML.
fn tojson(value: &Value, options: Kwargs) -> Result<String, Error> {
    let mut json = serde_json::to_value(value).map_err(refusal)?;
    if options.get::<Option<bool>>("sort_keys")? == Some(true) {
        json.sort_all_objects();
    }
    let mut bytes = Vec::new();
    let written = match options.get::<Option<u8>>("indent")? {
        Some(indent) => {
            let spaces = vec![b' '; indent.into()];
            json.serialize(&mut Serializer::with_formatter(&mut bytes, PrettyFormatter::with_indent(&spaces)))
        }
        None => {
            let given = options.get::<Option<Vec<String>>>("separators")?.and_then(|pair| pair.try_into().ok());
            let [item, key] = given.unwrap_or_else(|| [", ".to_owned(), ": ".to_owned()]);
            json.serialize(&mut Serializer::with_formatter(&mut bytes, Separators { item, key }))
        }
    };
    written.map_err(refusal)?;
    let text = String::from_utf8(bytes).map_err(refusal)?;
    if options.get::<Option<bool>>("ensure_ascii")? != Some(true) {
        return Ok(text);
    }
    let escape = |unit: u16| if unit < 128 { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") };
    Ok(text.encode_utf16().map(escape).collect())
}

struct Separators {
    item: String,
    key: String,
}

impl Formatter for Separators {
    fn begin_array_value<W: ?Sized + io::Write>(&mut self, writer: &mut W, first: bool) -> io::Result<()> {
        writer.write_all(if first { b"" } else { self.item.as_bytes() })
    }

    fn begin_object_key<W: ?Sized + io::Write>(&mut self, writer: &mut W, first: bool) -> io::Result<()> {
        self.begin_array_value(writer, first)
    }

    fn begin_object_value<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
        writer.write_all(self.key.as_bytes())
    }
}

struct Bounded {
    bytes: Vec<u8>,
    most: usize,
}

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.bytes.len() + bytes.len() > self.most {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
