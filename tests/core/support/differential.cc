// The differential harness.
#include "support/differential.h"

#include <cstring>
#include <map>

#include "reference/reference.h"
#include "runtime/interrupt.h"
#include "runtime/weights.h"
#include "support/guarded.h"
#include "support/tolerance.h"

namespace omnifer::test {
namespace {

struct Buffer {
  GuardedBuffer device;
  Memory source;  // what it is to hold, unless a kernel writes it
  Memory seen;    // what it held after the last run
};

using BufferKey = std::pair<const Node*, int>;

bool same_operands(const std::vector<Operand>& a, const std::vector<Operand>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const Operand& x, const Operand& y) {
    return x.data == y.data && x.shape == y.shape && x.strides == y.strides && x.origin == y.origin;
  });
}

class Trial {
 public:
  Trial(Scene& scene, Device& device, const KernelOptions& options)
      : scene_(scene), device_(device), weights_(device, nullptr), stream_(device.open_stream(options)) {
    const bool strict = options.precision == Precision::kStrict;
    liberties_ = {.tf32 = !strict && device.place() != kHost, .winograd = !strict, .conditioning = scene.conditioning};
    const std::vector<const Node*> nodes = scene.kernel_nodes();
    if (nodes.empty()) fail(Code::kInternal, "the case has no kernel");
    kernels_ = device.prepare(nodes, options, weights_);
    for (size_t i = 0; i < nodes.size(); ++i) steps_.push_back({.node = nodes[i], .kernel = kernels_.at(i).get()});
  }

  void run_all() {
    start_round(0);
    for (const char* what : {"first run", "second run", "third run"}) run(what);
    move_buffers(true);
    run("run at other addresses");
    move_buffers(false);
    run("warm-up", RunMode::kWarmUp);
    run("run after the warm-up");
    run("timed run", RunMode::kTimed);
    for (const Scene::Fault& fault : scene_.faults) run_with(fault);
    // The last round has the first one's sizes again.
    for (size_t round = 1; round <= scene_.rounds() && scene_.rounds() > 1; ++round) {
      start_round(round % scene_.rounds());
      run("first run at new sizes");
      run("second run at new sizes");
      move_buffers(true);
      run("run at new sizes and other addresses");
    }
  }

  std::vector<std::string> problems;

 private:
  void start_round(size_t round) {
    symbols_ = scene_.symbols(round);
    for (const Dim& guard : scene_.graph.guards) {
      if (guard.evaluate(symbols_) == 0)
        fail(Code::kInternal, "the case's sizes ", symbols_, " break the guard ", guard);
    }
    buffers_.clear();
    for (const Node& node : scene_.graph.nodes) {
      for (int i = 0; i < std::ssize(node.outputs) && node.kind() != Kind::kIndex; ++i) {
        const Memory source = is_kernel(node.kind()) ? nullptr : scene_.contents(node, symbols_).memory;
        buffers_.emplace(BufferKey{&node, i}, Buffer{allocate({&node, i}, false), source});
      }
    }
  }

  GuardedBuffer allocate(BufferKey key, bool awkward) {
    const Type& type = key.first->outputs[key.second];
    const int size = size_of(type.dtype);
    return {device_, *stream_, count_of(evaluate(type.shape, symbols_)) * size, size, awkward};
  }

  // The old buffers are spoilt and kept, so that a replay that still uses them gives wrong numbers.
  void move_buffers(bool awkward) {
    for (auto& [key, buffer] : buffers_) {
      buffer.device.poison(0xFF);
      retired_.push_back(buffer.device);
      buffer.device = allocate(key, awkward);
    }
  }

  Operand operand_of(const Value& value, bool on_host) const {
    Operand operand{nullptr, value.dtype(), evaluate(value.shape, symbols_), evaluate(value.strides, symbols_)};
    const int64_t offset = value.offset.evaluate(symbols_);
    if (value.node->kind() == Kind::kIndex) {
      operand.is_index = true;
      operand.origin = offset;
    } else {
      const Buffer& buffer = buffers_.at({value.node, value.output});
      operand.data = on_host ? buffer.seen.get() : buffer.device.data();
      if (operand.count() > 0) operand.data += offset * size_of(operand.dtype);
    }
    return operand;
  }

  Call call_of(const Step& step, bool on_host) const {
    Call call{.sizes = evaluate(step.node->primitive->symbolic_fields(), symbols_)};
    for (size_t i = 0; i < step.node->inputs.size(); ++i) {
      call.inputs.push_back(operand_of(step.node->inputs[i], on_host));
      if (!on_host && step.kernel->owns(i)) call.inputs.back().data = nullptr;
    }
    for (int i = 0; i < std::ssize(step.node->outputs); ++i) {
      call.outputs.push_back(operand_of(const_cast<Node*>(step.node)->value(i), on_host));
    }
    return call;
  }

  void launch(RunMode mode) {
    // Two poisons in turn, since either might be the right answer.
    const uint8_t poison = ++runs_ % 2 == 1 ? 0xFF : 0x5B;
    for (const auto& [key, buffer] : buffers_) {
      buffer.source != nullptr ? buffer.device.write(buffer.source.get()) : buffer.device.poison(poison);
    }
    for (Step& step : steps_) {
      Call call = call_of(step, false);
      step.changed = !same_operands(call.inputs, step.call.inputs) || !same_operands(call.outputs, step.call.outputs) ||
                     call.sizes != step.call.sizes;
      step.empty = call.outputs[0].count() == 0;
      step.call = std::move(call);
    }
    Interrupt interrupt;
    interrupt.start();
    stream_->run(steps_, replay_, mode, interrupt);
    stream_->finish();
  }

  // Returns whether any buffer differs from what the run before left.
  bool read_back() {
    bool news = false;
    for (auto& [key, buffer] : buffers_) {
      Memory now;
      try {
        now = buffer.device.read();
      } catch (const Error& error) {
        fail(error.code(), error.what(),
             is_kernel(key.first->kind()) ? ", made by " + describe(*key.first->primitive) : "");
      }
      const auto differs = [&](const Memory& other) {
        return std::memcmp(now.get(), other.get(), buffer.device.bytes()) != 0;
      };
      if (buffer.source != nullptr && differs(buffer.source)) fail(Code::kInternal, "a kernel wrote to an input");
      news = news || buffer.seen == nullptr || differs(buffer.seen);
      buffer.seen = now;
    }
    return news;
  }

  void judge(const Step& step, const char* what) {
    Call call = call_of(step, true);
    std::vector<Tensor> expected;
    for (Operand& output : call.outputs) {
      expected.push_back(Tensor::allocate(DType::kUint8, {output.count() * size_of(output.dtype)}));
      output.data = expected.back().data();
    }
    reference::run(*step.node->primitive, call);
    if (std::ranges::count(scene_.may_go_unstored, step.node) > 0) {
      buffers_.at({step.node, 0}).seen = expected[0].memory;
      return;
    }
    for (int i = 0; i < std::ssize(call.outputs); ++i) {
      const std::string text = difference(*step.node->primitive, call, i, buffers_.at({step.node, i}).seen, liberties_);
      if (text.empty()) continue;
      std::string operands;
      for (const Operand& input : call.inputs) operands += cat(input.dtype, input.shape, " by ", input.strides, ", ");
      problems.push_back(cat(what, ", kernel ", quote(step.kernel->name()), ": ", text, "\n  ", operands, "to ",
                             call.outputs[i].dtype, call.outputs[i].shape, "\n  ", describe(*step.node->primitive)));
    }
  }

  void run(const char* what, RunMode mode = RunMode::kNormal) {
    if (!problems.empty()) return;
    try {
      launch(mode);
      if (!read_back()) return;
    } catch (const Error& error) {
      return problems.push_back(cat(what, ", sizes ", symbols_, ": ", error.what()));
    }
    for (const Step& step : steps_) {
      if (!step.empty) judge(step, what);
    }
  }

  void run_with(const Scene::Fault& fault) {
    if (!problems.empty()) return;
    const Type& type = fault.input->outputs[0];
    const Tensor indices =
        Tensor::over(type.dtype, evaluate(type.shape, symbols_), buffers_.at({fault.input, 0}).source);
    const int64_t middle = indices.count() / 2;
    const int64_t valid = indices.int_at(middle);
    indices.set_int(middle, fault.index);
    std::string message = "no error";
    try {
      launch(RunMode::kNormal);
    } catch (const Error& error) {
      message = error.what();
    }
    if (!message.starts_with(scene_.graph.origin) || message.find(cat(fault.index)) == std::string::npos) {
      problems.push_back(cat("expected an error that names the node and the index ", fault.index, ", got: ", message));
    }
    read_back();
    indices.set_int(middle, valid);
    for (auto& [key, buffer] : buffers_) buffer.seen = nullptr;
    run("run after an error");
  }

  Scene& scene_;
  Device& device_;
  Liberties liberties_;
  Weights weights_;
  std::vector<std::unique_ptr<Kernel>> kernels_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Replay> replay_;
  std::vector<Step> steps_;
  Ints symbols_;
  std::map<BufferKey, Buffer> buffers_;
  std::vector<GuardedBuffer> retired_;
  int runs_ = 0;
};

}  // namespace

std::vector<std::string> check_case(const Case& test_case, Device& device, const KernelOptions& options) {
  Scene scene;
  test_case.build(scene);
  for (Node& node : scene.graph.nodes) {
    if (!is_kernel(node.kind()) || options.precision == Precision::kStrict) continue;
    const std::shared_ptr<Primitive> tolerant = node.primitive->clone();
    tolerant->tolerates_tf32 = true;
    node.primitive = tolerant;
  }
  Trial trial(scene, device, options);
  trial.run_all();
  return std::move(trial.problems);
}

}  // namespace omnifer::test
