// From ONNX's tensor messages to constants.
#pragma once

#include <memory>
#include <vector>

#include "graph/constant.h"
#include "onnx/external_data.h"
#include "onnx/skim.h"

namespace onnx {
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

namespace omnifer::onnx {

namespace pb = ::onnx;

// Checks each tensor's type, shape and amount of data at once, and leaves large ones to be read when they are needed.
class TensorParser {
 public:
  TensorParser(std::vector<Omission> omissions, std::string model_path)
      : omissions_(std::move(omissions)), external_(std::move(model_path)) {}

  std::shared_ptr<const Constant> parse(const pb::TensorProto& proto);
  std::shared_ptr<const Constant> parse(const pb::SparseTensorProto& proto);

  const ExternalData& external() const { return external_; }

 private:
  std::shared_ptr<const Constant> parse_dense(const pb::TensorProto& proto);
  std::shared_ptr<const Constant> parse_sparse(const pb::SparseTensorProto& proto);

  std::vector<Omission> omissions_;
  ExternalData external_;
};

// Fails on a type that Omnifer lacks.
DType element_type(int64_t number);

}  // namespace omnifer::onnx
