// What the addon keeps for one of Node's environments.
#include "environment.h"

#include <stdexcept>
#include <utility>

namespace addon {

void check(napi_status status) {
  if (status != napi_ok) throw std::runtime_error("a call of Node-API failed with status " + std::to_string(status));
}

void Environment::create(napi_env env, napi_value make_error) {
  auto made = std::make_unique<Environment>(env);
  const auto destroy = [](napi_env /*env*/, void* self, void* /*hint*/) {
    const std::unique_ptr<Environment> owner(static_cast<Environment*>(self));
  };
  check(node.napi_set_instance_data(env, made.get(), destroy, nullptr));
  Environment* self = made.release();
  check(node.napi_create_reference(env, make_error, 1, &self->make_error_));

  const auto answer = [](napi_env alive, napi_value /*function*/, void* rung, void* /*data*/) {
    try {
      if (alive != nullptr) static_cast<Environment*>(rung)->settle();
    } catch (const std::exception& error) {
      node.napi_throw_error(alive, nullptr, error.what());  // Nobody hears it in a worker that is being terminated.
    }
  };
  napi_value name = nullptr;
  check(node.napi_create_string_utf8(env, "omnifer", NAPI_AUTO_LENGTH, &name));
  check(node.napi_create_threadsafe_function(env, nullptr, nullptr, name, 0, 1, nullptr, nullptr, self, answer,
                                             &self->bell_));
  check(node.napi_unref_threadsafe_function(env, self->bell_));
  self->helpers_.emplace([self] { node.napi_call_threadsafe_function(self->bell_, nullptr, napi_tsfn_nonblocking); });
  // Hooks run last first, so this one comes before the bell's own, and while the runs' inputs are still there.
  check(node.napi_add_env_cleanup_hook(env, [](void* ending) { static_cast<Environment*>(ending)->end(); }, self));
}

Environment& Environment::of(napi_env env) {
  void* self = nullptr;
  check(node.napi_get_instance_data(env, &self));
  return *static_cast<Environment*>(self);
}

void Environment::end() {
  for (const auto& [address, owner] : handles) {
    if (owner.cancel != nullptr) owner.cancel(address);
  }
  helpers_.reset();
  handles.clear();
}

napi_value Environment::value_of(Result& result) {
  napi_value value = nullptr;
  if (const auto* number = std::get_if<double>(&result)) {
    check(node.napi_create_double(env_, *number, &value));
  } else if (const auto* text = std::get_if<std::string>(&result)) {
    check(node.napi_create_string_utf8(env_, text->data(), text->size(), &value));
  } else if (auto* owner = std::get_if<Owned>(&result)) {
    void* address = owner->handle.get();
    handles.emplace(address, std::move(*owner));
    check(node.napi_create_double(env_, static_cast<double>(address_of(address)), &value));
  } else if (auto* failed = std::get_if<Failure>(&result)) {
    Result code = static_cast<double>(failed->code);
    Result message = std::move(failed->message);
    const napi_value arguments[] = {value_of(code), value_of(message)};
    napi_value make_error = nullptr;
    check(node.napi_get_reference_value(env_, make_error_, &make_error));
    check(node.napi_call_function(env_, make_error, make_error, 2, arguments, &value));
  } else {
    check(node.napi_get_undefined(env_, &value));
  }
  return value;
}

napi_value Environment::run_now(const Job& job) {
  Result result = job();
  napi_value value = value_of(result);
  if (std::holds_alternative<Failure>(result)) check(node.napi_throw(env_, value));
  return value;
}

napi_value Environment::run_later(Job job) {
  Helpers::Task task{std::move(job), nullptr, {}};
  napi_value promise = nullptr;
  check(node.napi_create_promise(env_, &task.promise, &promise));
  if (helpers_) helpers_->post(std::move(task));
  if (unsettled_++ == 0) check(node.napi_ref_threadsafe_function(env_, bell_));
  return promise;
}

void Environment::settle() {
  if (!helpers_) return;
  for (Helpers::Task& task : helpers_->take_done()) {
    if (--unsettled_ == 0) check(node.napi_unref_threadsafe_function(env_, bell_));
    const auto end =
        std::holds_alternative<Failure>(task.result) ? node.napi_reject_deferred : node.napi_resolve_deferred;
    check(end(env_, task.promise, value_of(task.result)));
  }
}

}  // namespace addon
