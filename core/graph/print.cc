// A whole graph as text, with its subgraphs.
#include <unordered_map>

#include "graph/field_objects.h"
#include "graph/graph.h"
#include "graph/subgraph.h"

namespace omnifer {
namespace {

std::string text_of(const Type& type) {
  switch (type.form) {
    case Type::Form::kTensor: return cat(type.dtype, type.shape);
    case Type::Form::kNone: return "none";
    case Type::Form::kSequence: return "sequence";
    case Type::Form::kMap: return "map";
    case Type::Form::kUnknown: break;
  }
  return "unknown";
}

// Without its type, which the line has already.
std::string contents_of(const Constant& constant) {
  return cat(constant).substr(cat(constant.dtype, constant.shape, ' ').size());
}

std::string source_names(const Ints& numbers) {
  std::vector<std::string> names;
  for (const int64_t number : numbers) names.push_back(number < 0 ? "_" : cat('%', number));
  return join(names, ", ");
}

class Printer {
 public:
  std::string take() { return std::move(text_); }

  void print(const Graph& graph, const std::string& label) {
    std::vector<std::string> inputs;
    for (const Graph::Input& input : graph.inputs) {
      inputs.push_back(define(*input.node));
      if (input.pinned.dtype != DType::kUndefined) inputs.back() += " = " + contents_of(*Constant::of(input.pinned));
    }
    open(cat(label, "graph(", join(inputs, ", "), ')'));
    for (const Dim& guard : graph.guards) line(cat("guard ", guard));
    for (const Node& node : graph.nodes) {
      if (node.kind() != Kind::kInput) print(node);
    }
    for (const Graph::Requirement& requirement : graph.requirements) line(cat("require ", requirement.condition));
    line("return " + list(graph.outputs));
    close();
  }

 private:
  void line(const std::string& content, const std::string& origin = "") {
    text_ += cat(std::string(2 * depth_, ' '), content, origin.empty() ? "" : "  # " + origin, '\n');
  }
  void open(const std::string& head) {
    line(head + " {");
    ++depth_;
  }
  void close() {
    --depth_;
    line("}");
  }

  // Names the node's outputs, and gives them with their types.
  std::string define(const Node& node) {
    first_names_[&node] = next_name_;
    std::vector<std::string> outputs;
    for (const Type& type : node.outputs) outputs.push_back(cat('v', next_name_++, ": ", text_of(type)));
    return join(outputs, ", ");
  }

  // It must cope with what the verifier refuses.
  std::string text_of_value(const Value& value) const {
    const auto first = first_names_.find(value.node);
    if (first == first_names_.end() || value.output >= std::ssize(value.node->outputs)) return "?";
    std::string name = cat('v', first->second + value.output);
    const bool row_major = value.strides == row_major_strides(value.shape);
    if (row_major && value.offset == 0 && value.shape == value.buffer().shape) return name;
    return cat(name, " as ", value.shape, row_major ? "" : cat(" by ", value.strides),
               value.offset == 0 ? "" : cat(" from ", value.offset));
  }

  std::string list(const std::vector<Value>& values) const {
    std::vector<std::string> parts;
    for (const Value& value : values) parts.push_back(text_of_value(value));
    return join(parts, ", ");
  }

  // The fields that fit on a line, after a space.
  static std::string flat_text(const Fields& fields) {
    Fields flat;
    for (const Field& one : fields.all()) {
      const bool nested = object_in<Subgraph>(one.content) != nullptr || object_in<Listing>(one.content) != nullptr;
      if (!nested) flat.add(one.name, one.content);
    }
    const std::string text = cat(flat);
    return text.empty() ? text : ' ' + text;
  }

  void print_nested(const Fields& fields) {
    ++depth_;
    for (const Field& one : fields.all()) {
      const std::string label = one.name + " = ";
      if (const auto* listing = object_in<Listing>(one.content)) print(*listing, label);
      if (const auto* subgraph = object_in<Subgraph>(one.content)) {
        subgraph->lowered != nullptr ? print(*subgraph->lowered, label) : print(subgraph->source->listing(), label);
      }
    }
    --depth_;
  }

  void print(const Node& node) {
    const Primitive& primitive = *node.primitive;
    const Fields fields = fields_of(primitive);
    std::string content = name_of(node.kind());
    if (role_of(node.kind()) != Role::kKnown) content += cat('(', list(node.inputs), ')');
    if (node.kind() == Kind::kConstant && node.constant != nullptr) content += ' ' + contents_of(*node.constant);
    content += flat_text(fields);
    if (!primitive.expr.empty()) content += cat(" { ", formula_text(primitive.expr), " }");
    if (node.seat.is_planar) content += " in planes";
    if (node.seat.pitch != 0) content += cat(" in rows of ", node.seat.pitch);
    if (node.seat.host != nullptr) content += cat(", from column ", node.seat.column, " of its concat");
    const std::string outputs = define(node);
    line(outputs.empty() ? content : cat(outputs, " = ", content), node.origin);
    print_nested(fields);
  }

  void print(const Listing& listing, const std::string& label) {
    open(cat(label, "source(", source_names(listing.arguments), ')'));
    for (const Listing::Line& one : listing.lines) {
      line(cat(source_names(one.outputs), " = ", one.op, '(', source_names(one.inputs), ')', flat_text(one.attributes)),
           one.origin);
      print_nested(one.attributes);
    }
    line("return " + source_names(listing.results));
    close();
  }

  std::string text_;
  size_t depth_ = 0;
  int next_name_ = 0;
  std::unordered_map<const Node*, int> first_names_;
};

}  // namespace

std::string describe(const Graph& graph) {
  Printer printer;
  printer.print(graph, "");
  return printer.take();
}

}  // namespace omnifer
