// The data of dry runs.
#include "runtime/hollow.h"

#include <algorithm>
#include <map>

namespace omnifer {
namespace {

constexpr int64_t kSizes[] = {0, 1, 1, 2, 3, 4, 7, 16, 33, 64, 128, 224, 320, 640, 1001, 4096, 48000};

Datum of_kind(Datum::Kind kind) {
  Datum datum;
  datum.kind = kind;
  return datum;
}

}  // namespace

Datum hollow(DType dtype, Ints shape) { return Tensor::over(dtype, std::move(shape), nullptr); }

Maybe hollow(const Type& type, Symbols symbols) {
  switch (type.form) {
    case Type::Form::kTensor: return hollow(type.dtype, evaluate(type.shape, symbols));
    case Type::Form::kSequence: return of_kind(Datum::Kind::kSequence);
    case Type::Form::kMap: return of_kind(Datum::Kind::kMap);
    case Type::Form::kNone: return Datum();
    case Type::Form::kUnknown: break;
  }
  return std::nullopt;
}

void Dice::begin_run() {
  drawn_.clear();
  for (int64_t& one : palette_) one = kSizes[below(std::size(kSizes))];
  if (below(3) == 0) palette_.fill(palette_[0]);
  is_tidy_ = below(2) == 0;
}

int64_t Dice::size() {
  const size_t way = below(8);
  int64_t drawn = way == 2 ? 1 : palette_[below(palette_.size())];
  if (way < 2 && drawn_.size() >= 2 && drawn_.size() < 16) {
    drawn = drawn_[below(drawn_.size())];
    drawn += drawn_[below(drawn_.size())];
  }
  return drawn_.emplace_back(drawn);
}

Maybes Dice::inputs_of(const onnx::Model& model) {
  // Old exporters list every weight as an input that has a default, and no run gives those.
  constexpr int kMostDefaults = 4;
  const bool gives_defaults = std::ranges::count(model.inputs, false, &onnx::Port::required) <= kMostDefaults;
  std::map<std::string, int64_t> sizes;
  const size_t share = below(3);  // of the inputs that may be left out: none, half or all
  Maybes inputs;
  for (const onnx::Port& port : model.inputs) {
    if (!port.required && (below(2) >= share || !(gives_defaults || port.type.starts_with("optional")))) {
      inputs.emplace_back(Datum());
    } else if (port.kind != Datum::Kind::kTensor) {
      inputs.emplace_back(of_kind(port.kind));
    } else if (!port.shape || port.dtype == DType::kUndefined) {
      inputs.emplace_back();
    } else {
      Ints shape;
      for (const onnx::Port::Size& axis : *port.shape) {
        const std::string name =
            !axis.name.empty() ? axis.name : cat(is_tidy_ ? "" : port.name, ' ', port.shape->size(), ' ', shape.size());
        if (axis.fixed < 0 && !sizes.contains(name)) sizes[name] = size();
        shape.push_back(axis.fixed >= 0 ? axis.fixed : sizes[name]);
      }
      inputs.emplace_back(hollow(port.dtype, std::move(shape)));
    }
  }
  return inputs;
}

}  // namespace omnifer
