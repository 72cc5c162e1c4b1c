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

template <class T>
HWY_INLINE F real_of(const T* integers, F zero, F scale) {
  return rounded_product(hn::ConvertTo(kF, load_integers(integers)) - zero, scale);
}

template <Form kForm, class T>
void each(const Block& given) {
  const Block block = given;
  F k[6];
  OMNIFER_EACH(i, 6) k[i] = splat(block.data->constants[i]);
  const int64_t columns = padded(block.columns);
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int64_t i = 0; i < columns; i += kLanes) {
      const auto floats = [&](const Register& x) HWY_ATTR { return load(x.at<float>(row, i)); };
      if constexpr (kForm == Form::kDequantize || kForm == Form::kDequantizeAdd) {
        const F real = real_of(block.a.at<T>(row, i), k[0], floats(block.b));
        store(kForm == Form::kDequantize ? real : real + floats(block.c), block.out.at<float>(row, 0) + i);
      } else if constexpr (kForm == Form::kQuantize || kForm == Form::kQuantizeAdd) {
        const F steps = hn::Round(floats(block.a) / floats(block.b));
        store_saturated(kForm == Form::kQuantize ? steps : steps + floats(block.c), block.out.at<T>(row, 0) + i);
      } else {
        const F real = kForm == Form::kRequantize
                           ? real_of(block.a.at<int32_t>(row, i), k[0], floats(block.b)) + floats(block.c)
                           : real_of(block.a.at<T>(row, i), k[0], k[1]) + real_of(block.b.at<T>(row, i), k[2], k[3]);
        store_saturated(hn::Round(real / k[4]) + k[5], block.out.at<T>(row, 0) + i);
      }
    }
  }
}

template <class T>
StepFunction step_on(Form form) {
  if constexpr (sizeof(T) == 1) {
    if (form == Form::kQuantize) return each<Form::kQuantize, T>;
    if (form == Form::kQuantizeAdd) return each<Form::kQuantizeAdd, T>;
    if (form == Form::kRequantize) return each<Form::kRequantize, T>;
    if (form == Form::kAddQuantized) return each<Form::kAddQuantized, T>;
  }
  return form == Form::kDequantize ? each<Form::kDequantize, T> : each<Form::kDequantizeAdd, T>;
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
