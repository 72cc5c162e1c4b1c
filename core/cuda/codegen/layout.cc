// An operand's view as a kernel's source sees it.
#include "cuda/codegen/layout.h"

#include <algorithm>

namespace omnifer::cuda {

Layout layout_of(const Value& value) {
  Layout layout{.dtype = value.dtype(), .offset = value.offset};
  layout.is_index = value.node->kind() == Kind::kIndex;
  layout.is_weight = value.constant() != nullptr;
  for (int axis = 0; axis < value.rank(); ++axis) layout.axes.push_back({{value.shape[axis]}, {value.strides[axis]}});
  if (layout.axes.empty()) layout.axes.push_back({Number::of(1), Number::of(0)});
  return layout;
}

Layout merged(Layout layout, int begin, int end) {
  std::vector<Axis> kept;
  for (int i = begin; i < end; ++i) {
    const Axis& axis = layout.axes[i];
    if (axis.size.value == 1) continue;
    if (kept.empty() || kept.back().stride.value != axis.stride.value * axis.size.value) {
      kept.push_back(axis);
    } else {
      const Number& outer = kept.back().size;
      kept.back() = {{outer.value * axis.size.value, cat(outer.text, " * ", axis.size.text)}, axis.stride};
    }
  }
  if (kept.empty()) kept.push_back({Number::of(1), Number::of(0)});
  layout.axes.erase(layout.axes.begin() + begin, layout.axes.begin() + end);
  layout.axes.insert(layout.axes.begin() + begin, kept.begin(), kept.end());
  return layout;
}

bool is_multiple(const Dim& size, int64_t factor) {
  return size.is_constant() ? size.constant() % factor == 0 : exact_div(size, factor).has_value();
}

int widest_run(const Dim& size, int most) {
  while (most > 1 && !is_multiple(size, most)) most /= 2;
  return most;
}

bool has_aligned_runs(const Layout& layout, int width) {
  if (layout.is_index || layout.axes.back().stride.value != 1) return false;
  const int step = std::min(width, 16 / size_of(layout.dtype));
  const auto aligned = [&](const Axis& axis) { return axis.size.value == 1 || is_multiple(axis.stride.value, step); };
  return is_multiple(layout.offset, step) && std::all_of(layout.axes.begin(), layout.axes.end() - 1, aligned);
}

const char* element_name(DType dtype) {
  switch (dtype) {
    case DType::kFloat32: return "float";
    case DType::kFloat64: return "double";
    case DType::kFloat16: return "f16";
    case DType::kBfloat16: return "bf16";
    case DType::kBool: return "Flag";
    case DType::kUint8: return "u8";
    case DType::kInt8: return "i8";
    case DType::kUint16: return "u16";
    case DType::kInt16: return "i16";
    case DType::kUint32: return "u32";
    case DType::kInt32: return "i32";
    case DType::kUint64: return "u64";
    case DType::kInt64:
    case DType::kComplex64:
    case DType::kComplex128:
    case DType::kString: return "i64";
    case DType::kFloat8E4M3FN: return "e4m3";
    case DType::kFloat8E4M3FNUZ: return "e4m3uz";
    case DType::kFloat8E5M2: return "e5m2";
    case DType::kFloat8E5M2FNUZ: return "e5m2uz";
    case DType::kFloat8E8M0: return "e8m0";
    case DType::kFloat4E2M1: return "e2m1";
    case DType::kFloat6E2M3: return "e2m3";
    case DType::kFloat6E3M2: return "e3m2";
    case DType::kUint4: return "Short<u8, 4>";
    case DType::kInt4: return "Short<i8, 4>";
    case DType::kUint2: return "Short<u8, 2>";
    case DType::kInt2: return "Short<i8, 2>";
    case DType::kUndefined: break;
  }
  fail(Code::kInternal, "a GPU kernel's operand has no type");
}

const char* value_name(DType dtype) { return dtype == DType::kBool ? "bool" : element_name(compute_type(dtype)); }

DType bits_type(DType dtype) {
  const int size = size_of(dtype);
  return size == 1 ? DType::kUint8 : size == 2 ? DType::kUint16 : size == 4 ? DType::kUint32 : DType::kUint64;
}

}  // namespace omnifer::cuda
