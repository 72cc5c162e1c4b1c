// A model that takes every path of a run.
#include "session/sample.h"

#include <cmath>

#include "cpu/device.h"
#include "onnx-ml.pb.h"

namespace omnifer::test {
namespace {

namespace pb = ::onnx;

using Names = std::vector<const char*>;
constexpr int64_t kWidth = 64;

pb::NodeProto& add_node(pb::GraphProto& graph, const char* op, const Names& inputs, const char* output) {
  pb::NodeProto& node = *graph.add_node();
  node.set_op_type(op);
  for (const char* name : inputs) node.add_input(name);
  node.add_output(output);
  return node;
}

pb::GraphProto& add_graph(pb::NodeProto& node, const char* name, const Names& inputs, const Names& outputs) {
  pb::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(pb::AttributeProto::GRAPH);
  for (const char* input : inputs) attribute.mutable_g()->add_input()->set_name(input);
  for (const char* output : outputs) attribute.mutable_g()->add_output()->set_name(output);
  return *attribute.mutable_g();
}

void add_input(pb::GraphProto& graph, const char* name, DType dtype, const Ints& shape) {
  pb::ValueInfoProto& input = *graph.add_input();
  input.set_name(name);
  pb::TypeProto::Tensor& type = *input.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(dtype));
  pb::TensorShapeProto& sizes = *type.mutable_shape();
  for (const int64_t size : shape)
    size < 0 ? sizes.add_dim()->set_dim_param("n") : sizes.add_dim()->set_dim_value(size);
}

std::string sample_bytes() {
  pb::ModelProto model;
  model.set_ir_version(10);
  model.add_opset_import()->set_version(21);
  pb::GraphProto& graph = *model.mutable_graph();
  add_input(graph, "x", DType::kFloat32, {-1, kWidth});
  add_input(graph, "choice", DType::kBool, {});
  add_input(graph, "trips", DType::kInt64, {});
  graph.add_output()->set_name("y");
  pb::TensorProto& weight = *graph.add_initializer();
  weight.set_name("w");
  weight.set_data_type(pb::TensorProto::FLOAT);
  weight.add_dims(kWidth);
  weight.add_dims(kWidth);
  for (int i = 0; i < kWidth * kWidth; ++i) weight.add_float_data(std::sin(static_cast<float>(i)));

  add_node(graph, "MatMul", {"x", "w"}, "product");
  add_node(graph, "Relu", {"product"}, "positive");
  add_node(graph, "NonZero", {"positive"}, "places");
  add_node(graph, "Size", {"places"}, "size");
  add_node(graph, "CastLike", {"size", "x"}, "count");
  pb::NodeProto& branch = add_node(graph, "If", {"choice"}, "start");
  add_node(add_graph(branch, "then_branch", {}, {"a"}), "Div", {"product", "count"}, "a");
  add_node(add_graph(branch, "else_branch", {}, {"b"}), "Softmax", {"product"}, "b");
  pb::NodeProto& loop = add_node(graph, "Loop", {"trips", "", "start"}, "y");
  add_node(add_graph(loop, "body", {"trip", "go", "value"}, {"go", "next"}), "Tanh", {"value"}, "next");
  return model.SerializeAsString();
}

}  // namespace

std::unique_ptr<Session> open_sample(const SessionOptions& options) {
  static const std::string bytes = sample_bytes();
  return std::make_unique<Session>(onnx::Model::from_bytes(std::as_bytes(std::span(bytes)), {}), cpu::device(),
                                   options);
}

std::vector<double> run_sample(Session& session, int64_t rows, int64_t trips, Interrupt& interrupt) {
  std::vector<double> x(rows * kWidth);
  for (size_t i = 0; i < x.size(); ++i) x[i] = std::cos(static_cast<double>(i));
  const Request request{{Tensor::of_doubles(DType::kFloat32, {rows, kWidth}, x),
                         Tensor::of_ints(DType::kBool, {}, {rows % 2}), Tensor::of_ints(DType::kInt64, {}, {trips})}};
  return session.run(request, interrupt)[0].tensor.to_doubles();
}

std::vector<double> run_sample(Session& session, int64_t rows) {
  Interrupt interrupt;
  return run_sample(session, rows, 2, interrupt);
}

}  // namespace omnifer::test
