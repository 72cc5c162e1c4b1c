// What the addon keeps for one of Node's environments: the main thread, or a worker.
#pragma once

#include <optional>
#include <unordered_map>

#include "helpers.h"

namespace addon {

// Throws unless Node-API succeeded.
void check(napi_status status);

class Environment {
 public:
  // `make_error` is a function of an omf_code and a message. Node frees the environment when it ends.
  static void create(napi_env env, napi_value make_error);
  static Environment& of(napi_env env);

  // Returns the job's result, or leaves its error pending.
  napi_value run_now(const Job& job);
  // Returns a promise of that. The event loop stays alive until it is settled.
  napi_value run_later(Job job);

  // Those that JavaScript holds. What is left when the environment ends is cancelled and released.
  std::unordered_map<void*, Owned> handles;

  explicit Environment(napi_env env) : env_(env) {}

 private:
  napi_value value_of(Result& result);
  void settle();
  void end();

  napi_env env_;
  napi_ref make_error_ = nullptr;
  napi_threadsafe_function bell_ = nullptr;
  size_t unsettled_ = 0;
  std::optional<Helpers> helpers_;
};

}  // namespace addon
