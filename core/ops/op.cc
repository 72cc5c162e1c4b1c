// What an operator's definition reads from its node: inputs and attributes, each checked.
#include "ops/op.h"

namespace omnifer::ops {
namespace {

using Form = Attribute::Form;

// The attribute if the node has it; null only if it is missing and need not be there.
const Attribute* attribute(const Op& op, std::string_view name, Form form, const char* wanted, bool required) {
  const Attribute* found = op.find(name);
  if (found == nullptr && required) fail(Code::kInvalidModel, "attribute ", quote(name), " is missing");
  if (found != nullptr && found->form != form)
    fail(Code::kInvalidModel, "attribute ", quote(name), " must be ", wanted);
  return found;
}

}  // namespace

Value Op::known_input(int index) {
  Value value = any_input(index);
  if (!value) fail(Code::kInvalidModel, "input ", index, " is missing");
  if (value.buffer().form == Type::Form::kUnknown) throw Postponed{};
  return value;
}

Value Op::input(int index) {
  Value value = known_input(index);
  if (!value.is_tensor()) fail(Code::kInvalidModel, "input ", index, " must be a tensor");
  return value;
}

Value Op::optional_input(int index) { return has_input(index) ? input(index) : Value{}; }

Values Op::inputs(int from) {
  Values values;
  for (int index = from; index < input_count(); ++index) values.push_back(input(index));
  return values;
}

Tensor Op::constant(int index) {
  const Value value = input(index);
  if (std::optional<Tensor> tensor = known_tensor(value)) return *tensor;
  const std::optional<Shape> elements = known_sizes(value);
  if (!elements) throw Postponed{index};
  const auto pinned = [&](const Shape& sizes) {
    Ints numbers;
    for (const Dim& size : sizes) numbers.push_back(graph().pin(size));
    return numbers;
  };
  return Tensor::of_ints(value.dtype(), pinned(value.shape), pinned(*elements));
}

int64_t Op::get_int(std::string_view name, std::optional<int64_t> otherwise) const {
  const Attribute* found = attribute(*this, name, Form::kInt, "an integer", !otherwise);
  return found != nullptr ? found->ints.at(0) : *otherwise;
}

double Op::get_float(std::string_view name, std::optional<double> otherwise) const {
  const Attribute* found = attribute(*this, name, Form::kFloat, "a float", !otherwise);
  return found != nullptr ? found->floats.at(0) : *otherwise;
}

std::string Op::get_string(std::string_view name, const char* otherwise) const {
  const Attribute* found = attribute(*this, name, Form::kString, "a string", otherwise == nullptr);
  return found != nullptr ? found->strings.at(0) : otherwise;
}

DType Op::get_dtype(std::string_view name, std::optional<DType> otherwise) const {
  if (otherwise && !has(name)) return *otherwise;
  const int64_t number = get_int(name);
  const DType dtype = dtype_from_onnx(number);
  if (dtype != DType::kUndefined) return dtype;
  if (number == 0 && otherwise) return *otherwise;
  fail(Code::kUnsupported, "attribute ", quote(name), " names no supported element type: ", number);
}

std::shared_ptr<const Constant> Op::get_tensor(std::string_view name) const {
  return attribute(*this, name, Form::kTensor, "a tensor", true)->tensor;
}

Ints Op::get_ints(std::string_view name, Ints otherwise) const {
  const Attribute* found = attribute(*this, name, Form::kInts, "a list of integers", false);
  return found != nullptr ? found->ints : std::move(otherwise);
}

std::vector<double> Op::get_floats(std::string_view name) const {
  const Attribute* found = attribute(*this, name, Form::kFloats, "a list of floats", false);
  return found != nullptr ? found->floats : std::vector<double>{};
}

std::vector<std::string> Op::get_strings(std::string_view name) const {
  const Attribute* found = attribute(*this, name, Form::kStrings, "a list of strings", false);
  return found != nullptr ? found->strings : std::vector<std::string>{};
}

}  // namespace omnifer::ops
