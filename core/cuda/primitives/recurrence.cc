// The kernels that carry a state along time. A small cell runs in one launch, with its matrices in shared memory, or on
// sm_90 in a cluster's registers. Any other lists a product and a launch of updates for each phase of each step.
#include "graph/recurrence.h"

#include <algorithm>
#include <utility>

#include "cuda/kernels/recurrence_arguments.cuh"
#include "cuda/primitives/primitives.h"

namespace omnifer::cuda {
namespace {

// A phase's product, as a node of its own so that it gets the kernel that any other would.
struct PhaseProduct {
  PhaseProduct(const Node& recurrence, int matrix_input, const Setting& setting) {
    const Value& matrix = recurrence.inputs[matrix_input];
    const Value& state = recurrence.inputs[0];
    factor.primitive = std::make_shared<Primitive>(Kind::kInput);
    factor.outputs = {Type::tensor(state.dtype(), state.shape)};

    auto matmul = std::make_shared<MatMul>();
    matmul->expr = {{Fn::kAccumulator, state.dtype()}};
    matmul->tolerates_tf32 = recurrence.primitive->tolerates_tf32;
    node.primitive = std::move(matmul);
    node.inputs = {factor.value(), matrix};
    node.outputs = {Type::tensor(state.dtype(), {state.dim(0), matrix.dim(1)})};
    node.origin = recurrence.origin;
    kernel = make_kernel(node, setting);
  }

  Node factor;
  Node node;
  std::unique_ptr<GpuKernel> kernel;  // its functions are compiled when a call first needs them
};

// Defines what kernels/recurrence.cu says of the cell.
void write_cell(GpuFunction& function, const Recurrence& recurrence, bool quick = false) {
  function.include("positions.cuh");
  function.constant("kStates", recurrence.states);
  function.constant("kExtras", recurrence.extras);
  function.constant("kPhases", std::ssize(recurrence.phases));
  function.constant("kMostGates", std::ranges::max(recurrence.phases, {}, &Recurrence::Phase::gates).gates);
  function.flag("kBackwards", recurrence.backwards);
  function.output(function.layout(kOutput), 1);
  function.view("history", function.layout(kSecondOutput));
  for (int input = 0; input < std::ssize(function.node().inputs); ++input) {
    function.view(cat("in", input), function.layout(input));
  }

  function.line("DEVICE void fetch_start(P p, i64 row, i64 unit, Out* to) {");
  for (int state = 0; state < recurrence.states; ++state) {
    function.line("  to[", state, "] = element_at(in", state, "(p), row, unit);");
  }
  function.line("}\nDEVICE void fetch_extras(P p, i64 time, i64 row, i64 unit, Out* to) {");
  for (int extra = 0; extra < recurrence.extras; ++extra) {
    function.line("  to[", extra, "] = element_at(in", recurrence.extra_term(extra), "(p), time, row, unit);");
  }
  function.line("}\ntemplate <int>\nstruct Phase;");

  for (int number = 0; number < std::ssize(recurrence.phases); ++number) {
    const Recurrence::Phase& phase = recurrence.phases[number];
    std::string updates;
    for (const Recurrence::Update& update : phase.updates) {
      write_formula_of_terms(function, cat("next", update.state), update.value, quick);
      updates += cat(" terms[", update.state, "] = next", update.state, "(terms);");
    }
    function.line("template <>\nstruct Phase<", number, "> {");
    function.line("  static constexpr int kFactor = ", phase.factor, ", kGates = ", phase.gates, ';');
    function.line("  static DEVICE auto addend(P p) { return in", recurrence.addend_input(number), "(p); }");
    function.line("  static DEVICE auto matrix(P p) { return in", recurrence.matrix_input(number), "(p); }");
    function.line("  static DEVICE void update(Out* terms) {", updates, " }\n};");
  }
}

class RecurrenceKernel : public GpuKernel {
 public:
  RecurrenceKernel(const Node& node, const Setting& setting)
      : GpuKernel(node, "recurrence"),
        recurrence_(node.primitive->as<Recurrence>()),
        multiprocessors_(setting.target.multiprocessors) {
    for (int phase = 0; phase < std::ssize(recurrence_.phases); ++phase) {
      products_.push_back(std::make_unique<PhaseProduct>(node, recurrence_.matrix_input(phase), setting));
    }
    add_walk(setting.target);
    if (walk_ == nullptr) add_cluster_walk(setting);
    updates_ = &add_cell(false, 1, 256);
    if (walk_ != nullptr) defer_functions(1);
  }

  // A walk reads the matrices as they are.
  bool owns(size_t input) const override {
    for (int phase = 0; walk_ == nullptr && phase < std::ssize(products_); ++phase) {
      if (std::cmp_equal(input, recurrence_.matrix_input(phase))) return products_[phase]->kernel->owns(1);
    }
    return false;
  }

  std::vector<Library> libraries() const override {
    return walk_ == nullptr ? products_[0]->kernel->libraries() : std::vector<Library>();
  }

  std::vector<Candidate> candidates(const Call& call) const override {
    if (walk_ == nullptr) return {};
    const bool walks = prefers_walk(call);
    const bool has_many_rows = call.outputs[0].shape[1] * walk_blocks_ > multiprocessors_;
    return {{.method = walks ? kWalk : kProducts},
            {.method = walks ? kProducts : kWalk, .is_promising = has_many_rows}};
  }

 private:
  enum Method : uint8_t { kWalk, kProducts };
  static constexpr int64_t kMostThreads = 1024;
  // A multiprocessor that multiplies by more weights in a step takes longer than two launches do.
  static constexpr int64_t kMostWalkedWeights = 1 << 17;
  static constexpr int64_t kMostClusterRounds = 4;  // the same for clusters, one after another
  static constexpr int64_t kCluster = 8;
  static constexpr int64_t kOtherRegisters = 48;  // of a thread, beside its weights

  TypedFunction<RecurrenceArguments>& add_cell(bool walks, int64_t units, int64_t threads) {
    auto& function = add_function<RecurrenceArguments>("recurrence");
    function.flag("kWalks", walks);
    function.constant("kUnits", units);
    function.constant("kThreads", threads);
    write_cell(function, recurrence_);
    return function;
  }

  void add_walk(const Target& target) {
    const Dim& size = node().outputs[0].shape[2];
    if (!size.is_constant() || size == 0 || size.constant() > kMostThreads) return;
    const int64_t units = size.constant();
    int64_t columns = 0;
    for (const Recurrence::Phase& phase : recurrence_.phases) {
      columns = std::max(columns, phase.gates * units);
      weights_ += phase.gates * units * units;
    }
    walk_threads_ = round_up(columns, 32);
    walk_bytes_ = (weights_ + recurrence_.states * units + columns) * size_of(node().outputs[0].dtype);
    if (columns <= kMostThreads && walk_bytes_ <= target.shared_bytes) walk_ = &add_cell(true, units, walk_threads_);
  }

  void add_cluster_walk(const Setting& setting) {
    const Dim& size = node().outputs[0].shape[2];
    if (!setting.target.is_hopper() || node().outputs[0].dtype != DType::kFloat32) return;
    if (!size.is_constant() || size.constant() < 64 || size.constant() > kMostThreads) return;
    const int64_t own_units = ceil_div(size.constant(), kCluster);
    const int64_t threads = round_up(own_units * kCluster, 32);
    int64_t registers = kOtherRegisters;
    bool is_fixed = true;
    for (int phase = 0; phase < std::ssize(recurrence_.phases); ++phase) {
      registers += recurrence_.phases[phase].gates * round_up(size.constant(), 32) / kCluster;
      is_fixed = is_fixed && node().inputs[recurrence_.matrix_input(phase)].constant() != nullptr;
    }
    if (registers > std::min<int64_t>(255, 65536 / round_up(threads, 128))) return;
    walk_ = &add_function<RecurrenceArguments>("recurrence_cluster");
    walk_->include("hopper.cuh");
    walk_->include("fold.cuh");
    walk_->constant("kUnits", size.constant());
    walk_->constant("kOwnUnits", own_units);
    walk_->constant("kThreads", threads);
    walk_->flag("kFixedWeights", is_fixed);
    write_cell(*walk_, recurrence_, setting.tf32);
    walk_blocks_ = kCluster;
    walk_threads_ = threads;
    walk_bytes_ = 16 + 8 * round_up(size.constant(), 32);
  }

  void pack(Weights& weights) override {
    for (const auto& product : products_) product->kernel->join_session(weights);
  }

  bool prefers_walk(const Call& call) const {
    const int64_t rounds = ceil_div(call.outputs[0].shape[1] * walk_blocks_, multiprocessors_);
    return walk_ != nullptr &&
           (walk_blocks_ > 1 ? rounds <= kMostClusterRounds : rounds * weights_ <= kMostWalkedWeights);
  }

  void launch(const Call& call, Launcher& launcher) const override {
    launch_as({.method = prefers_walk(call) ? kWalk : kProducts}, call, launcher);
  }

  bool launch_as(const Candidate& candidate, const Call& call, Launcher& launcher) const override {
    const RecurrenceArguments arguments{.steps = recurrence_.steps_of(call),
                                        .keeps_history = call.outputs[1].shape[0] > 0 ? 1 : 0};
    if (candidate.method == kWalk) {
      const Grid grid{.blocks = call.outputs[0].shape[1] * walk_blocks_,
                      .threads = walk_threads_,
                      .shared_bytes = walk_bytes_,
                      .cluster = walk_blocks_};
      launcher.launch(*walk_, call, grid, arguments);
    } else {
      launch_products(call, launcher, arguments);
    }
    return true;
  }

  void launch_products(const Call& call, Launcher& launcher, RecurrenceArguments arguments) const {
    const Operand& states = call.outputs[0];
    const int64_t rows = states.shape[1];
    const int64_t units = states.shape[2];
    const int size = size_of(states.dtype);
    const Grid grid = Grid::for_threads(rows * units, launcher.target());
    launcher.launch(*updates_, call, grid, arguments);

    // Each step's product has the same addresses, so it is planned once.
    const int gates = std::ranges::max(recurrence_.phases, {}, &Recurrence::Phase::gates).gates;
    std::byte* sums = launcher.scratch(rows * gates * units * size);
    arguments.products = sums;
    std::vector<std::pair<size_t, size_t>> planned;
    for (arguments.turn = 0; arguments.turn < arguments.steps; ++arguments.turn) {
      for (int phase = 0; phase < std::ssize(products_); ++phase) {
        if (arguments.turn > 0) {
          launcher.repeat(planned[phase].first, planned[phase].second);
        } else {
          const Operand& matrix = call.inputs[recurrence_.matrix_input(phase)];
          std::byte* factor = states.data + recurrence_.phases[phase].factor * rows * units * size;
          const Call product{{{factor, states.dtype, {rows, units}, {units, 1}}, matrix},
                             {{sums, states.dtype, {rows, matrix.shape[1]}, {matrix.shape[1], 1}}}};
          const size_t first = launcher.count();
          products_[phase]->kernel->add_launches(product, launcher);
          planned.emplace_back(first, launcher.count());
        }
        arguments.phase = phase;
        launcher.launch(*updates_, call, grid, arguments);
      }
    }
  }

  const Recurrence& recurrence_;
  int multiprocessors_;
  std::vector<std::unique_ptr<PhaseProduct>> products_;
  TypedFunction<RecurrenceArguments>* updates_ = nullptr;
  TypedFunction<RecurrenceArguments>* walk_ = nullptr;  // null if the cell is too large
  int64_t weights_ = 0;
  int64_t walk_blocks_ = 1;  // for each row
  int64_t walk_threads_ = 0;
  int64_t walk_bytes_ = 0;
};

class LinearRecurrenceKernel : public GpuKernel {
 public:
  explicit LinearRecurrenceKernel(const Node& node)
      : GpuKernel(node, "linear recurrence"), function_(add_function<NoArguments>("linear_recurrence")) {
    using enum LinearRecurrence::Input;
    const auto& recurrence = node.primitive->as<LinearRecurrence>();
    const Dim& keys = node.outputs[0].shape[2];
    function_.include("fold.cuh");
    function_.include("positions.cuh");
    function_.constant("kThreads", kThreads);
    function_.constant("kHeld",
                       keys.is_constant() && keys.constant() <= kMostHeldKeys ? ceil_div(keys.constant(), 32) : 0);
    function_.flag("kDecays", recurrence.decays);
    function_.flag("kCorrects", recurrence.corrects);
    function_.view("start", function_.layout(kState));
    function_.view("queries", function_.layout(kQueries));
    function_.view("key", function_.layout(kKey));
    function_.view("value", function_.layout(kValue));
    // For an input that is not there the kernel gets a view that it never reads.
    function_.view("decay", function_.layout(recurrence.decays ? kDecay : kKey));
    Layout rate = function_.layout(recurrence.corrects ? recurrence.rate_input() : kKey);
    rate.axes.resize(3);
    function_.view("rate", rate);
    function_.view("results", function_.layout(kSecondOutput));
    function_.output(function_.layout(kOutput), 1);
  }

 private:
  static constexpr int kThreads = 256;
  static constexpr int64_t kMostHeldKeys = 512;

  void launch(const Call& call, Launcher& launcher) const override {
    const Operand& state = call.outputs[0];
    launcher.launch(function_, call, {ceil_div(state.count() / state.shape[2], kThreads / 32), kThreads}, {});
  }

  TypedFunction<NoArguments>& function_;
};

}  // namespace

std::unique_ptr<GpuKernel> make_recurrence(const Node& node, const Setting& setting) {
  return std::make_unique<RecurrenceKernel>(node, setting);
}

std::unique_ptr<GpuKernel> make_linear_recurrence(const Node& node) {
  return std::make_unique<LinearRecurrenceKernel>(node);
}

}  // namespace omnifer::cuda
