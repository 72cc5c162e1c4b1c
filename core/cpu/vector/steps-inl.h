// The loop of an elementwise step on float32 or float64. Included once for each instruction set.
#if defined(OMNIFER_STEPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OMNIFER_STEPS_INL
#undef OMNIFER_STEPS_INL
#else
#define OMNIFER_STEPS_INL
#endif

#include "cpu/block.h"
#include "cpu/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {

template <class T>
struct Arguments {
  Vector<T> a, b, c, d;
  Vector<T> k0, k1, k2;
};

// What a function does not use is never loaded.
template <class T, Vector<T> (*kFunction)(const Arguments<T>&)>
void each(const Block& given) {
  constexpr Lanes<T> kTag;
  const Block block = given;
  const float* k = block.data->constants;
  const Vector<T> none = hn::Zero(kTag);
  Arguments<T> x{none, none, none, none, hn::Set(kTag, k[0]), hn::Set(kTag, k[1]), hn::Set(kTag, k[2])};
  for (int64_t row = 0; row < block.rows; ++row) {
    T* out = block.out.at<T>(row, 0);
    for (int64_t column = 0; column < block.columns; column += kLanesOf<T>) {
      x.a = hn::LoadU(kTag, block.a.at<T>(row, column));
      x.b = hn::LoadU(kTag, block.b.at<T>(row, column));
      x.c = hn::LoadU(kTag, block.c.at<T>(row, column));
      x.d = hn::LoadU(kTag, block.d.at<T>(row, column));
      hn::StoreU(kFunction(x), kTag, out + column);
    }
  }
}

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
