// The files beside a model that hold its weights.
#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "onnx/source.h"

namespace omnifer::onnx {

// A location is relative and has no "..". After links are resolved, its file must lie under the model's folder or under
// the folder of the resolved model file, as in the Hugging Face cache, where both are links into blobs/.
class ExternalData {
 public:
  // With no path, the model came as bytes and can have no external data.
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  // `offset` and `length` are the model's decimal text, or empty. `bytes` is what the tensor needs.
  Extent find(const std::string& location, const std::string& offset, const std::string& length, int64_t bytes);

  // The file behind each location that was asked for.
  const std::map<std::string, std::string>& paths() const { return paths_; }

 private:
  std::string resolve(const std::string& location) const;

  std::string model_path_;
  std::map<std::string, std::string> paths_;
  std::unordered_map<std::string, std::shared_ptr<const Source>> files_;
};

}  // namespace omnifer::onnx
