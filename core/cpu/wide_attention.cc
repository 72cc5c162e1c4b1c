// Attention in float64. A task is a few queries of one head, each of which is two products of one row round a softmax.
#include <cmath>

#include "cpu/fold.h"
#include "cpu/kernel.h"
#include "cpu/map.h"
#include "cpu/row_product.h"
#include "graph/attention.h"

namespace omnifer::cpu {
namespace {

using Extra = Attention::Extra;

constexpr int64_t kTaskQueries = 16;

const double* row_at(const UnitSteps& x, int64_t first, int64_t head, int64_t row) {
  return reinterpret_cast<const double*>(x.data) + first * x.strides[0] + head * x.strides[1] + row * x.strides[2];
}

class WideAttentionKernel final : public CpuKernel {
 public:
  explicit WideAttentionKernel(const Node& node)
      : CpuKernel("attention", Denormals::kKeep), attention_(node.primitive->as<Attention>()) {}

  void run(const Call& call, Team& team) const override {
    const Ints& shape = call.inputs[0].shape;
    const auto factor = [&](int input, Buffer& buffer) {
      return with_unit_steps(DType::kFloat64, copy_, call.inputs[input], buffer, team);
    };
    const Factors factors{factor(0, team.left), factor(1, team.middle), factor(2, team.right)};
    const int64_t width = call.inputs[2].shape[3];
    int64_t strides[3];
    for (int axis = 0; axis < 3; ++axis) strides[attention_.order[axis]] = call.outputs[0].strides[axis];
    ScratchPlan plan;
    const auto weights = plan.add<double>(padded(attention_.key_count(call) + 1));
    const auto part = plan.add<double>(width);
    const int64_t down = ceil_div(shape[2], kTaskQueries);
    const int threads = team.threads_for(attention_.flops(call) / 4);
    team.run(shape[0] * shape[1] * down, threads, plan.bytes(), [&](int64_t task, std::byte* scratch) {
      const int64_t sequence = task / down / shape[1];
      const int64_t first = task % down * kTaskQueries;
      const Sight sight(attention_, call, sequence);
      for (int64_t row = first; row < std::min(first + kTaskQueries, shape[2]); ++row) {
        const KeySpan window = sight.of(row);
        const KeySpan seen = attention_.has(Extra::kOuterBias) ? KeySpan{0, sight.length()} : window;
        const Query query{call, factors, sequence, task / down % shape[1], row, window, seen};
        double* out = call.outputs[0].as<double>() + sequence * strides[0] + query.head * strides[1] + row * strides[2];
        attend(query, weights.in(scratch), part.in(scratch), out);
        count_work((seen.count() + 8) * (shape[3] + width + 16) / 4);
      }
    });
  }

 private:
  struct Factors {
    UnitSteps q, k, v;
  };
  struct Query {
    const Call& call;
    const Factors& factors;
    int64_t sequence, head, row;
    KeySpan window, seen;
  };

  // Calls `visit(their first row, the number of keys before them, count)` for the seen keys of each page.
  template <class Visit>
  void for_pages(const Query& query, const UnitSteps& rows, const Visit& visit) const {
    const Ints& shape = query.call.inputs[1].shape;
    const int64_t group = query.head / (query.call.inputs[0].shape[1] / shape[1]);
    for (int64_t key = query.seen.first, count = 0; key < query.seen.end; key += count) {
      const int64_t page = attention_.page_of(query.call, query.sequence, key);
      count = std::min(query.seen.end - key, shape[2] - key % shape[2]);
      visit(row_at(rows, page, group, key % shape[2]), key - query.seen.first, count);
    }
  }

  // Returns how many there are, with the sink's.
  int64_t score(const Query& query, double* scores) const {
    const Factors& factors = query.factors;
    const double* q = row_at(factors.q, query.sequence, query.head, query.row);
    for_pages(query, factors.k, [&](const double* keys, int64_t before, int64_t count) {
      multiply_by_columns(
          RowProductOf<double>{q, query.call.inputs[0].shape[3], keys, factors.k.strides[2], count, scores + before});
    });
    const Operand* inner = attention_.operand_of(Extra::kBias, query.call);
    const Operand* outer = attention_.operand_of(Extra::kOuterBias, query.call);
    const double cap = attention_.soft_cap;
    for (int64_t key = query.seen.first; key < query.seen.end; ++key) {
      double& score = scores[key - query.seen.first];
      score = cap > 0 ? cap * std::tanh(score * attention_.scale / cap) : score * attention_.scale;
      const Operand* biases = query.window.holds(key) ? inner : outer;
      if (biases == nullptr) continue;
      const Ints& strides = biases->strides;
      const double bias = biases->as<double>()[query.sequence * strides[0] + query.head * strides[1] +
                                               (biases == inner ? query.row * strides[2] : 0) + key * strides.back()];
      score = attention_.fill && bias == -HUGE_VAL ? *attention_.fill : score + bias;
    }
    const Operand* sinks = attention_.operand_of(Extra::kSinks, query.call);
    if (sinks != nullptr) scores[query.seen.count()] = sinks->as<double>()[query.head * sinks->strides[0]];
    return query.seen.count() + (sinks != nullptr ? 1 : 0);
  }

  void attend(const Query& query, double* weights, double* part, double* out) const {
    const int64_t width = query.call.inputs[2].shape[3];
    const Numbers row{reinterpret_cast<std::byte*>(weights), 0, 1, score(query, weights)};
    double top = -HUGE_VAL;
    if (row.length > 0) highest_.along(row, &top);
    const bool gives_zeros = attention_.zero_masked_rows || attention_.key_count(query.call) == 0;
    std::fill_n(out, width, top == -HUGE_VAL && !gives_zeros ? NAN : 0);
    if (top == -HUGE_VAL) return;

    for (double& weight : std::span(weights, row.length)) weight -= top;
    const Register all{reinterpret_cast<std::byte*>(weights), 0, sizeof(double)};
    const StepData data{.instr = {Fn::kExp, DType::kFloat64}, .from = DType::kFloat64};
    exponential_({all, all, all, all, 1, row.length, &data, all});
    double total = 0;
    sum_.along(row, &total);
    for_pages(query, query.factors.v, [&](const double* values, int64_t before, int64_t count) {
      multiply_by_rows(RowProductOf<double>{weights + before, count, values, query.factors.v.strides[2], width, part});
      sum_.down({reinterpret_cast<std::byte*>(part), 0, 1, width}, out, out);
    });
    for (double& sum : std::span(out, width)) sum /= total;
  }

  const Attention& attention_;
  Routine copy_ = Routine::conversion(DType::kFloat64, DType::kFloat64);
  Folder highest_ = folder(Reduction::kMax, DType::kFloat64);
  Folder sum_ = folder(Reduction::kSum, DType::kFloat64);
  StepFunction exponential_ = find_step(Fn::kExp, DType::kFloat64);
};

}  // namespace

KernelPointer make_wide_attention(const Node& node) { return std::make_unique<WideAttentionKernel>(node); }

}  // namespace omnifer::cpu
