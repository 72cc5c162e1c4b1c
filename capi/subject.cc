// What a compiled file is made for. Here a device is chosen.
#include "subject.h"

#include "devices/table.h"

namespace omnifer::capi {
namespace {

constexpr const char* kSuffix = ".kernels";

}  // namespace

Subject Subject::of_file(const std::string& path) {
  return {path, path + kSuffix, [path] { return onnx::Model::fingerprint(path); }};
}

Subject Subject::of_bytes(std::span<const std::byte> bytes) {
  return {"", "", [bytes] { return onnx::Model::fingerprint(bytes); }};
}

Subject Subject::of_generator(const std::string& path, const generation::Layout& layout) {
  return {path, layout.decoder + kSuffix, [layout] {
            std::string parts = "generator";
            for (const std::string& file : {layout.decoder, layout.later_decoder, layout.encoder})
              parts += cat(' ', file.empty() ? 0 : onnx::Model::fingerprint(file));
            return hash_text(parts);
          }};
}

std::string settings_words(const omf_options& options) {
  const Precision precision = options.session.kernels.precision;
  std::string words =
      precision == Precision::kModel ? "" : cat(" --precision ", kPrecisionNames.at(static_cast<size_t>(precision)));
  if (!options.session.optimize) words += " --no-optimize";
  for (const auto& [name, size] : options.amendments.sizes) words += cat(" --fix ", quote(cat(name, '=', size)));
  return words;
}

std::shared_ptr<Device> choose_device(const omf_options& options, const Subject& subject) {
  // Unless a GPU is asked for, "unoptimised" means the plain kernels.
  if (!options.session.optimize && options.place.value_or(kHost) == kHost) return unowned(reference_device());
  Precompiled precompiled = options.compiled;
  if (!precompiled.is_named) precompiled.path = subject.compiled_path;
  precompiled.is_named = precompiled.is_named && !precompiled.path.empty();
  precompiled.release = omf_version();
  precompiled.settings = settings_words(options);
  precompiled.model_path = subject.path;
  precompiled.fingerprint = [&]() -> uint64_t {
    try {
      return subject.fingerprint();
    } catch (const Error&) {
      return 0;  // Opening the model says what is wrong with it.
    }
  };
  return devices::session_device(options.place, precompiled);
}

}  // namespace omnifer::capi
