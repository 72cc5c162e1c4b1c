// The kernels that move elements: Concat, Gather and Scatter.
#include "cuda/primitives/moves.h"

#include <algorithm>

#include "cuda/kernels/concat_arguments.cuh"
#include "cuda/kernels/indexed_arguments.cuh"

namespace omnifer::cuda {
namespace {

Layout as_bits(Layout layout) {
  layout.dtype = bits_type(layout.dtype);
  return layout;
}

int64_t count_from(const Ints& shape, int axis) {
  int64_t count = 1;
  for (size_t i = axis; i < shape.size(); ++i) count *= shape[i];
  return count;
}

class ConcatKernel : public GpuKernel {
 public:
  explicit ConcatKernel(const Node& node) : GpuKernel(node, "concat"), axis_(node.primitive->as<Concat>().axis) {
    width_ = 16 / size_of(node.outputs[0].dtype);
    for (const Value& input : node.inputs) {
      width_ = widest_run(merged(layout_of(input), axis_, input.rank()).axes.back().size.value, width_);
    }
    std::vector<int> parts;
    for (int input = 0; input < std::ssize(node.inputs); ++input) {
      if (!is_in_place(input)) parts.push_back(input);
    }
    for (size_t first = 0; first < parts.size(); first += kPartsInLaunch) {
      write(std::span(parts).subspan(first, std::min(kPartsInLaunch, parts.size() - first)));
    }
  }

 private:
  static constexpr size_t kPartsInLaunch = ConcatArguments::kMostParts;

  bool is_in_place(size_t input) const { return node().inputs[input].node->seat.host == &node(); }

  void write(std::span<const int> inputs) {
    auto& function = add_function<ConcatArguments>("concat");
    launches_.push_back(&function);
    function.include("concat.cuh");
    Layout output = as_bits(function.layout(kOutput));
    output.axes = {{Number::of(1), Number::of(1)}};
    function.output(output, width_);
    // Parts that lie alike share their code, since a block would wait for each stretch of it that it jumps over.
    std::map<std::string, uint32_t> parts_by_move;
    for (int part = 0; part < std::ssize(inputs); ++part) {
      Layout input = as_bits(function.layout(inputs[part]));
      input = merged_rows(merged(input, axis_, input.rank()));
      input.data = "p.parts[part].from";
      parts_by_move[cat(function.run_type(input, width_), ", ", width_, ">(", view_expression(input))] |= 1U << part;
    }
    std::string cases;
    for (const auto& [move, parts] : parts_by_move) {
      cases += cat("  if (", parts, "u >> part & 1) move_part<", move,
                   ", out(p).data + p.parts[part].start, p.outer, p.parts[part].row, p.output_row);\n");
    }
    function.line("DEVICE void move_parts(P p, int part) {\n", cases, '}');
  }

  void launch(const Call& call, Launcher& launcher) const override {
    const int64_t output_row = count_from(call.outputs[0].shape, axis_);
    const int64_t outer = call.outputs[0].count() / output_row;
    int64_t start = 0;
    size_t input = 0;
    for (const auto* function : launches_) {
      ConcatArguments arguments{.outer = outer, .output_row = node().seat.pitch != 0 ? node().seat.pitch : output_row};
      int64_t longest = 0;
      size_t parts = 0;
      for (; parts < kPartsInLaunch && input < call.inputs.size(); ++input) {
        const int64_t row = count_from(call.inputs[input].shape, axis_);
        if (!is_in_place(input)) {
          arguments.parts[parts++] = {.from = call.inputs[input].data, .start = start, .row = row};
          longest = std::max(longest, row);
        }
        start += row;
      }
      const int64_t runs = outer * longest / width_;
      const auto count = static_cast<int64_t>(parts);
      // Many parts are done a little sooner by fewer blocks.
      const int64_t threads = Grid::for_threads(runs * count, launcher.target(), count > 8 ? 1024 : 256).threads;
      launcher.launch(*function, call, {ceil_div(runs, threads), threads, count}, arguments);
    }
  }

  int axis_;
  int width_;
  std::vector<const TypedFunction<ConcatArguments>*> launches_;
};

// Defines locate(p, row, column, offset), in which the inputs from `first` on address `axes`.
void write_locate(GpuFunction& function, int first, const std::vector<Axis>& axes, std::string_view origin) {
  function.include("indices.cuh");
  std::string terms = "true";
  for (int i = 0; i < std::ssize(axes); ++i) {
    function.view(cat("index", i), merged_rows(function.layout(first + i)));
    terms += cat(" &&\n      add_index(p.fault, ", origin, ", read(element(index", i, "(p), row, column)), ",
                 axes[i].size.text, ", ", axes[i].stride.text, ", offset)");
  }
  function.line("DEVICE bool locate(P p, u64 row, i64 column, i64& offset) {\n  return ", terms, ";\n}");
}

class GatherKernel : public GpuKernel {
 public:
  explicit GatherKernel(const Node& node)
      : GpuKernel(node, "gather"), function_(add_function<IndexedArguments>("gather")) {
    const Type& output = node.outputs[0];
    const auto rank = std::ssize(output.shape);
    Layout data = as_bits(function_.layout(0));
    const std::vector<Axis> indexed(data.axes.begin() + rank, data.axes.begin() + node.inputs[0].rank());
    data.axes.resize(rank);
    if (rank == 0) data.axes.push_back({Number::of(1), Number::of(0)});
    data = merged_rows(data);
    const auto same_along_row = [](const Value& index) { return index.strides.back() == 0; };
    if (rank > 0 && std::all_of(node.inputs.begin() + 1, node.inputs.end(), same_along_row)) {
      width_ = widest_run(output.shape.back(), 16 / size_of(output.dtype));
    }
    Layout reached = data;
    reached.axes.insert(reached.axes.begin(), indexed.begin(), indexed.end());
    function_.constant("kWidth", width_);
    function_.alias("Run", function_.run_type(reached, width_));
    function_.view("data", data);
    function_.output(as_bits(merged_rows(function_.layout(kOutput))), width_);
    write_locate(function_, 1, indexed, "p.origin");
  }

 private:
  void launch(const Call& call, Launcher& launcher) const override {
    const int64_t count = call.outputs[0].count();
    launcher.launch(function_, call, Grid::for_threads(count / width_, launcher.target()),
                    {.count = count, .fault = launcher.fault_address(), .origin = launcher.fault_origin(node())});
  }

  TypedFunction<IndexedArguments>& function_;
  int width_ = 1;
};

// The output as the updates see it: first the axes that the indices address, and then those of the updates.
Layout reached_by(const Scatter& scatter, const Layout& output, const Layout& updates) {
  Layout reached = output;
  reached.axes = updates.axes;
  for (size_t axis = 0; axis < scatter.update_axes.size(); ++axis) {
    const int64_t along = scatter.update_axes[axis];
    reached.axes[axis].stride = along < 0 ? Number::of(0) : output.axes[along].stride;
  }
  for (const int64_t axis : scatter.indexed_axes)
    reached.axes.insert(reached.axes.end() - updates.rank(), output.axes[axis]);
  return reached;
}

class ScatterKernel : public GpuKernel {
 public:
  explicit ScatterKernel(const Node& node)
      : GpuKernel(node, "scatter"),
        copy_(*this, {{Fn::kLoad, compute_type(node.inputs[0].dtype())}}),
        function_(add_function<IndexedArguments>("scatter")) {
    const auto& scatter = node.primitive->as<Scatter>();
    constexpr const char* kOperations[] = {"Add", "Add", "Multiply", "Least", "Most"};  // in Combine's order
    function_.include("fold.cuh");
    function_.alias("Op", kOperations[static_cast<int>(scatter.combine)]);
    function_.flag("kAssign", scatter.combine == Combine::kAssign);
    const int width =
        widest_run(node.inputs[1].rank() > 0 ? node.inputs[1].dim(-1) : 1, 16 / size_of(node.outputs[0].dtype));
    if (assigns_runs(node, width)) width_ = width;
    function_.constant("kWidth", width_);
    write_scatter(function_, width_, "p.origin");
  }

 private:
  void launch(const Call& call, Launcher& launcher) const override {
    if (call.inputs[0].data != call.outputs[0].data) copy_.launch(call, launcher);
    const int64_t count = call.inputs[1].count();
    launcher.launch(function_, call, Grid::for_threads(count / width_, launcher.target()),
                    {.count = count, .fault = launcher.fault_address(), .origin = launcher.fault_origin(node())});
  }

  MapPass copy_;
  TypedFunction<IndexedArguments>& function_;
  int width_ = 1;
};

}  // namespace

bool assigns_runs(const Node& scatter, int width) {
  const auto& fields = scatter.primitive->as<Scatter>();
  const Layout updates = layout_of(scatter.inputs[1]);
  // Node::value changes nothing.
  const Layout reached = reached_by(fields, layout_of(const_cast<Node&>(scatter).value()), updates);
  const auto same_along_row = [](const Value& index) { return !index.strides.empty() && index.strides.back() == 0; };
  return fields.combine == Combine::kAssign && updates.dtype == reached.dtype &&
         std::all_of(scatter.inputs.begin() + 2, scatter.inputs.end(), same_along_row) &&
         is_multiple(updates.axes.back().size.value, width) && has_aligned_runs(reached, width) &&
         has_aligned_runs(updates, width);
}

void write_scatter(GpuFunction& function, int width, std::string_view origin) {
  const Layout updates = function.layout(1);
  Layout target = reached_by(function.node().primitive->as<Scatter>(), function.layout(kOutput), updates);
  const std::vector<Axis> indexed(target.axes.begin(), target.axes.end() - updates.rank());
  target.axes.erase(target.axes.begin(), target.axes.end() - updates.rank());
  for (const int operand : {updates.operand, target.operand}) {
    if (width > 1) function.require_alignment(operand, width * size_of(target.dtype));
  }
  function.view("updates", merged_rows(updates));
  function.view("target", merged_rows(target));
  write_locate(function, 2, indexed, origin);
}

std::unique_ptr<GpuKernel> make_concat(const Node& node) { return std::make_unique<ConcatKernel>(node); }
std::unique_ptr<GpuKernel> make_gather(const Node& node) { return std::make_unique<GatherKernel>(node); }
std::unique_ptr<GpuKernel> make_scatter(const Node& node) { return std::make_unique<ScatterKernel>(node); }

}  // namespace omnifer::cuda
