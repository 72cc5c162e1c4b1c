//! The feature `ndarray`.

use ndarray::{array, s};
use omnifer::{Result, Tensor};

use crate::open;

#[test]
fn arrays_of_any_layout_are_not_copied() -> Result<()> {
    let session = open("float32.onnx");
    let array = array![[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
    for view in [array.view(), array.t(), array.slice(s![..;-1, ..;2])] {
        let x = Tensor::try_from(view)?;
        assert_eq!(x.address().cast_const().cast(), view.as_ptr());
        assert_eq!(session.run([("x", x)])?.tensor("y")?.as_array::<f32>()?, view.t().into_dyn());
    }
    let address = array.as_ptr();
    let owned = Tensor::try_from(array.reversed_axes())?;
    assert_eq!(owned.address().cast_const().cast(), address);
    assert_eq!(owned.to_vec::<f32>()?, [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
    Ok(())
}
