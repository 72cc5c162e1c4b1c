// The primitives: all that a device has to implement.
//
// Every input is a strided view of some buffer, so reshapes, transposes, slices and broadcasts are never steps. A
// kernel must accept any strides, zero and negative ones too, and empty inputs; unit stride is the case to make fast.
// Every output is a row-major buffer of its own that overlaps no input. Sums of narrow floats are carried in float32.
// A float output may have another width than the inputs (the same compute type), except where bytes are only moved.
#pragma once

#include <functional>
#include <string>

#include "base/tensor.h"
#include "graph/expr.h"

namespace omnifer {

enum class Kind : uint8_t {
  // Sources, which no device sees.
  kInput,
  kConstant,
  kIndex,  // a buffer with no memory, whose element i is the int64 i. Only kMap and kRows read it.
  kSizes,  // a small integer tensor whose elements are the node's `sizes`
  // Kernels.
  kMap,
  kRows,
  kReduce,
  kScan,
  kSort,
  kConcat,
  kGather,
  kScatter,
  kMatMul,
  kConv,
  kPool,
  kAttention,
  // Steps of the host.
  kReadSizes,  // binds the symbols in the node's `sizes` to its input's elements
  kHostCall,
};

const char* name_of(Kind kind);
constexpr bool is_kernel(Kind kind) { return kind >= Kind::kMap && kind <= Kind::kAttention; }

struct Primitive {
  explicit Primitive(Kind of_kind) : kind(of_kind) {}
  Kind kind;
  // kMap and kRows: what is computed. kMatMul and kConv: the epilogue, whose loads read the inputs from number 2 on,
  // which have the output's shape. Otherwise empty.
  Expr expr;

  template <class T>
  const T& as() const {
    return static_cast<const T&>(*this);
  }
};

// kMap and kRows need no more than Primitive has. Every input has the output's shape; there may be none. An identity
// map between equal types copies the bytes. A row program also has row functions, and so at least one axis.

enum class Reduction : uint8_t { kSum, kMean, kProduct, kMin, kMax, kArgMin, kArgMax };

// Reduces the last `axes` axes of its input. Min and max give NaN if there is one. The arg forms give the int64
// row-major position of the first extreme, or of the first NaN. Over nothing the result is the identity: 0, NaN (0 for
// integers), 1, the type's highest and lowest (infinite for floats), and 0.
struct Reduce : Primitive {
  Reduce() : Primitive(Kind::kReduce) {}
  Reduction reduction = Reduction::kSum;
  int axes = 1;
};

// The inclusive running sum or product along the last axis.
struct Scan : Primitive {
  Scan() : Primitive(Kind::kScan) {}
  Reduction reduction = Reduction::kSum;
};

// A stable sort along the last axis, in which NaN is the largest. The outputs are the values and their int64 positions,
// and keep only as many as their last axis has.
struct Sort : Primitive {
  Sort() : Primitive(Kind::kSort) {}
  bool descending = false;
};

// Joins any number of inputs. It moves bytes, so the output may have another type of the same size.
struct Concat : Primitive {
  Concat() : Primitive(Kind::kConcat) {}
  int axis = 0;
};

// kGather needs no more than Primitive has. Inputs 1 to k are int32 or int64 indices with the output's shape, and input
// 0 has that shape followed by k more axes: out[p] = data[p, index_1[p], ..., index_k[p]]. It moves bytes. A negative
// index counts from the end; one out of range fails the run with `fail_index`, and nothing outside the data is read.

enum class Combine : uint8_t { kAssign, kAdd, kMul, kMin, kMax };

// Copies input 0 to the output, then combines each element of input 1 into it. Inputs 2 on are indices with input 1's
// shape, read as kGather's are. If one element is assigned twice, either value may stay. Unlike any other kernel's, its
// output may be input 0 itself, at the same address and row-major. There is nothing to copy then.
struct Scatter : Primitive {
  Scatter() : Primitive(Kind::kScatter) {}
  Combine combine = Combine::kAssign;
  Ints indexed_axes;  // for each index input, the output's axis that it addresses
  Ints update_axes;   // for each axis of the updates, the output's axis that it runs along, or -1
};

// kMatMul needs no more than Primitive has: [batch..., M, K] times [batch..., K, N] is [batch..., M, N], through the
// epilogue. A constant weight has no batch axes. Both sides have one type, which has the accumulator's compute type,
// except that uint8 and int8 may be mixed and are summed exactly in int32.

struct Window {
  Ints strides;  // one for each spatial axis, of which there are at least two
  Ints dilations;
};

// Channels-last: input [N, spatial..., C] and filter [O, taps..., C / groups] give [N, spatial'..., O], through the
// epilogue, with types as for kMatMul. The node's `sizes` are the zeros before each spatial axis (negative crops);
// whatever the output's shape needs after it is zeros too.
struct Conv : Primitive {
  Conv() : Primitive(Kind::kConv) {}
  Window window;
  int64_t groups = 1;
};

enum class Pooling : uint8_t {
  kMax,            // the type's lowest finite value for a window that holds nothing
  kArgMax,         // the int64 row-major position of the first maximum among the spatial axes; -1 for an empty window
  kAverage,        // over the elements inside the input; 0 if there are none
  kAveragePadded,  // counts the declared padding as zeros, but not what lies beyond it
};

// Channels-last, as Conv. The node's `sizes` are the padding before each spatial axis, then that after each.
struct Pool : Primitive {
  Pool() : Primitive(Kind::kPool) {}
  Pooling pooling = Pooling::kMax;
  Window window;
  Ints taps;
};

// softmax(q k' * scale + mask) v, for q [B, H, Q, D], k [B, G, K, D] and v [B, G, K, E] of one type (float32, float16
// or bfloat16), where head h uses group h / (H / G). The optional fourth input is the mask [B, H, Q, K], of any of
// those types.
struct Attention : Primitive {
  Attention() : Primitive(Kind::kAttention) {}
  double scale = 1;
  bool zero_masked_rows = false;  // a row whose scores are all -inf gives zeros, not NaN
  Ints order = {0, 1, 2};         // the output is [B, H, Q, E] with its first three axes in this order

  // The strides of the axes B, H, Q and E in an output of that shape.
  Ints output_strides(const Ints& output_shape) const;
};

class Executor;

// Any function of whole values: strings, trees, sequences, control flow, custom operators. Its results must agree with
// the node's output types, in which a symbol that nothing has bound yet takes the size that it is given.
struct HostCall : Primitive {
  using Body = std::function<std::vector<Datum>(Executor& executor, std::vector<Datum> inputs)>;

  HostCall() : Primitive(Kind::kHostCall) {}
  std::string reason;        // why it runs on the host, for `placement`
  bool reads_inputs = true;  // if so, input tensors (also those in sequences) are brought to the host first
  Body body;                 // may run on several threads at once. Input tensors are dense and must not be written.
};

// All that sets a kernel's primitive apart from others, as text.
std::string describe(const Primitive& primitive);

}  // namespace omnifer
