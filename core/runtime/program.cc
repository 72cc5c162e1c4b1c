// Cutting a graph into stages, and finding each buffer a home.
#include "runtime/program.h"

#include <algorithm>
#include <utility>

#include "base/poll.h"
#include "graph/control_flow.h"
#include "graph/views.h"
#include "runtime/budget.h"
#include "runtime/weights.h"

namespace omnifer {
namespace {

// For each step, the number of the one that may carry it out.
std::vector<int> leaders_in(const Stage& stage) {
  std::vector<int> leaders;
  while (leaders.size() < stage.kernels.size()) {
    const int leader = static_cast<int>(leaders.size());
    leaders.insert(leaders.end(), 1 + stage.kernels[leader].kernel->followers(), leader);
  }
  return leaders;
}

// Gives every buffer of a program whose stages have their kernels a slot, a place in the arena or a weight.
class BufferHomes {
 public:
  BufferHomes(Program& program, Weights& weights) : program_(program), weights_(weights) {}

  void run() {
    for (const Graph::Input& input : program_.graph->inputs) slot_of({input.node, 0});
    find_slots();
    share_buffers();
    const Node* remainder = remainder_of(*program_.graph);
    for (const Value& output : remainder != nullptr ? remainder->inputs : program_.graph->outputs) {
      program_.outputs.push_back(fetch(output, nullptr));
      program_.outputs.back().updates = updated_input(output);
    }
    for (Stage& stage : program_.stages) place(stage);
    for (const Fetch& output : program_.outputs) last_readers_.erase(output.slot);
    for (const auto& [slot, stage] : last_readers_) {
      if (stage != nullptr) stage->dead.push_back(slot);
    }
  }

 private:
  using Buffer = std::pair<const Node*, int>;

  int slot_of(Buffer buffer) {
    const auto [entry, is_new] = slots_.try_emplace(buffer, program_.slot_count);
    if (is_new) ++program_.slot_count;
    return entry->second;
  }

  // The kernel that makes a scatter's data writes straight into the scatter's output, which saves the copy.
  void share_buffers() {
    for (const Node& node : program_.graph->nodes) {
      for (const Value& input : node.inputs) ++readers_[input.node];
    }
    for (const Value& output : program_.graph->outputs) ++readers_[output.node];
    for (auto node = program_.graph->nodes.rbegin(); node != program_.graph->nodes.rend(); ++node) {
      const Node* maker = node->kind() == Kind::kScatter ? consumed_by(*node) : nullptr;
      if (maker != nullptr && is_kernel(maker->kind()) && !slots_.contains({maker, 0}))
        homes_[maker] = home_of({&*node, 0});
    }
  }

  Buffer home_of(Buffer buffer) const {
    while (buffer.first->seat.host != nullptr) buffer.first = buffer.first->seat.host;
    const auto home = homes_.find(buffer.first);
    return home != homes_.end() ? home->second : buffer;
  }

  static int64_t start_in_home(const Node& node) {
    int64_t start = 0;
    for (const Node* part = &node; part->seat.host != nullptr; part = part->seat.host) start += part->seat.column;
    return start;
  }

  static void note_use(Stage& stage, int number, int step) {
    ArenaBuffer& buffer = stage.buffers[number];
    buffer.last_step = step;
    if (!stage.branches.empty()) buffer.last_beside = std::max(buffer.last_beside, stage.branches[step].last_beside);
  }

  // The maker of input 0, if the node reads all of it in order, keeps its type, and nothing else reads it.
  const Node* consumed_by(const Node& node) const {
    const Value& x = node.inputs[0];
    const bool suits = x.node->outputs.size() == 1 && is_whole(x) && x.dtype() == node.outputs[0].dtype;
    return suits && readers_.at(x.node) == 1 ? x.node : nullptr;
  }

  // A cache is assigned to, perhaps after it has been made longer. Doing so twice, as `warm_up` may, changes nothing.
  int updated_input(const Value& output) const {
    const Node* writer = output.node;
    if (writer->kind() != Kind::kScatter || writer->primitive->as<Scatter>().combine != Combine::kAssign) return -1;
    if (const Node* maker = writer->inputs[0].node; homes_.contains(maker) && maker->kind() == Kind::kConcat)
      writer = maker;
    const Node* source = consumed_by(*writer);
    return source != nullptr && source->kind() == Kind::kInput ? slots_.at({source, 0}) : -1;
  }

  // What the host makes or reads, and what one stage hands to another.
  void find_slots() {
    std::unordered_map<const Node*, const Stage*> makers;
    for (Stage& stage : program_.stages) {
      for (const Stage::KernelUse& use : stage.kernels) {
        makers.emplace(use.node, &stage);
        for (const Value& input : use.node->inputs) {
          if (is_kernel(input.node->kind()) && makers.at(input.node) != &stage) slot_of({input.node, input.output});
        }
      }
      if (stage.host == nullptr) continue;
      for (const Value& input : stage.host->inputs) fetch(input, nullptr);
      stage.first_host_slot = program_.slot_count;
      for (int i = 0; i < std::ssize(stage.host->outputs); ++i) last_readers_[slot_of({stage.host, i})] = &stage;
    }
  }

  Fetch fetch(const Value& value, Stage* reader) {
    Fetch fetch{value, -1, {}};
    if (const Constant* constant = value.constant()) {
      const auto [entry, is_new] = host_constants_.try_emplace(constant);
      if (is_new) entry->second = constant->load();
      fetch.constant = entry->second;
    } else if (value.node->kind() != Kind::kSizes) {
      fetch.slot = slot_of({value.node, value.output});
      last_readers_[fetch.slot] = reader;
    }
    return fetch;
  }

  static int size_number(Stage& stage, const Dim& size) {
    const auto [entry, is_new] = stage.size_numbers.try_emplace(size, stage.sizes.size());
    if (is_new) stage.sizes.push_back(size);
    return entry->second;
  }

  static void note_sizes(Stage& stage, const Shape& sizes) {
    count_work(256);
    for (const Dim& size : sizes) {
      if (!size.is_constant()) size_number(stage, size);
    }
  }

  Location place_input(Stage& stage, const Value& input, bool owned, int step) {
    note_sizes(stage, input.shape);
    note_sizes(stage, input.strides);
    const int offset = size_number(stage, input.offset + start_in_home(*input.node));
    if (owned || input.node->kind() == Kind::kIndex) return {Location::Home::kNowhere, 0, offset};
    if (input.constant() != nullptr) {
      program_.weights.push_back(weights_.resident(input.node->constant));
      return {Location::Home::kWeight, static_cast<int>(program_.weights.size()) - 1, offset};
    }
    const Buffer home = home_of({input.node, input.output});
    if (const auto buffer = arena_.find(home); buffer != arena_.end()) {
      note_use(stage, buffer->second, step);
      return {Location::Home::kArena, buffer->second, offset};
    }
    const int slot = slots_.at(home);
    if (std::exchange(last_readers_[slot], &stage) != &stage) stage.imports.push_back(slot);
    return {Location::Home::kSlot, slot, offset};
  }

  Location place_output(Stage& stage, const Node& node, int output, int step, int leader) {
    const Type& type = node.outputs[output];
    note_sizes(stage, type.shape);
    note_sizes(stage, node.strides_of(output));
    const int offset = size_number(stage, start_in_home(node));
    const Buffer buffer = home_of({&node, output});
    if (const auto slot = slots_.find(buffer); slot != slots_.end()) {
      if (buffer.first == &node) stage.exports.push_back({slot->second, &type});
      last_readers_[slot->second] = &stage;
      return {Location::Home::kSlot, slot->second, offset};
    }
    const auto [entry, is_new] = arena_.try_emplace(buffer, stage.buffers.size());
    const Dim span = node.seat.pitch == 0 ? product(type.shape) : buffer.first->span_of(0);
    if (is_new) stage.buffers.push_back({size_number(stage, span), size_of(type.dtype), leader});
    note_use(stage, entry->second, step);
    return {Location::Home::kArena, entry->second, offset};
  }

  void place(Stage& stage) {
    const std::vector<int> leaders = leaders_in(stage);
    int step = 0;
    for (Stage::KernelUse& use : stage.kernels) {
      const Node& node = *use.node;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        use.inputs.push_back(place_input(stage, node.inputs[i], use.kernel->owns(i), step));
      }
      for (int i = 0; i < std::ssize(node.outputs); ++i)
        use.outputs.push_back(place_output(stage, node, i, step, leaders[step]));
      note_sizes(stage, node.primitive->symbolic_fields());
      ++step;
    }
    if (stage.host == nullptr) return;
    for (const Value& input : stage.host->inputs) stage.host_inputs.push_back(fetch(input, &stage));
  }

  Program& program_;
  Weights& weights_;
  std::unordered_map<const Node*, int> readers_;
  std::unordered_map<const Node*, Buffer> homes_;  // of the nodes that write into a later node's output
  std::map<Buffer, int> slots_;
  std::map<Buffer, int> arena_;
  std::map<int, Stage*> last_readers_;
  std::map<const Constant*, Tensor> host_constants_;
};

// Each requirement is checked as soon as its last symbol is bound.
void place_requirements(const Graph& graph, std::list<Stage>& stages) {
  std::map<int, Stage*> binders;  // by the last symbol that each binds
  for (Stage& stage : stages) {
    if (stage.host == nullptr || !stage.host->binds_symbols) continue;
    int last = -1;
    if (stage.host->kind() == Kind::kReadSizes)
      last = stage.host->primitive->as<ReadSizes>().symbols.back().last_symbol();
    for (const Type& type : stage.host->outputs) {
      for (const Dim& size : type.shape) last = std::max(last, size.last_symbol());
    }
    binders.emplace(last, &stage);
  }
  for (const Graph::Requirement& requirement : graph.requirements) {
    const auto binder = binders.lower_bound(requirement.condition.last_symbol());
    if (binder != binders.end()) binder->second->requirements.push_back(&requirement);
  }
}

void prepare_host_kernel(Stage& stage, const ProgramResources& resources) {
  const Node& node = *stage.host;
  const auto& call = node.primitive->as<HostCall>();
  try {
    stage.host_definition = &ops::host_definition(call.name);
    stage.host_kernel =
        stage.host_definition->prepare({node, call.attributes, resources.node_states, resources.custom_operators});
  } catch (const Error& error) {
    fail(error.code(), node.origin, ": ", error.what());
  }
}

}  // namespace

Program::Program(std::unique_ptr<Graph> optimized, const ProgramResources& resources) : graph(std::move(optimized)) {
  std::vector<const Node*> nodes;
  for (const Node& node : graph->nodes) {
    if (is_kernel(node.kind())) nodes.push_back(&node);
  }
  std::vector<std::unique_ptr<Kernel>> kernels = resources.device.prepare(nodes, resources.options, resources.weights);
  auto kernel = kernels.begin();
  stages.emplace_back();
  for (const Node& node : graph->nodes) {
    if (is_kernel(node.kind())) {
      stages.back().kernels.push_back({&node, std::move(*kernel++), {}, {}});
    } else if (node.kind() == Kind::kRemainder) {
      remainder = node.primitive->as<Remainder>().body.get();
    } else if (is_host_step(node.kind())) {
      stages.back().host = &node;
      if (node.kind() == Kind::kHostCall) prepare_host_kernel(stages.back(), resources);
      stages.emplace_back();
    }
  }
  // Branches take more of the arena, which a session with a limit may not have to spare.
  if (resources.device.overlaps_steps() && !resources.weights.budget().has_limit()) {
    auto first = nodes.begin();
    for (Stage& stage : stages) {
      stage.branches = find_branches({first, stage.kernels.size()}, leaders_in(stage));
      first += std::ssize(stage.kernels);
    }
  }
  BufferHomes(*this, resources.weights).run();
  place_requirements(*graph, stages);
}

// Postponements make a chain of any length, in which each program owns the next. The outermost destructor ends them all
// in a loop, where each in turn would need the stack.
Program::~Program() {
  thread_local std::list<Specializations::Entry>* outermost = nullptr;
  std::list<Specializations::Entry> orphans;
  if (outermost == nullptr) outermost = &orphans;
  for (auto& [callee, known] : callees_) outermost->splice(outermost->end(), known.entries);
  if (outermost != &orphans) return;
  while (!orphans.empty()) {
    const std::shared_ptr<const Program> next = std::move(orphans.front().program);
    orphans.pop_front();
  }
  outermost = nullptr;
}

Specializations& Program::specializations_of(const Subgraph& callee) const {
  const std::scoped_lock lock(mutex_);
  return callees_[&callee];
}

}  // namespace omnifer
