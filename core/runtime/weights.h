// A session's weights on its device. Each is made once, however many kernels, programs and sessions use it.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "graph/graph.h"
#include "runtime/weight_table.h"

namespace omnifer {

class Budget;
class Device;
class Stream;

// Thread-safe. A weight lasts as long as someone holds it.
class Weights {
 public:
  // All that have one `kinship` share their large weights, unless it is empty. Each counts them in its own budget.
  Weights(Device& device, std::shared_ptr<Budget> budget, std::string kinship = "");
  ~Weights();

  // The constant as it is, on the device.
  Memory resident(const std::shared_ptr<const Constant>& constant);

  // A form of `weight`, a view of a constant with fixed sizes, that the device calls `format`. The first time, `pack`
  // is given the view as a host tensor and returns memory from `allocate` or `upload`. For the host's own device, a
  // float32 view may have any alignment.
  Memory packed(const Value& weight, std::string_view format, const std::function<Memory(const Tensor&)>& pack);

  const Budget& budget() const { return *budget_; }
  // Device memory that counts against the session's limit.
  Memory allocate(int64_t bytes);
  // A dense copy of a host tensor, complete on return.
  Memory upload(const Tensor& tensor);

  // Anything else that follows from a constant alone, and that the device calls `form`.
  Memory find_or_make(const std::shared_ptr<const Constant>& constant, std::string form,
                      const std::function<Memory()>& make);

 private:
  Memory counted(int64_t bytes, const std::function<Memory()>& allocate);
  Memory share_or_make(const std::shared_ptr<const Constant>& constant, const std::string& form,
                       const std::function<Memory()>& make);

  Device& device_;
  std::shared_ptr<Budget> budget_;
  std::string kinship_;
  WeightTable made_;
  std::mutex upload_mutex_;
  std::unique_ptr<Stream> upload_stream_;
};

// Whether `value` is a view of a constant whose sizes, strides and offset are all fixed.
bool is_fixed_weight(const Value& value);

}  // namespace omnifer
