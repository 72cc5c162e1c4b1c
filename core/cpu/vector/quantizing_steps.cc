// The interpreter's steps between floats and quantised integers. They round as their separate instructions would.
#include "cpu/block.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/quantizing_steps.cc"
#include <hwy/foreach_target.h>
// Only after foreach_target.h:
#include "cpu/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {
namespace {

template <class T, bool kAdds>
void dequantize(const Block& given) {
  const Block block = given;
  const F zero = splat(block.data->constants[0]);
  const int64_t columns = padded(block.columns);
  for (int64_t row = 0; row < block.rows; ++row) {
    float* out = block.out.at<float>(row, 0);
    for (int64_t i = 0; i < columns; i += kLanes) {
      const F steps = hn::ConvertTo(kF, load_integers(block.a.at<T>(row, i))) - zero;
      const F real = rounded_product(steps, load(block.b.at<float>(row, i)));
      store(kAdds ? real + load(block.c.at<float>(row, i)) : real, out + i);
    }
  }
}

template <class T, bool kAdds>
void quantize(const Block& given) {
  const Block block = given;
  const int64_t columns = padded(block.columns);
  for (int64_t row = 0; row < block.rows; ++row) {
    T* out = block.out.at<T>(row, 0);
    for (int64_t i = 0; i < columns; i += kLanes) {
      const F steps = hn::Round(load(block.a.at<float>(row, i)) / load(block.b.at<float>(row, i)));
      store_saturated(kAdds ? steps + load(block.c.at<float>(row, i)) : steps, out + i);
    }
  }
}

template <class T>
StepFunction step_on(Form form) {
  if constexpr (sizeof(T) == 1) {
    if (form == Form::kQuantize) return quantize<T, false>;
    if (form == Form::kQuantizeAdd) return quantize<T, true>;
  }
  return form == Form::kDequantize ? dequantize<T, false> : dequantize<T, true>;
}

}  // namespace

StepFunction find_quantizing_step(Form form, DType integer) {
  return integer == DType::kUint8  ? step_on<uint8_t>(form)
         : integer == DType::kInt8 ? step_on<int8_t>(form)
                                   : step_on<int32_t>(form);
}

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace omnifer::cpu {

HWY_EXPORT(find_quantizing_step);
StepFunction quantizing_step(Form form, DType integer) {
  return HWY_DYNAMIC_DISPATCH(find_quantizing_step)(form, integer);
}

}  // namespace omnifer::cpu
#endif
