//! The cases that every language runs. tests/shared/README.md has the format.

use std::fmt::Debug;
use std::fs;
use std::str::{FromStr, Split};
use std::time::Duration;

use omnifer::{DType, Options, Outputs, Precision, Result, Run, Session, Tensor, Value};

use crate::path;

struct Words<'a>(Split<'a, char>);

impl<'a> Words<'a> {
    fn word(&mut self) -> &'a str {
        self.0.next().unwrap()
    }

    fn number<T: FromStr<Err = E>, E: Debug>(&mut self) -> T {
        self.word().parse().unwrap()
    }

    fn bytes(&mut self) -> Vec<u8> {
        let digits = self.word();
        (1..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
    }

    fn rest(&mut self) -> String {
        self.0.by_ref().collect::<Vec<_>>().join(" ")
    }

    fn value(&mut self) -> Value<'static> {
        match self.word() {
            "none" => Value::None,
            "sequence" => Value::Sequence((0..self.number::<usize, _>()).map(|_| self.value()).collect()),
            "map" => {
                Value::Map { keys: self.value().into_tensor().unwrap(), values: self.value().into_tensor().unwrap() }
            }
            _ => self.tensor().unwrap().into(),
        }
    }

    fn tensor(&mut self) -> Result<Tensor<'static>> {
        let dtype = DType::from_code(self.number());
        let shape: Vec<usize> = (0..self.number::<usize, _>()).map(|_| self.number()).collect();
        if dtype == DType::String {
            Tensor::from_strings(&(0..shape.iter().product()).map(|_: usize| self.bytes()).collect::<Vec<_>>(), &shape)
        } else {
            Tensor::from_bytes(dtype, &self.bytes(), &shape)?.to("cpu")
        }
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold("x".into(), |text, byte| format!("{text}{byte:02x}"))
}

fn spaced(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| " ".to_owned() + &item.to_string()).collect()
}

fn encode(value: &Value) -> String {
    match value {
        Value::Tensor(tensor) => {
            let elements = match tensor.dtype() {
                DType::String => spaced(tensor.to_strings().unwrap().iter().map(|text| hex(text.as_bytes()))),
                _ => spaced([hex(tensor.as_bytes().unwrap())]),
            };
            format!("tensor {} {}{}{elements}", tensor.dtype() as u32, tensor.rank(), spaced(tensor.shape()))
        }
        Value::Sequence(items) => format!("sequence {}{}", items.len(), spaced(items.iter().map(encode))),
        Value::Map { keys, values } => format!("map {} {}", encode(&keys.into()), encode(&values.into())),
        _ => "none".into(),
    }
}

struct Runner {
    options: Options,
    session: Option<Session>,
    run: Option<Run<'static>>,
    outputs: Option<Outputs>,
}

impl Runner {
    fn step(&mut self, verb: &str, words: &mut Words) -> Result<()> {
        match (verb, &self.session, &mut self.run) {
            ("option", ..) => {
                let options = self.options.clone();
                self.options = match words.word() {
                    "device" => options.device(words.word()),
                    "precision" if words.word() == "strict" => options.precision(Precision::Strict),
                    "threads" => options.threads(words.number()),
                    "memory_limit" => options.memory_limit(words.number()),
                    "optimize" => options.optimize(words.word() == "1"),
                    key => panic!("unknown option {key}"),
                };
            }
            ("open" | "open_bytes", ..) => {
                let model = path(words.word());
                let session = match verb {
                    "open" => self.options.open(model)?,
                    _ => self.options.open_bytes(&fs::read(model).unwrap())?,
                };
                self.run = Some(session.prepare(None::<(&str, Value)>)?);
                self.session = Some(session);
            }
            ("port", Some(session), _) => {
                let ports = if words.word() == "input" { session.inputs() } else { session.outputs() };
                let port = &ports[words.number::<usize, _>()];
                let (shape, required) = (port.shape.as_ref().unwrap(), u8::from(port.required));
                let actual = format!("{} {} {required} {}{}", port.name, port.type_name, shape.len(), spaced(shape));
                assert_eq!(actual, words.rest());
            }
            ("metadata", Some(session), _) => assert_eq!(session.metadata()[words.word()].as_bytes(), words.bytes()),
            ("input", _, Some(run)) => _ = run.input(words.word(), words.value())?,
            ("want", _, Some(run)) => _ = run.want(words.word())?,
            ("timeout", _, Some(run)) => _ = run.timeout(Duration::from_secs_f64(words.number()))?,
            ("run", _, Some(run)) => assert_eq!(self.outputs.insert(run.execute()?).iter().len(), words.number()),
            ("output", ..) => {
                let (name, value) = self.outputs.as_ref().unwrap().iter().nth(words.number()).unwrap();
                assert_eq!(format!("{name} {}", encode(value)), words.rest());
            }
            _ => panic!("unknown line {verb}"),
        }
        Ok(())
    }
}

#[test]
fn every_shared_case_passes() {
    let text = fs::read_to_string(path("cases.txt")).unwrap();
    assert!(text.ends_with("\nend\n"));
    for case in text.split_terminator("\nend\n") {
        println!("{}", case.lines().next().unwrap());
        let mut runner = Runner { options: Options::new().device("cpu"), session: None, run: None, outputs: None };
        let mut outcome: Result<()> = Ok(());
        for line in case.lines().skip(1) {
            let mut words = Words(line.split(' '));
            match words.word() {
                "error" => {
                    let error = std::mem::replace(&mut outcome, Ok(())).unwrap_err();
                    assert!(
                        error.kind() as u32 == words.number() && error.to_string().contains(words.word()),
                        "{error:?}"
                    );
                }
                verb => outcome = outcome.and_then(|()| runner.step(verb, &mut words)),
            }
        }
        outcome.unwrap();
    }
}
