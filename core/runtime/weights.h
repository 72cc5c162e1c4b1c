// A session's weights on its device. Each is made once, however many kernels and programs use it.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "graph/graph.h"

namespace omnifer {

class Budget;
class Device;
class Stream;

// Thread-safe. A weight lasts as long as someone holds it.
class Weights {
 public:
  Weights(Device& device, std::shared_ptr<Budget> budget);
  ~Weights();

  // The constant as it is, on the device.
  Memory resident(const Constant& constant);

  // A form of `weight`, a view of a constant with fixed sizes, that the device calls `format`. The first time, `pack`
  // is given the view as a host tensor and returns memory from `allocate` or `upload`. For the host's own device, a
  // float32 view may have any alignment.
  Memory packed(const Value& weight, std::string_view format, const std::function<Memory(const Tensor&)>& pack);

  // Device memory that counts against the session's limit.
  Memory allocate(int64_t bytes);
  // A dense copy of a host tensor, complete on return.
  Memory upload(const Tensor& tensor);

  // Anything else. The key starts with a constant's id, and names the form.
  Memory find_or_make(const std::string& key, const std::function<Memory()>& make);

 private:
  Device& device_;
  std::shared_ptr<Budget> budget_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<std::byte>> made_;
  std::mutex upload_mutex_;
  std::unique_ptr<Stream> upload_stream_;
};

// Whether `value` is a view of a constant whose sizes, strides and offset are all fixed.
bool is_fixed_weight(const Value& value);

}  // namespace omnifer
