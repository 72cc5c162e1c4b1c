// Splitting an epilogue between the inner kernel and the interpreter.
#include "cpu/epilogue.h"

#include <cmath>

#include "cpu/forms.h"
#include "graph/graph.h"

namespace omnifer::cpu {
namespace {

// The only instruction that uses `at`, or -1.
int sole_user(const Expr& expr, const std::vector<int>& uses, int at) {
  for (int user = at + 1; uses[at] == 1 && user < std::ssize(expr); ++user) {
    if (expr[user].a == at || expr[user].b == at || expr[user].c == at) return user;
  }
  return -1;
}

Expr epilogue_of(const Node& node) {
  if (!node.primitive->expr.empty()) return node.primitive->expr;
  return {{Fn::kAccumulator, compute_type(node.outputs[0].dtype)}};
}

// An instruction's value in each of the output's columns, if it is a finite constant that is the same in every row.
std::optional<std::vector<float>> by_column(const Instr& instr, const Node& node) {
  const int64_t columns = node.outputs[0].shape.back().constant();
  std::vector<float> values(columns + kChunk, static_cast<float>(instr.real));
  if (instr.fn == Fn::kLoad) {
    const Value& x = node.inputs[instr.integer];
    if (x.constant() == nullptr || x.dtype() != DType::kFloat32 || !x.offset.is_constant() ||
        !x.strides.back().is_constant())
      return std::nullopt;
    for (int axis = 0; axis + 1 < x.rank(); ++axis) {
      if (x.strides[axis] != 0 && x.shape[axis] != 1) return std::nullopt;
    }
    const Tensor row = x.constant()->load().view({columns}, {x.strides.back().constant()}, x.offset.constant());
    std::copy_n(row.contiguous().data<float>(), columns, values.begin());
  } else if (instr.fn != Fn::kLiteral) {
    return std::nullopt;
  }
  return std::ranges::all_of(values, [](float x) { return std::isfinite(x); }) ? std::optional(values) : std::nullopt;
}

std::optional<Quantizing> as_quantizing(const Expr& expr, const Node& node) {
  const std::optional<Fused> fused = find_form(expr, count_uses(expr), static_cast<int>(expr.size()) - 1);
  if (!fused || expr[fused->arguments[0]].fn != Fn::kAccumulator || !node.outputs[0].shape.back().is_constant())
    return std::nullopt;
  const auto number = [](float x) { return Instr{.fn = Fn::kLiteral, .type = DType::kFloat32, .real = x}; };
  const Form form = fused->form;
  const bool is_whole = form == Form::kRequantize || form == Form::kQuantizeSum;
  if (!is_whole && form != Form::kRescale && form != Form::kQuantize) return std::nullopt;
  const auto scales = by_column(form == Form::kQuantize ? number(1) : expr[fused->arguments[1]], node);
  const auto offsets = by_column(is_whole ? expr[fused->arguments[2]] : number(0), node);
  const float divisor = is_whole                  ? fused->constants[4]
                        : form == Form::kQuantize ? float_literal(expr, fused->arguments[1]).value_or(0)
                                                  : 1;
  if (!scales || !offsets || !std::isnormal(divisor)) return std::nullopt;
  return Quantizing{*scales, *offsets, divisor, fused->constants[5], is_signed(fused->integer) ? -128.F : 0.F};
}

}  // namespace

Finish Ending::finish_at(int64_t row, int64_t column) const {
  Finish moved = finish;
  if (moved.residual != nullptr) moved.residual += row * moved.residual_stride + column;
  moved.column = column;
  return moved;
}

void Ending::run_rest(const Region& region, const float* sums, int64_t pitch, std::byte* scratch) const {
  const int64_t elements = rest->block_elements();
  const int64_t width = std::min(region.columns, elements / 4);
  const int64_t height = elements / padded(width);
  for (int64_t row = 0; row < region.rows; row += height) {
    for (int64_t column = 0; column < region.columns; column += width) {
      const Region block{region.row + row, std::min(height, region.rows - row), region.column + column,
                         std::min(width, region.columns - column)};
      auto* first = reinterpret_cast<std::byte*>(const_cast<float*>(sums + row * pitch + column * span));
      rest->run(inputs, output, block, elements, scratch, {first, pitch * 4, 4 * span});
    }
  }
}

Epilogue::Epilogue(const Node& node, Residual residual)
    : first_input_(node.kind() == Kind::kOverlapAdd ? 1 : 2),
      span_(size_of(node.inputs[0].dtype()) == 8 ? 2 : 1),
      residual_(residual),
      whole_(epilogue_of(node), node) {
  Expr expr = epilogue_of(node);
  const std::vector<int> uses = count_uses(expr);
  const auto is_sum = [](const Instr& instr) { return instr.fn == Fn::kAccumulator; };
  if (std::ranges::count_if(expr, is_sum) != 1) {
    rest_ = whole_;
    return;
  }
  int at = static_cast<int>(std::ranges::find_if(expr, is_sum) - expr.begin());
  const DType type = expr[at].type;
  if (type != DType::kFloat32) residual_ = Residual::kInProgram;
  const size_t most_addends = residual_ == Residual::kInKernel ? 2 : 1;
  for (int user = sole_user(expr, uses, at); user >= 0 && expr[user].fn == Fn::kAdd && addends_.size() < most_addends;
       user = sole_user(expr, uses, at)) {
    const Instr& other = expr[expr[user].a == at ? expr[user].b : expr[user].a];
    if (other.fn != Fn::kLoad || node.inputs[other.integer].dtype() != type) break;
    addends_.push_back(static_cast<int>(other.integer));
    at = user;
  }
  for (const Fn fn : {Fn::kMax, Fn::kMin}) {
    const int user = sole_user(expr, uses, at);
    const auto bound = user < 0 ? std::nullopt : as_bound(expr, user, fn);
    if (!bound) continue;
    (fn == Fn::kMax ? bounds_.low : bounds_.high) = bound->second;
    bounds_.clamps = true;
    at = user;
  }
  if (at + 1 == std::ssize(expr) && node.outputs[0].dtype == type && !node.seat.is_planar) return;
  expr[at] = {Fn::kAccumulator, type};
  rest_expr_ = prune(expr, static_cast<int>(expr.size()) - 1);
  rest_.emplace(rest_expr_, node);
}

void Epilogue::offer_quantizing(const Node& node) {
  if (!rest_expr_.empty() && is_byte(node.outputs[0].dtype) && !node.seat.is_planar)
    quantizing_ = as_quantizing(rest_expr_, node);
  if (quantizing_) rest_.reset();
}

Ending Epilogue::bind_whole(std::span<const View> inputs, const View& output) const {
  return {.rest = &whole_, .inputs = inputs, .output = output, .span = span_};
}

bool Epilogue::place_addends(Ending& ending) const {
  for (const int input : addends_) {
    const View& view = ending.inputs[input];
    if (view.step != 1 || !view.rows.is_linear()) return false;
    const auto* data = reinterpret_cast<const float*>(view.data);
    if (view.rows.stride() == 0 && ending.bias == nullptr) {
      ending.bias = data;
    } else if (residual_ == Residual::kInKernel && ending.finish.residual == nullptr) {
      ending.finish.residual = data;
      ending.finish.residual_stride = view.rows.stride();
    } else {
      return false;
    }
  }
  return true;
}

Ending Epilogue::bind(const Call& call, Team& team) const {
  const int split = call.outputs[0].rank() - 1;
  Ending ending;
  ending.inputs = team.views_of(call.inputs, split, first_input_);
  ending.output = View(call.outputs[0], split);
  ending.span = span_;
  ending.finish = bounds_;
  ending.finish.quantizing = quantizing_ ? &*quantizing_ : nullptr;
  ending.rest = rest_ ? &*rest_ : nullptr;
  if (!place_addends(ending)) {
    ending.bias = nullptr;
    ending.finish = {};
    ending.rest = &whole_;
  }
  return ending;
}

}  // namespace omnifer::cpu
