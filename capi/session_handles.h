// What stands behind the handles of options and sessions.
#pragma once

#include <array>
#include <map>
#include <optional>

#include "handles.h"
#include "runtime/session.h"

namespace omnifer::capi {

constexpr std::array<std::string_view, 5> kPrecisionNames = {"model", "strict", "fp16", "bf16",
                                                             "fp8"};  // in Precision's order

}  // namespace omnifer::capi

struct omf_options {
  std::optional<omnifer::Place> place;  // none is "auto"
  omnifer::SessionOptions session;
  omnifer::onnx::Amendments amendments;
  omnifer::Precompiled compiled;  // its bytes or its path, if either was given
  std::map<size_t, std::map<std::string, omnifer::Datum>> examples;
};

struct omf_port {
  const omnifer::onnx::Port* port;
};

struct omf_session {
  std::shared_ptr<omnifer::Session> session;
  std::string device;
  std::vector<omf_port> inputs;
  std::vector<omf_port> outputs;
};
