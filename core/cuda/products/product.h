// A MatMul or a Conv seen as matrix products, and the methods that can compute them.
#pragma once

#include <optional>

#include "cuda/kernels/neighbours_arguments.cuh"
#include "cuda/products/blocks.h"

namespace omnifer::cuda {

// `batches` products of m by k by n. A convolution's batches are its groups.
struct Extents {
  int64_t batches;
  int64_t m;
  int64_t n;
  int64_t k;
};

// What all methods of one node share.
struct Product {
  Product(Functions& of_kernel, const Setting& setting);

  Extents extents(const Call& call) const;
  // The packed weights, or else the call's.
  const std::byte* right_data(const Call& call) const { return weights ? weights.get() : call.inputs[1].data; }
  // Elements in 16 bytes.
  int chunk() const { return 16 / size_of(dtype); }
  bool has_bytes() const { return is_byte(dtype); }
  // False if an axis of fixed size rules out so few rows.
  bool may_have_rows(int64_t most) const;
  // For the epilogue of a tensor-core kernel.
  FormulaOptions epilogue_options() const;

  // These two are for estimates. The epilogue's operations, beyond the few that cost no time.
  double excess_of_formula() const;
  // A factor for so many blocks, of which a multiprocessor holds one or two. The call's rivals wait for what they take.
  double hindrance(const Call& call, int64_t blocks, bool is_alone) const;

  Functions& kernel;
  const Node& node;
  Target target;
  DType dtype;                 // of the left factor
  const Conv* conv = nullptr;  // null for a MatMul
  bool tf32;
  bool on_tensor_cores;  // whether Omnifer's own kernels for them apply
  bool in_parts;         // whether float32 that must stay exact can run there as several TF32 terms
  bool has_windows;      // false for a MatMul, and for a convolution that reads each pixel just as it lies
  bool shares_right;     // the batches of a MatMul have one right factor, and so count as rows
  Dim columns;           // n
  Dim depth;             // k
  // If the left factor's rows are one stride apart: the axis that has this stride, or -1 if there is just one row.
  std::optional<int> row_axis;

  // Constant weights are packed as n lines of k elements, `pitch` apart, and filled with zeros to whole groups of 32
  // lines. The general methods read this one copy. Otherwise `pitch` is 0.
  int64_t pitch = 0;
  Memory weights;
  // A weight in blocks is kept in this form alone. For most methods, each call expands it to such lines.
  std::optional<PackedBlocks> blocks;

  // What its methods do for the steps beside it, in a join.
  bool gathers_pixels = false;  // the patches method reads the left factor as kernels/neighbours_arguments.cuh says
  int tallied_columns = 0;      // it and the hopper method tally the result, in runs of so many columns
};

// A candidate with its estimated time, which is comparable only within its method.
struct Offer {
  Candidate candidate;
  double cost = 0;
  bool yields = false;  // a later method is likely to be faster
};

class Method {
 public:
  virtual ~Method() = default;

  virtual const char* name() const = 0;
  virtual std::optional<Library> library() const { return std::nullopt; }
  // Whether it leaves ordinary calls to the methods after it.
  virtual bool is_partial() const { return false; }
  virtual bool reads_blocks() const { return false; }
  // Whether the output may be some columns of a wider one.
  virtual bool writes_bands() const { return false; }
  // Takes the weights in a form of its own, if it needs one.
  virtual void pack(Weights& /*weights*/) {}
  // Its ways to carry out the call, if any.
  virtual std::vector<Offer> offers(const Call& call, const Extents& extents) const = 0;
  // False, with nothing launched, if it cannot after all.
  virtual bool launch(const Candidate& candidate, const Call& call, const Extents& extents,
                      Launcher& launcher) const = 0;

  // These two are for a product in a join. A slab is the rows that a warpgroup finishes together. This gives the slabs
  // of an item that has so many rows, or 0 if the candidate cannot tally them.
  virtual int64_t slabs_in(int64_t /*rows*/, const Candidate& /*candidate*/, const Call& /*call*/) const { return 0; }
  virtual void launch_for(const Neighbours& /*neighbours*/, const Candidate& /*candidate*/, const Call& /*call*/,
                          Launcher& /*launcher*/) const {}
};

// Each adds its functions to the kernel, and is null where it does not apply.
std::unique_ptr<Method> make_stream_method(const Product& product);
std::unique_ptr<Method> make_packed_method(const Product& product);
std::unique_ptr<Method> make_packed_hopper_method(const Product& product);
std::unique_ptr<Method> make_thin_method(const Product& product);
std::unique_ptr<Method> make_direct_method(const Product& product);
std::unique_ptr<Method> make_patches_method(const Product& product);
std::unique_ptr<Method> make_narrow_method(const Product& product);
std::unique_ptr<Method> make_hopper_method(const Product& product);
std::unique_ptr<Method> make_warps_method(const Product& product);
std::unique_ptr<Method> make_plain_method(const Product& product);
std::unique_ptr<Method> make_cublas_method(const Product& product);
std::unique_ptr<Method> make_cudnn_method(const Product& product);

// Null if the kernel is no product's, or a depthwise convolution's.
const Product* product_of(const GpuKernel& kernel);
// The name of the method by which a product's kernel will carry out the call, and its candidate.
std::pair<std::string_view, Candidate> choice_of(const GpuKernel& kernel, const Call& call);

// Defines what kernels/epilogue.cuh needs, and the output.
void write_epilogue(GpuFunction& function, const Product& product, const FormulaOptions& options);

bool suits_packed_hopper(const Product& product);

// The hopper method's least estimate; infinite where it does not apply.
double cycles_by_windows(const Product& product, const Call& call, const Extents& extents);

// Whether the warps method can fetch a factor in aligned chunks, which is what makes it fast.
bool has_whole_chunks(const Product& product, int input);

}  // namespace omnifer::cuda
