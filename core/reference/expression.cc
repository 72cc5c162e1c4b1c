// Maps and row maps, and the interpreter that epilogues use too.
#include <algorithm>

#include "base/narrow_float.h"
#include "graph/views.h"
#include "reference/functions.h"
#include "reference/kernels.h"

namespace omnifer::reference {
namespace {

// The inner loop's fixed length lets the compiler vectorise it.
template <class From, class To, To (*kConvert)(From)>
void convert_as(const From* __restrict from, To* __restrict to, int64_t count) {
  constexpr int64_t kGroup = 16;
  int64_t i = 0;
  for (; i + kGroup <= count; i += kGroup) {
    for (int64_t j = 0; j < kGroup; ++j) to[i + j] = kConvert(from[i + j]);
  }
  for (; i < count; ++i) to[i] = kConvert(from[i]);
}

// Between float32 and a half type: what changes the precision of large weights.
void convert_halves(const Tensor& from, DType dtype, std::byte* to) {
  const int64_t count = from.count();
  count_work(count);
  if (dtype == DType::kFloat16) {
    convert_as<float, uint16_t, to_float16>(from.data<float>(), reinterpret_cast<uint16_t*>(to), count);
  } else if (dtype == DType::kBfloat16) {
    convert_as<float, uint16_t, to_bfloat16>(from.data<float>(), reinterpret_cast<uint16_t*>(to), count);
  } else if (from.dtype == DType::kFloat16) {
    convert_as<uint16_t, float, from_float16>(from.data<uint16_t>(), reinterpret_cast<float*>(to), count);
  } else {
    convert_as<uint16_t, float, from_bfloat16>(from.data<uint16_t>(), reinterpret_cast<float*>(to), count);
  }
}

// What has other strides is made dense a few rows at a time.
void convert_strided_halves(const Tensor& from, DType dtype, std::byte* to) {
  constexpr int64_t kRows = 64;
  if (from.dense()) {
    for (int64_t done = 0, count = from.count(); done < count; done += kLongestRun) {
      convert_halves(from.view({std::min(kLongestRun, count - done)}, {1}, done), dtype, to + done * size_of(dtype));
    }
    return;
  }
  const int64_t step = from.rank() == 1 ? kRows * kBlock : kRows;
  for (int64_t row = 0; row < from.shape[0]; row += step) {
    Ints shape = from.shape;
    shape[0] = std::min(step, shape[0] - row);
    const Tensor rows = from.view(shape, from.strides, row * from.strides[0]).contiguous();
    convert_halves(rows, dtype, to);
    to += rows.count() * size_of(dtype);
  }
}

// Whether the expression does no more than storing its one load would.
bool only_converts(const Expr& expr, DType to) {
  if (expr[0].fn != Fn::kLoad) return false;
  return expr.size() == 1 || (expr.size() == 2 && expr[1].fn == Fn::kRound && DType(expr[1].integer) == to);
}

}  // namespace

Interpreter::Interpreter(const Expr& expr, const Call& call, int64_t width)
    : expr_(expr),
      output_(call.outputs[0]),
      width_(width),
      registers_(large_vector<Scalar>(checked_mul(std::ssize(expr), width))) {
  for (int64_t i = 0; i < std::ssize(expr); ++i) {
    const Instr& instr = expr[i];
    if (instr.fn == Fn::kLoad) readers_.emplace_back(call.inputs[instr.integer]);
    if (instr.fn != Fn::kLiteral) continue;
    Scalar literal = is_float(instr.type) ? Scalar{.real = instr.real} : Scalar{.integer = instr.integer};
    fit(instr.type, {&literal, 1});
    std::fill_n(registers_.begin() + i * width, width, literal);
  }
}

void Interpreter::step(int64_t count, ConstSpan sums) {
  const auto scalars = [&](int64_t number) { return number < 0 ? Span() : Span(&registers_[number * width_], count); };
  auto reader = readers_.begin();
  for (int64_t i = 0; i < std::ssize(expr_); ++i) {
    const Instr& instr = expr_[i];
    if (instr.fn == Fn::kLoad) {
      (reader++)->read(scalars(i));
    } else if (instr.fn == Fn::kAccumulator) {
      std::copy(sums.begin(), sums.end(), scalars(i).begin());
      fit(instr.type, scalars(i));
    } else if (instr.fn != Fn::kLiteral) {
      compute(instr, expr_[instr.a].type, scalars(instr.a), scalars(instr.b), scalars(instr.c), scalars(i));
    }
  }
  store(output_, done_, expr_.empty() ? sums : scalars(std::ssize(expr_) - 1));
  done_ += count;
}

void convert(const Operand& from, const Operand& to) {
  if (!from.is_index && from.dtype == to.dtype) return copy_to_dense(borrow(from), to.data);
  if ((from.dtype == DType::kFloat32 && is_half(to.dtype)) || (is_half(from.dtype) && to.dtype == DType::kFloat32)) {
    return convert_strided_halves(borrow(from), to.dtype, to.data);
  }
  const int64_t count = to.count();
  Reader reader(from);
  Scalars block;
  for (int64_t done = 0; done < count; done += kBlock) {
    block.resize(std::min(kBlock, count - done));
    reader.read(block);
    store(to, done, block);
  }
}

void run_map(const Primitive& map, const Call& call) {
  const Operand& output = call.outputs[0];
  if (only_converts(map.expr, output.dtype)) return convert(call.inputs[map.expr[0].integer], output);
  const int64_t count = output.count();
  Interpreter interpreter(map.expr, call, std::min(kBlock, count));
  for (int64_t done = 0; done < count; done += kBlock) interpreter.step(std::min(kBlock, count - done));
}

void run_transposed(const Call& call, const Ints& order, const std::function<void(const Call&)>& kernel) {
  if (std::ranges::is_sorted(order)) return kernel(call);
  const auto transposed = [](const Operand& operand, const Ints& axes) {
    Operand result = operand;
    for (size_t i = 0; i < axes.size(); ++i) {
      result.shape[i] = operand.shape[axes[i]];
      result.strides[i] = operand.strides[axes[i]];
    }
    return result;
  };
  const Operand& output = call.outputs[0];
  const Tensor results = Tensor::allocate(output.dtype, transposed(output, order).shape);
  Call moved{.outputs = {Operand::of(results)}};
  for (const Operand& input : call.inputs) moved.inputs.push_back(transposed(input, order));
  kernel(moved);
  convert(transposed(moved.outputs[0], inverse(order)), output);
}

void run_rows(const RowMap& rows, const Call& call) {
  const Operand& output = call.outputs[0];
  Ints order;
  for (int axis = 0; axis < output.rank(); ++axis) {
    if (!rows.spans(axis - output.rank())) order.push_back(axis);
  }
  int64_t length = 1;
  for (const int64_t axis : rows.axes) length *= output.shape[order.emplace_back(axis + output.rank())];
  run_transposed(call, order, [&](const Call& by_rows) {
    Interpreter interpreter(rows.expr, by_rows, length);
    for (int64_t done = 0; done < output.count(); done += length) interpreter.step(length);
  });
}

}  // namespace omnifer::reference
