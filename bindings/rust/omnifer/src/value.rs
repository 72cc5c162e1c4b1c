//! What a model takes and gives: tensors, sequences, maps and empty optionals.

use crate::ffi::{api, check, Handle};
use crate::sys::{self, omf_value};
use crate::{Error, ErrorKind, Result, Tensor};

/// An input or an output. An optional is its content, or `None`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value<'a> {
    /// An empty optional.
    None,
    /// A tensor.
    Tensor(Tensor<'a>),
    /// A sequence of tensors or of maps.
    Sequence(Vec<Value<'a>>),
    /// A map, as two host tensors of rank 1 and the same length.
    Map {
        /// `i64`s or strings.
        keys: Tensor<'a>,
        /// One for each key.
        values: Tensor<'a>,
    },
}

impl<'a> Value<'a> {
    /// The tensor, if it is one.
    pub fn as_tensor(&self) -> Option<&Tensor<'a>> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// The tensor, if it is one.
    pub fn into_tensor(self) -> Option<Tensor<'a>> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// Lends the value as a live handle.
    pub(crate) fn lend(&self, borrower: &mut dyn FnMut(*const omf_value) -> Result<()>) -> Result<()> {
        // SAFETY: every handle here is live.
        let handle = unsafe {
            match self {
                Self::Tensor(tensor) => return borrower(tensor.as_raw()),
                Self::None => Handle::new(|api, out| api.omf_none_create(out))?,
                Self::Map { keys, values } => {
                    Handle::new(|api, out| api.omf_map_create(keys.as_raw(), values.as_raw(), out))?
                }
                Self::Sequence(items) => {
                    let sequence = Handle::new(|api, out| api.omf_sequence_create(out))?;
                    for item in items {
                        item.lend(&mut |item| check(api().omf_sequence_append(sequence.get(), item)))?;
                    }
                    sequence
                }
            }
        };
        borrower(handle.get())
    }

    /// The parts of a sequence or a map may share their elements, so those are never `writable`.
    pub(crate) fn from_handle(handle: Handle<omf_value>, writable: bool) -> Result<Self> {
        let value = handle.get();
        // SAFETY: the handle is live.
        unsafe {
            Ok(match api().omf_value_kind(value) {
                sys::OMF_NONE => Self::None,
                sys::OMF_TENSOR => Self::Tensor(Tensor::new(handle, writable)),
                sys::OMF_SEQUENCE => {
                    let item = |index| {
                        Self::from_handle(Handle::new(|api, out| api.omf_sequence_item(value, index, out))?, false)
                    };
                    Self::Sequence((0..api().omf_sequence_length(value)).map(item).collect::<Result<_>>()?)
                }
                sys::OMF_MAP => Self::Map {
                    keys: Tensor::new(Handle::new(|api, out| api.omf_map_keys(value, out))?, false),
                    values: Tensor::new(Handle::new(|api, out| api.omf_map_values(value, out))?, false),
                },
                kind => {
                    return Err(Error::new(ErrorKind::Unsupported, format!("this crate has no value of kind {kind}")))
                }
            })
        }
    }
}

impl<'a> From<Tensor<'a>> for Value<'a> {
    fn from(tensor: Tensor<'a>) -> Self {
        Self::Tensor(tensor)
    }
}

impl<'a> From<&Tensor<'a>> for Value<'a> {
    fn from(tensor: &Tensor<'a>) -> Self {
        Self::Tensor(tensor.clone())
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(content: Option<T>) -> Self {
        content.map_or(Self::None, Into::into)
    }
}

impl<'a, T: Into<Value<'a>>> From<Vec<T>> for Value<'a> {
    fn from(items: Vec<T>) -> Self {
        Self::Sequence(items.into_iter().map(Into::into).collect())
    }
}
