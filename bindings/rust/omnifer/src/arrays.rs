//! Tensors to and from `ndarray`'s arrays, with no copy.

use ndarray::{Array, ArrayView, ArrayViewD, Dimension};

use crate::{Element, Error, Result, Tensor};

/// Borrows a view of any layout.
impl<'a, T: Element, D: Dimension> TryFrom<ArrayView<'a, T, D>> for Tensor<'a> {
    type Error = Error;

    fn try_from(view: ArrayView<'a, T, D>) -> Result<Self> {
        let address = view.as_ptr().cast_mut().cast();
        // SAFETY: the elements are borrowed for 'a, and never written.
        unsafe { Self::from_address(address, T::DTYPE, view.shape(), Some(view.strides()), "cpu", ()) }
            .map(Self::read_only)
    }
}

/// Takes over an array of any layout.
impl<T: Element, D: Dimension + 'static> TryFrom<Array<T, D>> for Tensor<'static> {
    type Error = Error;

    fn try_from(mut array: Array<T, D>) -> Result<Self> {
        let (shape, strides) = (array.shape().to_vec(), array.strides().to_vec());
        // SAFETY: the elements stay where they are while the array moves.
        unsafe { Self::from_address(array.as_mut_ptr().cast(), T::DTYPE, &shape, Some(&strides), "cpu", array) }
    }
}

impl Tensor<'_> {
    /// The elements of a row-major host tensor.
    pub fn as_array<T: Element>(&self) -> Result<ArrayViewD<'_, T>> {
        ArrayView::from_shape(self.shape(), self.as_slice()?).map_err(|error| Error::invalid(error.to_string()))
    }
}
