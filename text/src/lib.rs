//! The text work of Omnifer's generator, behind a C interface that only libomnifer uses.
//!
//! A function that takes a `Sink` gives it the result and returns true, or gives it a message and returns false.
//!
//! # Safety
//! Pointers are not null, and handles are this library's and not yet released. A tokenizer may be shared by threads; the
//! other handles serve one thread at a time.
#![allow(clippy::missing_safety_doc)] // The rules above hold for every function.

mod confined;
mod decoding;
mod grammar;
mod template;
mod tokenizer;

use std::ffi::c_void;
use std::panic::{catch_unwind, AssertUnwindSafe};

use anyhow::{anyhow, Context, Result};

use decoding::Decoding;
use grammar::Grammar;
use tokenizer::Tokenizer;

/// Rises with each change of this interface.
pub const OMT_INTERFACE_VERSION: u32 = 1;

/// Receives bytes, which last only for the call.
#[repr(C)]
pub struct Sink {
    pub write: unsafe extern "C" fn(context: *mut c_void, data: *const c_void, size: usize),
    pub context: *mut c_void,
}

/// Text that the caller lends. It is checked to be UTF-8.
#[repr(C)]
pub struct Bytes {
    pub data: *const c_void,
    pub size: usize,
}

impl Bytes {
    fn text(&self, what: &str) -> Result<&str> {
        std::str::from_utf8(lent(self.data.cast(), self.size)).with_context(|| format!("{what} is not UTF-8"))
    }
}

fn lent<'a, T>(data: *const T, count: usize) -> &'a [T] {
    if count == 0 {
        return &[];
    }
    // SAFETY: the caller lends that many for the length of the call.
    unsafe { std::slice::from_raw_parts(data, count) }
}

impl Sink {
    fn put<T>(&self, items: &[T]) {
        // SAFETY: the caller made the function for this context.
        unsafe { (self.write)(self.context, items.as_ptr().cast(), size_of_val(items)) }
    }

    /// No error or panic crosses the boundary.
    fn answer<T>(&self, work: impl FnOnce() -> Result<Vec<T>>) -> bool {
        let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            let reason = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(anyhow!("the text library failed: {}", reason.unwrap_or("it gave no reason")))
        });
        match &outcome {
            Ok(items) => self.put(items),
            Err(error) => self.put(format!("{error:#}").as_bytes()),
        }
        outcome.is_ok()
    }

    /// The result is the new handle's address.
    fn hand_over<T>(&self, make: impl FnOnce() -> Result<T>) -> bool {
        self.answer(|| Ok(vec![Box::into_raw(Box::new(make()?))]))
    }
}

/// The OMT_INTERFACE_VERSION that the library was built with.
#[no_mangle]
pub extern "C" fn omt_interface_version() -> u32 {
    OMT_INTERFACE_VERSION
}

/// Gives the address of a tokenizer, from the contents of tokenizer.json.
#[no_mangle]
pub extern "C" fn omt_tokenizer_create(json: Bytes, sink: Sink) -> bool {
    sink.hand_over(|| Tokenizer::new(json.text("it")?))
}

/// Frees a tokenizer.
#[no_mangle]
pub unsafe extern "C" fn omt_tokenizer_release(tokenizer: *mut Tokenizer) {
    // SAFETY: it came from `hand_over`.
    drop(unsafe { Box::from_raw(tokenizer) });
}

/// Gives uint32 ids. `framed` adds the tokens that the tokenizer puts round a text.
#[no_mangle]
pub extern "C" fn omt_encode(tokenizer: &Tokenizer, text: Bytes, framed: bool, sink: Sink) -> bool {
    sink.answer(|| tokenizer.encode(text.text("the text")?, framed))
}

/// Gives the text, without special tokens.
#[no_mangle]
pub unsafe extern "C" fn omt_decode(tokenizer: &Tokenizer, ids: *const u32, count: usize, sink: Sink) -> bool {
    sink.answer(|| Ok(tokenizer.decode(lent(ids, count))?.into_bytes()))
}

/// Gives the address of a decoding, of tokens that follow these.
#[no_mangle]
pub unsafe extern "C" fn omt_decoding_create(tokenizer: &Tokenizer, ids: *const u32, count: usize, sink: Sink) -> bool {
    sink.hand_over(|| Decoding::after(tokenizer, lent(ids, count)))
}

/// Frees a decoding.
#[no_mangle]
pub unsafe extern "C" fn omt_decoding_release(decoding: *mut Decoding) {
    // SAFETY: it came from `hand_over`.
    drop(unsafe { Box::from_raw(decoding) });
}

/// Gives the whole characters that this token completes.
#[no_mangle]
pub extern "C" fn omt_decoding_add(decoding: &mut Decoding, tokenizer: &Tokenizer, id: u32, sink: Sink) -> bool {
    sink.answer(|| Ok(decoding.add(tokenizer, id)?.into_bytes()))
}

/// Gives what is still held back, with U+FFFD for a character that was left unfinished.
#[no_mangle]
pub extern "C" fn omt_decoding_finish(decoding: &Decoding, tokenizer: &Tokenizer, sink: Sink) -> bool {
    sink.answer(|| Ok(decoding.unsent(tokenizer)?.into_bytes()))
}

/// Gives the text of a chat template, for the variables in a JSON object.
#[no_mangle]
pub extern "C" fn omt_render(source: Bytes, variables: Bytes, sink: Sink) -> bool {
    sink.answer(|| Ok(template::render(source.text("it")?, variables.text("a message")?)?.into_bytes()))
}

/// Gives the address of a grammar, from a JSON schema or else a regular expression.
#[no_mangle]
pub extern "C" fn omt_grammar_create(tokenizer: &Tokenizer, source: Bytes, is_schema: bool, sink: Sink) -> bool {
    sink.hand_over(|| {
        let make = if is_schema { Grammar::of_schema } else { Grammar::of_regex };
        make(tokenizer, source.text("it")?)
    })
}

/// Frees a grammar.
#[no_mangle]
pub unsafe extern "C" fn omt_grammar_release(grammar: *mut Grammar) {
    // SAFETY: it came from `hand_over`.
    drop(unsafe { Box::from_raw(grammar) });
}

/// Gives uint32 words. The first is 1 if the text may end here. The others have a bit, lowest first, for each token that
/// may come next.
#[no_mangle]
pub extern "C" fn omt_grammar_allowed(grammar: &mut Grammar, sink: Sink) -> bool {
    sink.answer(|| grammar.allowed())
}

/// Takes a token that was allowed. Gives one byte, which is 1 if nothing can follow.
#[no_mangle]
pub extern "C" fn omt_grammar_add(grammar: &mut Grammar, id: u32, sink: Sink) -> bool {
    sink.answer(|| Ok(vec![u8::from(grammar.add(id)?)]))
}
