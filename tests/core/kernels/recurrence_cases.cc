// Cases for the primitives that carry a state along time.
#include "graph/recurrence.h"
#include "kernels/table.h"

namespace omnifer::test {
namespace {

using enum DType;

struct Layer {
  Dim steps;
  Dim rows;
  int64_t units;
  bool has_weights = true;  // the matrices are constants
  bool strided = false;     // the inputs lie with their axes reversed
  bool backwards = false;
  bool keeps_history = true;
};

Value operand(Scene& scene, DType dtype, const Layer& layer, const Shape& shape) {
  return layer.strided ? reversed_axes(scene.input(dtype, reversed_axes(shape))) : scene.input(dtype, shape);
}

// Appends a phase's addend and its matrix, which is small enough that errors fade.
void add_operands(Scene& scene, DType dtype, const Layer& layer, int gates, Values& inputs) {
  const double size = 1 / std::sqrt(static_cast<double>(layer.units));
  inputs.push_back(operand(scene, dtype, layer, {layer.steps, layer.rows, gates * layer.units}));
  const Ints shape = layer.strided ? Ints{layer.units, gates * layer.units} : Ints{gates * layer.units, layer.units};
  const Value matrix = scene.operand(layer.has_weights, dtype, shape, uniform(-size, size));
  inputs.push_back(layer.strided ? matrix : transpose(matrix, {1, 0}));
}

// Two states and four gates, with an extra that is the same at all times.
void add_lstm(Scene& scene, DType dtype, const Layer& layer) {
  Recurrence cell;
  cell.tolerates_tf32 = true;
  cell.states = 2;
  cell.extras = 1;
  cell.backwards = layer.backwards;
  const Expr memory = trace_formula(scene.graph, dtype, 7, [](const Values& t) {
    return sigmoid(t[5] + t[2] * t[1]) * t[1] * 0.5 + sigmoid(t[3]) * tanh(t[6]);
  });
  const Expr hidden = trace_formula(scene.graph, dtype, 7, [](const Values& t) { return sigmoid(t[4]) * tanh(t[1]); });
  cell.phases = {{0, 4, {{1, memory}, {0, hidden}}}};

  const Shape state = {layer.rows, layer.units};
  Values inputs = {operand(scene, dtype, layer, state), full(scene.graph, dtype, state, 0.25),
                   broadcast_to(scene.weight(dtype, {layer.units}), Shape{layer.steps} + state)};
  add_operands(scene, dtype, layer, 4, inputs);
  recur(cell, inputs, layer.keeps_history);
}

// Two phases, of which the second multiplies what the first made. An extra says which steps are left out.
void add_gru(Scene& scene, DType dtype, const Layer& layer) {
  Recurrence cell;
  cell.states = 3;
  cell.extras = 1;
  cell.backwards = layer.backwards;
  const auto formula = [&](int terms, Value (*value)(const Values&)) {
    return trace_formula(scene.graph, dtype, terms, value);
  };
  const Expr update = formula(6, [](const Values& t) { return sigmoid(t[4]); });
  const Expr recalled = formula(6, [](const Values& t) { return sigmoid(t[5]) * t[0]; });
  const Expr hidden =
      formula(5, [](const Values& t) { return where(less(-0.5, t[3]), (1 - t[1]) * tanh(t[4]) + t[1] * t[0], t[0]); });
  cell.phases = {{0, 2, {{1, update}, {2, recalled}}}, {2, 1, {{0, hidden}}}};

  const Shape state = {layer.rows, layer.units};
  const Value zeros = full(scene.graph, dtype, state, 0);
  Values inputs = {operand(scene, dtype, layer, state), zeros, zeros,
                   broadcast_to(scene.input(dtype, {layer.steps, layer.rows, 1}), Shape{layer.steps} + state)};
  add_operands(scene, dtype, layer, 2, inputs);
  add_operands(scene, dtype, layer, 1, inputs);
  recur(cell, inputs, layer.keeps_history);
}

void small_cells(Scene& scene, DType dtype) {
  const Dim steps = scene.size({7, 1, 0, 3, 2});
  const Dim rows = scene.size({1, 5, 2, 29, 0});
  add_lstm(scene, dtype, {steps, rows, 32});
  add_lstm(scene, dtype, {steps, rows, 5, false, true, true});
  add_gru(scene, dtype, {steps, rows, 19, true, false, true, false});
  add_gru(scene, dtype, {steps, rows, 1, false, true});
}

// Too large for the CPU's cache, and for a GPU's shared memory.
void large_cells(Scene& scene) {
  const Dim steps = scene.size({9, 2, 0});
  const Dim rows = scene.size({1, 7, 2});
  add_lstm(scene, kFloat32, {steps, rows, 136});
  add_lstm(scene, kFloat64, {steps, rows, 136});
  add_lstm(scene, kFloat32, {steps, rows, 256});
  add_lstm(scene, kFloat32, {steps, rows, 340});
  add_gru(scene, kFloat32, {steps, rows, 151, false, true, true});
}

void add_linear(Scene& scene, DType dtype, const Layer& layer, int64_t queries, const Dim& keys, int rule) {
  LinearRecurrence recurrence;
  recurrence.decays = (rule & 1) != 0;
  recurrence.corrects = (rule & 2) != 0;
  const Shape token = {layer.rows, layer.steps, 2};
  Values inputs = {operand(scene, dtype, layer, {layer.rows, 2, keys, layer.units}),
                   operand(scene, dtype, layer, token + Shape{queries, keys}),
                   scene.input(dtype, token + Shape{keys}, uniform(-0.25, 0.25)),
                   operand(scene, dtype, layer, token + Shape{layer.units})};
  if (recurrence.decays) {
    const Value decay = scene.input(dtype, token + Shape{layer.strided ? 1 : keys}, uniform(0.5, 1));
    inputs.push_back(broadcast_to(decay, token + Shape{keys}));
  }
  if (recurrence.corrects) inputs.push_back(scene.input(dtype, token, uniform(0, 1)));
  recur(recurrence, inputs);
}

void linear_recurrences(Scene& scene, DType dtype) {
  const Dim steps = scene.size({5, 1, 0});
  const Dim rows = scene.size({1, 3, 2});
  const Dim keys = scene.size({3, 41, 1});
  add_linear(scene, dtype, {steps, rows, 64}, 1, 64, 3);
  add_linear(scene, dtype, {steps, rows, 71, false, true}, 3, 37, 1);
  add_linear(scene, dtype, {steps, rows, 5, false, true}, 2, keys, 2);
  add_linear(scene, dtype, {steps, rows, 1}, 1, keys, 0);
}

}  // namespace

void add_recurrence_cases(Cases& cases) {
  for_types(cases, "recurrence_small", {kFloat32, kFloat64}, small_cells);
  cases.push_back({"recurrence_large", large_cells});
  for_types(cases, "recurrence_linear", {kFloat32, kFloat64}, linear_recurrences);
}

}  // namespace omnifer::test
