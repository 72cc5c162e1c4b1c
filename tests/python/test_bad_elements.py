"""A NaN, an infinity or a huge number reaches only the outputs that depend on it."""

import dataclasses

import numpy as np
import pytest
from operator_cases import Weight, case, each, ints, positive, x

import omnifer

IMAGE = x(1, 8, 7, 6)
RASTER = x(1, 32, 22, 22)
REGIONS = np.float32([[0, 0, 2, 2], [-9, -9, -4, -4], [3, 4, 30, 9], [1, 1, 1.5, 1.5], [-1, 2, 5, 6], [-3, -3, 1, 1]])
# On pixels, between them, and outside the image.
GRID = np.stack(np.meshgrid(*[np.float32([-5, -1, -0.75, 0, 0.3, 1, 7])] * 2), -1)[None]
PADDED = {"pads": [1, 1, 1, 1]}


def weight(*shape):
    return Weight(positive(*shape))


def spoiling(number, *cases):
    """Rows in which the bad element is one of that input."""
    return [pytest.param(row, number, id=f"{row}-input{number}") for row in cases]


TRANSPOSED = [
    *each("ConvTranspose", 11, IMAGE, weight(8, 4, 3, 3), strides=([1, 1], [2, 2], [4, 3]), dilations=([1, 1], [2, 3])),
    *each("ConvTranspose", 11, IMAGE, weight(8, 2, 4, 4), strides=[2, 2], group=(1, 2, 8), **PADDED),
    *each("ConvTranspose", 11, IMAGE, weight(8, 1, 2, 2), strides=[2, 2], output_padding=[1, 1], group=(1, 8)),
    case("ConvTranspose", 11, IMAGE, weight(8, 3, 9, 9), strides=[2, 2]),
    case("ConvTranspose", 11, IMAGE, positive(8, 3, 4, 4), strides=[2, 2]),
    case("ConvTranspose", 11, x(1, 16, 20), weight(16, 8, 11), strides=[5], pads=[3, 3]),
]

ROWS = [
    *spoiling(
        0,
        # Winograd's two sizes of tile, and windows that hold only padding.
        case("Conv", 11, RASTER, weight(40, 32, 3, 3), weight(40), **PADDED),
        case("Conv", 11, x(2, 19, 11, 11), weight(16, 19, 3, 3), **PADDED),
        case("Conv", 11, RASTER, weight(16, 32, 3, 3), pads=[4, 4, 4, 4]),
        case("Conv", 11, np.zeros_like(RASTER), weight(16, 32, 3, 3)),
        *each("Conv", 11, x(1, 16, 150), weight(16, 16, 7), pads=[3, 3], dilations=([1], [3])),
        case("Conv", 11, RASTER, weight(32, 4, 3, 3), group=8, **PADDED),
        case("Conv", 11, RASTER, weight(32, 2, 3, 3), group=16, **PADDED),
        case("Conv", 11, RASTER, weight(32, 16, 1, 1), group=2),
        case("Conv", 11, RASTER, weight(32, 1, 3, 3), group=32, **PADDED),
        case("Conv", 11, RASTER, weight(64, 1, 3, 3), group=32, **PADDED),
        *each("Conv", 11, x(1, 3, 20, 20), weight(16, 3, 5, 5), strides=[2, 2], dilations=([1, 1], [2, 2])),
        *TRANSPOSED,
        case("Col2Im", 18, x(1, 12, 9), [5, 5], [2, 3], strides=[2, 1], dilations=[1, 2], **PADDED),
        *each(
            "Resize",
            19,
            IMAGE,
            None,
            None,
            [1, 8, 21, 11],
            mode=("nearest", "linear", "cubic"),
            coordinate_transformation_mode=("half_pixel", "asymmetric", "align_corners"),
        ),
        *each(
            "Resize",
            19,
            RASTER,
            None,
            [1.0, 1.0, 0.5, 0.25],
            mode=("linear", "cubic"),
            antialias=1,
            exclude_outside=(0, 1),
        ),
        case("Resize", 19, IMAGE, None, np.float32([1, 1, 3, 1]), mode="linear"),
        case(
            "Resize",
            19,
            IMAGE,
            [0.0, 0.0, -0.5, 0.0, 1.0, 1.0, 1.0, 2.0],
            None,
            [1, 8, 10, 11],
            mode="linear",
            coordinate_transformation_mode="tf_crop_and_resize",
        ),
        *each(
            "GridSample",
            20,
            x(1, 8, 5, 5),
            GRID,
            mode=("nearest", "linear", "cubic"),
            padding_mode=("zeros", "border", "reflection"),
            align_corners=1,
        ),
        *each(
            "RoiAlign",
            16,
            IMAGE,
            REGIONS,
            ints(0, 1, 6),
            output_height=2,
            output_width=2,
            sampling_ratio=(0, 2),
            mode=("avg", "max"),
        ),
        case("MaxRoiPool", 7, IMAGE, np.insert(REGIONS, 0, 0, axis=1), pooled_shape=[2, 2]),
        case("DeformConv", 19, IMAGE, weight(4, 4, 3, 3), np.round(x(1, 18, 7, 6) * 3) / 2, group=2, **PADDED),
        *each("Pad", 19, IMAGE, [0, 0, 2, -1, 0, 0, 1, 3], mode=("constant", "edge", "reflect", "wrap")),
        *each(
            "AveragePool",
            19,
            IMAGE,
            kernel_shape=[2, 3],
            strides=[3, 2],
            ceil_mode=1,
            count_include_pad=(0, 1),
            **PADDED,
        ),
        case("MaxPool", 12, IMAGE, kernel_shape=[2, 2], dilations=[2, 2], **PADDED),
        case("LpPool", 18, IMAGE, kernel_shape=[2, 2], strides=[3, 3]),
        case("LRN", 13, IMAGE, size=3, alpha=0.5),
        *each("Trilu", 14, x(5, 5), upper=(0, 1)),
        case("Einsum", 12, x(4, 4), equation="ii->i"),
        case("Einsum", 12, x(3, 4, 5), positive(3, 5, 2), equation="bij,bjk->bik"),
        case("MatMul", 13, x(37, 19), weight(19, 21)),
        case("MatMul", 13, x(3, 70, 33), positive(3, 33, 40)),
        *each("CumSum", 14, x(3, 70), 1, exclusive=(0, 1), reverse=(0, 1)),
        case("NegativeLogLikelihoodLoss", 13, x(4, 3), np.array([1, 1, 0, 2]), ignore_index=1),
        case("SoftmaxCrossEntropyLoss", 13, x(4, 3), np.array([1, 2, 0, 1]), ignore_index=1, reduction="none"),
        case("GroupNormalization", 21, IMAGE, weight(8), weight(8), num_groups=2),
        case("DepthToSpace", 13, IMAGE, blocksize=2),
    ),
    *spoiling(
        1,
        case("Conv", 11, RASTER, weight(16, 32, 3, 3)),
        case("Conv", 11, RASTER, weight(32, 4, 3, 3), group=8),
        *TRANSPOSED,
        case("MatMul", 13, x(37, 19), weight(19, 21)),
        case("PRelu", 16, IMAGE, weight(8, 1, 1)),
        case("Gemm", 13, x(3, 4), x(4, 5), x(5)),
    ),
    *spoiling(2, case("Gemm", 13, x(3, 4), x(4, 5), x(5), beta=0.0), case("OneHot", 11, ints(0, 4, 6), 4, x(2))),
]


def answer(row, number, place, value, **options):
    """The case's result, with `value` at that place of the input."""
    given = row.inputs[number]
    array = np.array(given)
    array.flat[place] = value
    inputs = list(row.inputs)
    inputs[number] = Weight(array) if isinstance(given, Weight) else array
    model, feed = dataclasses.replace(row, inputs=tuple(inputs)).build()
    return omnifer.Session(model, **options).run(feed)["y0"]


@pytest.mark.parametrize(("row", "number"), ROWS)
def test_a_bad_element_reaches_only_the_outputs_that_depend_on_it(row, number, device):
    given = np.asarray(row.inputs[number])
    inner = np.ravel_multi_index([size // 2 for size in given.shape], given.shape)
    for place in {0, inner, given.size - 1}:
        low, high = (answer(row, number, place, value, device="cpu", precision="strict") for value in (-300, 500))
        depends = low != high
        clean = answer(row, number, place, 1, device=device)
        for bad in (np.nan, np.inf, 1e8):
            spoilt = answer(row, number, place, bad, device=device)
            np.testing.assert_allclose(spoilt[~depends], clean[~depends], rtol=0, atol=1e-5 * np.abs(clean).max())
            if np.isnan(bad):
                assert np.isnan(spoilt[depends]).all()


def test_a_huge_weight_leaves_no_trace_where_its_pixel_is_zero(device):
    row = case("Conv", 11, np.maximum(RASTER, 0), weight(16, 32, 3, 3))
    unreached = RASTER[0, 0, :-2, :-2] <= 0
    clean, spoilt = (answer(row, 1, 0, value, device=device)[0, 0] for value in (1, 1e8))
    np.testing.assert_allclose(spoilt[unreached], clean[unreached], rtol=1e-5)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border"])
def test_a_sample_far_outside_the_image_reads_the_padding(mode, padding, device):
    grid = np.float32([[[[far, far] for far in (1e8, 1e20, np.inf)]]])
    model, feed = case("GridSample", 20, IMAGE, grid, mode=mode, padding_mode=padding).build()
    expected = IMAGE[..., -1:, -1:].repeat(3, -1) * (padding == "border")
    np.testing.assert_allclose(omnifer.Session(model, device=device).run(feed)["y0"], expected, atol=1e-6)
