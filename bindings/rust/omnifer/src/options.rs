//! The settings with which a session opens.

use std::ffi::c_int;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::ffi::{api, c_path, c_shape, c_string, check, text, Handle};
use crate::operator::add_operator;
use crate::sys::omf_options;
use crate::{Generator, Operator, Result, Session, Tensor, Value};

/// The types in which a model computes. Inputs and outputs keep the model's.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Precision {
    /// The model's own types, with TF32 for products on a GPU.
    #[default]
    Model,
    /// Nothing narrower than float32, for a 16-bit model too, and no TF32 or Winograd.
    Strict,
    /// float16, with sums and normalisations in float32.
    Fp16,
    /// bfloat16, likewise.
    Bf16,
    /// As `Fp16`, with large hidden layers in float8 on a GPU that has it.
    Fp8,
}

#[derive(Clone)]
enum Operators {
    One { domain: String, name: String, operator: Arc<dyn Operator> },
    Library(PathBuf),
}

/// What is added to a model, or changed in it.
#[derive(Clone)]
enum Amendment {
    Seed(u64),
    Size(String, usize),
    Weight(String, Tensor<'static>),
    ExternalData(String, Arc<[u8]>),
    ExternalFolder(PathBuf),
    CompiledFile(PathBuf),
    CompiledBytes(Arc<[u8]>),
}

impl Amendment {
    /// # Safety
    /// The options are live, and this thread's alone.
    unsafe fn add_to(&self, options: *mut omf_options) -> Result<()> {
        // SAFETY: each function copies what it is given.
        unsafe {
            check(match self {
                Self::Seed(seed) => api().omf_options_set_seed(options, *seed),
                Self::Size(name, size) => {
                    api().omf_options_fix_size(options, c_string(name)?.as_ptr(), c_shape(&[*size])?[0])
                }
                Self::Weight(name, tensor) => {
                    api().omf_options_set_weight(options, c_string(name)?.as_ptr(), tensor.as_raw(), 0)
                }
                Self::ExternalData(location, bytes) => {
                    let location = c_string(location)?;
                    api().omf_options_set_external_data(options, location.as_ptr(), bytes.as_ptr().cast(), bytes.len())
                }
                Self::ExternalFolder(path) => api().omf_options_set_external_folder(options, c_path(path)?.as_ptr()),
                Self::CompiledFile(path) => api().omf_options_set_compiled_file(options, c_path(path)?.as_ptr()),
                Self::CompiledBytes(bytes) => {
                    api().omf_options_set_compiled_bytes(options, bytes.as_ptr().cast(), bytes.len())
                }
            })
        }
    }
}

/// Opens sessions with settings other than the defaults.
///
/// ```no_run
/// let session = omnifer::Options::new().device("cuda").precision(omnifer::Precision::Fp16).open("model.onnx")?;
/// # Ok::<(), omnifer::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    device: Option<String>,
    precision: Precision,
    threads: usize,
    memory_limit: u64,
    max_concurrent_runs: usize,
    plain: bool,
    profile: bool,
    operators: Vec<Operators>,
    amendments: Vec<Amendment>,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// `"auto"` (the default), `"cpu"`, `"cuda"` or `"cuda:N"`. A GPU that is asked for and cannot be used is an error.
    pub fn device(self, device: impl Into<String>) -> Self {
        Self { device: Some(device.into()), ..self }
    }

    /// The types to compute in.
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// The session's share of the process's CPU threads; 0 (the default) is all of them.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// The most bytes that the session may take on its device; 0 (the default) is no limit.
    pub fn memory_limit(self, memory_limit: u64) -> Self {
        Self { memory_limit, ..self }
    }

    /// Further runs wait their turn; 0 (the default) is no limit.
    pub fn max_concurrent_runs(self, max_concurrent_runs: usize) -> Self {
        Self { max_concurrent_runs, ..self }
    }

    /// False turns off fusion and, on the CPU, runs only the plain kernels.
    pub fn optimize(self, optimize: bool) -> Self {
        Self { plain: !optimize, ..self }
    }

    /// Times every step for [`Session::profile`], which slows the runs.
    pub fn profile(self, profile: bool) -> Self {
        Self { profile, ..self }
    }

    /// Makes the random operators that have no seed of their own repeat their numbers in each such session.
    pub fn seed(self, seed: u64) -> Self {
        self.amend(Amendment::Seed(seed))
    }

    /// Gives a value to the free sizes of that name. A run with another value is refused.
    pub fn size(self, name: &str, value: usize) -> Self {
        self.amend(Amendment::Size(name.into(), value))
    }

    /// Replaces the initialiser of that name.
    pub fn weight(self, name: &str, tensor: Tensor<'static>) -> Self {
        self.amend(Amendment::Weight(name.into(), tensor))
    }

    /// Gives the contents of a file of external data, by the model's name for it.
    pub fn external_data(self, location: &str, contents: impl Into<Arc<[u8]>>) -> Self {
        self.amend(Amendment::ExternalData(location.into(), contents.into()))
    }

    /// Where external data is looked for, in place of the model's folder.
    pub fn external_folder(self, folder: impl Into<PathBuf>) -> Self {
        self.amend(Amendment::ExternalFolder(folder.into()))
    }

    /// A file from [`compile`](Self::compile), in place of the one beside the model; an empty path is none. It holds
    /// code, so trust it as you would a library.
    pub fn compiled_file(self, path: impl Into<PathBuf>) -> Self {
        self.amend(Amendment::CompiledFile(path.into()))
    }

    /// The contents of such a file.
    pub fn compiled_bytes(self, contents: impl Into<Arc<[u8]>>) -> Self {
        self.amend(Amendment::CompiledBytes(contents.into()))
    }

    fn amend(mut self, amendment: Amendment) -> Self {
        self.amendments.push(amendment);
        self
    }

    /// Adds a custom operator.
    pub fn operator(mut self, domain: &str, name: &str, operator: impl Operator) -> Self {
        self.operators.push(Operators::One { domain: domain.into(), name: name.into(), operator: Arc::new(operator) });
        self
    }

    /// Adds the operators of a shared library that exports `omnifer_register_operators`, or onnxruntime's
    /// `RegisterCustomOps`.
    ///
    /// # Safety
    /// Opening a session runs the library's code, which must be sound.
    pub unsafe fn load_operators(mut self, path: impl Into<PathBuf>) -> Self {
        self.operators.push(Operators::Library(path.into()));
        self
    }

    /// Opens an ONNX file.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Session> {
        let (options, path) = (self.build()?, c_path(path.as_ref())?);
        // SAFETY: the arguments outlive the call.
        unsafe { Handle::new(|api, out| api.omf_session_open(path.as_ptr(), options.get(), out)) }.map(Session::new)
    }

    /// Opens a model in memory. Any external data comes from these options.
    pub fn open_bytes(&self, model: &[u8]) -> Result<Session> {
        let (options, start) = (self.build()?, model.as_ptr().cast());
        // SAFETY: the bytes are copied.
        unsafe { Handle::new(|api, out| api.omf_session_open_bytes(start, model.len(), options.get(), out)) }
            .map(Session::new)
    }

    /// Opens a language model's folder, or one variant's ONNX file in it. The memory limit covers the cache too, and the
    /// most concurrent runs is the largest batch.
    pub fn open_generator(&self, path: impl AsRef<Path>) -> Result<Generator> {
        let (options, path) = (self.build()?, c_path(path.as_ref())?);
        // SAFETY: the arguments outlive the call.
        unsafe { Handle::new(|api, out| api.omf_generator_open(path.as_ptr(), options.get(), out)) }.map(Generator::new)
    }

    /// Writes the GPU kernels of a model, or of a generator's folder, so that sessions with these options need no NVIDIA
    /// library but the driver. It takes NVRTC but no GPU, and returns a report in JSON.
    ///
    /// `gpus` is such as `"sm_80,sm_90"`, or empty for this machine's. Without `file` it goes beside the model, where
    /// sessions look. Each example is a run's inputs, which are warmed up if this machine has one of the GPUs.
    pub fn compile(
        &self,
        model: impl AsRef<Path>,
        gpus: &str,
        file: Option<&Path>,
        examples: &[&[(&str, Value<'_>)]],
    ) -> Result<String> {
        let (options, model, gpus) = (self.build()?, c_path(model.as_ref())?, c_string(gpus)?);
        let file = c_path(file.unwrap_or(Path::new("")))?;
        for (index, example) in examples.iter().enumerate() {
            for (name, value) in *example {
                let name = c_string(name)?;
                // SAFETY: the options, which borrow the value, end with this call.
                value.lend(&mut |value| unsafe {
                    check(api().omf_options_set_example(options.get(), index, name.as_ptr(), value))
                })?;
            }
        }
        // SAFETY: the arguments outlive the call.
        unsafe { text(|api, out| api.omf_compile(model.as_ptr(), gpus.as_ptr(), file.as_ptr(), options.get(), out)) }
    }

    fn build(&self) -> Result<Handle<omf_options>> {
        let count = |count: usize| c_int::try_from(count).unwrap_or(c_int::MAX);
        let device = c_string(self.device.as_deref().unwrap_or("auto"))?;
        let precision = match self.precision {
            Precision::Model => c"model",
            Precision::Strict => c"strict",
            Precision::Fp16 => c"fp16",
            Precision::Bf16 => c"bf16",
            Precision::Fp8 => c"fp8",
        };
        // SAFETY: the handle is this thread's alone, and `load_operators` was promised sound libraries.
        unsafe {
            let handle = Handle::new(|api, out| api.omf_options_create(out))?;
            let (api, options) = (api(), handle.get());
            check(api.omf_options_set_device(options, device.as_ptr()))?;
            check(api.omf_options_set_precision(options, precision.as_ptr()))?;
            check(api.omf_options_set_threads(options, count(self.threads)))?;
            check(api.omf_options_set_memory_limit(options, self.memory_limit))?;
            check(api.omf_options_set_max_concurrent_runs(options, count(self.max_concurrent_runs)))?;
            check(api.omf_options_set_optimize(options, (!self.plain).into()))?;
            check(api.omf_options_set_profile(options, self.profile.into()))?;
            self.amendments.iter().try_for_each(|amendment| amendment.add_to(options))?;
            for operators in &self.operators {
                match operators {
                    Operators::One { domain, name, operator } => add_operator(options, domain, name, operator.clone()),
                    Operators::Library(path) => check(api.omf_options_load_operators(options, c_path(path)?.as_ptr())),
                }?;
            }
            Ok(handle)
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Options");
        fields.field("device", &self.device).field("precision", &self.precision).finish_non_exhaustive()
    }
}
