// The making and finding of programs.
#include "runtime/engine.h"

#include <chrono>

#include "base/allowance.h"
#include "base/log.h"
#include "base/poll.h"
#include "graph/verify.h"
#include "passes/passes.h"
#include "reference/reference.h"
#include "runtime/steering.h"

namespace omnifer {
namespace {

constexpr size_t kMostPrograms = 32;  // for one model or subgraph

std::shared_ptr<const Program> find(Specializations& known, std::span<const Datum> arguments, Ints& symbols) {
  const std::scoped_lock lock(known.mutex);
  for (auto entry = known.entries.begin(); entry != known.entries.end(); ++entry) {
    if (!bind_inputs(*entry->program->graph, arguments, symbols)) continue;
    if (!entry->checked || symbols != entry->last_symbols) {
      if (!guards_hold(*entry->program->graph, symbols)) continue;
      entry->last_symbols = symbols;
      entry->checked = true;
    }
    known.entries.splice(known.entries.begin(), known.entries, entry);
    return entry->program;
  }
  return nullptr;
}

const char* reason_for_host(const Stage& stage) {
  if (stage.host_definition != nullptr) return stage.host_definition->reason;
  const Kind kind = stage.host->kind();
  return kind == Kind::kReadSizes ? "reads sizes that only a run tells" : steering_reason(kind);
}

// The right to build one of these programs.
class BuildingTurn {
 public:
  explicit BuildingTurn(Specializations& known) : known_(known) {
    std::unique_lock lock(known.mutex);
    while (known.building) {
      known.built.wait_for(lock, std::chrono::milliseconds(10));
      lock.unlock();
      poll_interrupt();
      lock.lock();
    }
    known.building = true;
  }
  BuildingTurn(const BuildingTurn&) = delete;
  BuildingTurn& operator=(const BuildingTurn&) = delete;

  ~BuildingTurn() {
    const std::scoped_lock lock(known_.mutex);
    known_.building = false;
    known_.built.notify_all();
  }

 private:
  Specializations& known_;
};

// Sessions share their weights if they agree in all that a kernel may go by when it packs one.
std::string kinship(const Device& device, const SessionOptions& options) {
  return cat(options.model_hash, ' ', static_cast<int>(options.kernels.precision), ' ',
             reinterpret_cast<uintptr_t>(&device));
}

}  // namespace

passes::Options pass_options(const Device& device, const SessionOptions& options) {
  passes::Options chosen;
  chosen.fuse = options.optimize;
  chosen.merge = device.gains_from_merged_products();
  chosen.block_weights = device.takes_block_weights();
  if (&device == &reference_device()) return chosen;
  chosen.byte_inputs = device.convolves_bytes();
  chosen.seats = device.takes_seats();
  chosen.few_seats = device.place() == kHost;
  chosen.costly_steps = device.place() != kHost;
  chosen.trailing_sweeps = device.place() == kHost;
  chosen.winograd = device.place() == kHost && options.kernels.precision != Precision::kStrict;
  chosen.widen = !device.has_half_arithmetic() || options.kernels.precision == Precision::kStrict;
  if (!chosen.widen) {
    chosen.tf32 = true;
    chosen.classical = options.classical;
    chosen.float8 = device.has_float8_products();
    chosen.narrow_to_float8 = chosen.float8 && options.kernels.precision == Precision::kFloat8;
    if (options.kernels.precision == Precision::kFloat16 || options.kernels.precision == Precision::kFloat8)
      chosen.narrow = DType::kFloat16;
    if (options.kernels.precision == Precision::kBfloat16) chosen.narrow = DType::kBfloat16;
  }
  return chosen;
}

Engine::Engine(Device& target, const SessionOptions& settings, std::span<const ops::CustomOperator> custom_operators)
    : device(target),
      options(settings),
      budget(settings.budget ? settings.budget : std::make_shared<Budget>(settings.memory_limit)),
      weights_(target, budget, kinship(target, settings)),
      node_states_(settings.seed),
      custom_operators_(custom_operators) {}

std::shared_ptr<const Program> Engine::program_for(const Lowerable& source, Specializations& known,
                                                   std::span<const Datum> arguments, Ints& symbols) {
  if (auto program = find(known, arguments, symbols)) return program;
  const BuildingTurn turn(known);
  if (auto program = find(known, arguments, symbols)) return program;
  symbols.resize(source.inherited_symbols);
  std::shared_ptr<const Program> program;
  try {
    program = build(source, known, arguments, symbols);
    if (options.on_built) options.on_built(source, symbols, arguments);
  } catch (const Postponed&) {
    fail(Code::kInternal, "a graph could not be lowered for its arguments");
  }
  if (!bind_inputs(*program->graph, arguments, symbols) || !guards_hold(*program->graph, symbols)) {
    fail(Code::kInternal, "a program does not fit the arguments that it was built for");
  }
  return program;
}

std::shared_ptr<const Program> Engine::build_ahead(const Lowerable& source, Specializations& known) {
  try {
    return build(source, known, {}, {});
  } catch (const Postponed&) {
    log_message(LogLevel::kInfo, "the model's declared inputs tell too little, so it is compiled in its first run");
    return nullptr;
  }
}

std::shared_ptr<const Program> Engine::build(const Lowerable& source, Specializations& known,
                                             std::span<const Datum> arguments, Symbols inherited) {
  const Allowance lowering(options.memory_limit);
  std::unique_ptr<Graph> graph = source.lower(reference::run, inherited, arguments);
  if (verification_enabled()) verify(*graph, "lowering");
  for (const passes::NearMiss& miss : passes::optimize(*graph, pass_options(device, options))) {
    log_message(LogLevel::kDebug, miss.origin, ": ", miss.explanation);
    if (options.profile) profile.note(miss.origin, miss.explanation);
  }
  // The budget counts weights as the device keeps them, which may be smaller than they are loaded.
  const Allowance packing(0);
  if (log_enabled(LogLevel::kDebug)) write_log(LogLevel::kDebug, "a program:\n" + describe(*graph));
  const ProgramResources resources{device, options.kernels, weights_, node_states_, custom_operators_};
  auto program = std::make_shared<const Program>(std::move(graph), resources);
  ++programs;
  {
    const std::scoped_lock lock(mutex_);
    for (const Stage& stage : program->stages) {
      if (stage.host != nullptr) host_steps_.emplace(stage.host->origin, reason_for_host(stage));
    }
  }
  const std::scoped_lock lock(known.mutex);
  known.entries.push_front({program, {}, false});
  if (known.entries.size() > kMostPrograms) {
    known.entries.pop_back();
    ++evictions;
  }
  return program;
}

std::string Engine::placement() const {
  std::vector<Json> steps;
  const std::scoped_lock lock(mutex_);
  for (const auto& [node, reason] : host_steps_) steps.push_back(Json::object({{"node", node}, {"reason", reason}}));
  return Json::array(steps).text();
}

}  // namespace omnifer
