// What can be said of a primitive without running it.
#include "graph/primitives.h"

#include <array>

#include "base/error.h"
#include "graph/call.h"

namespace omnifer {
namespace {

std::string text_of(Reduction reduction) {
  constexpr std::array kNames = {"sum", "mean", "product", "min", "max", "argmin", "argmax"};
  return kNames[static_cast<size_t>(reduction)];
}

std::string text_of(const Window& window) { return cat("strides ", window.strides, " dilations ", window.dilations); }

std::string attributes_of(const Primitive& primitive) {
  switch (primitive.kind) {
    case Kind::kReduce: return cat(text_of(primitive.as<Reduce>().reduction), " axes ", primitive.as<Reduce>().axes);
    case Kind::kScan: return text_of(primitive.as<Scan>().reduction);
    case Kind::kSort: return primitive.as<Sort>().descending ? "descending" : "ascending";
    case Kind::kConcat: return cat("axis ", primitive.as<Concat>().axis);
    case Kind::kScatter: {
      constexpr std::array kNames = {"assign", "add", "mul", "min", "max"};
      const auto& scatter = primitive.as<Scatter>();
      return cat(kNames[static_cast<size_t>(scatter.combine)], " indexed ", scatter.indexed_axes, " updates ",
                 scatter.update_axes);
    }
    case Kind::kConv: return cat(text_of(primitive.as<Conv>().window), " groups ", primitive.as<Conv>().groups);
    case Kind::kPool: {
      constexpr std::array kNames = {"max", "argmax", "average", "padded average"};
      const auto& pool = primitive.as<Pool>();
      return cat(kNames[static_cast<size_t>(pool.pooling)], " taps ", pool.taps, ' ', text_of(pool.window));
    }
    case Kind::kAttention: {
      const auto& attention = primitive.as<Attention>();
      return cat("scale ", attention.scale, " order ", attention.order, attention.zero_masked_rows ? " zeroing" : "");
    }
    case Kind::kHostCall: return primitive.as<HostCall>().reason;
    default: return "";
  }
}

}  // namespace

const char* name_of(Kind kind) {
  constexpr std::array kNames = {"input",  "constant", "index", "sizes",     "map",        "rows",
                                 "reduce", "scan",     "sort",  "concat",    "gather",     "scatter",
                                 "matmul", "conv",     "pool",  "attention", "read_sizes", "host_call"};
  static_assert(kNames.size() == static_cast<size_t>(Kind::kHostCall) + 1);
  return kNames[static_cast<size_t>(kind)];
}

Ints Attention::output_strides(const Ints& output_shape) const {
  const Ints dense = dense_strides(output_shape);
  Ints strides(4, 1);
  for (size_t axis = 0; axis < 3; ++axis) strides[order[axis]] = dense[axis];
  return strides;
}

std::string describe(const Primitive& primitive) {
  std::string text = name_of(primitive.kind);
  if (const std::string attributes = attributes_of(primitive); !attributes.empty()) text += cat(' ', attributes);
  if (!primitive.expr.empty()) text += cat(' ', primitive.expr);
  return text;
}

void fail_index(int64_t index, int64_t size) {
  fail(Code::kInvalidArgument, "index ", index, " is out of range for an axis of size ", size);
}

double flops_of(const Primitive& primitive, const Call& call) {
  const auto outputs = static_cast<double>(call.outputs[0].count());
  if (outputs == 0) return 0;
  switch (primitive.kind) {
    case Kind::kMatMul: return 2 * outputs * static_cast<double>(call.inputs[0].shape.back());
    case Kind::kConv:
      return 2 * outputs * static_cast<double>(call.inputs[1].count()) / static_cast<double>(call.inputs[1].shape[0]);
    case Kind::kAttention:
      return 2 * (outputs + static_cast<double>(call.inputs[0].count())) * static_cast<double>(call.inputs[1].shape[2]);
    case Kind::kPool: return outputs * static_cast<double>(count_of(primitive.as<Pool>().taps));
    case Kind::kReduce:
    case Kind::kScan: return static_cast<double>(call.inputs[0].count());
    default: {
      double operations = 0;
      for (const Instr& instr : primitive.expr) operations += instr.fn > Fn::kRound ? 1 : 0;
      return outputs * operations;
    }
  }
}

}  // namespace omnifer
