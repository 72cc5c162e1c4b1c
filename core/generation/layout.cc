// Finding the files of a language model.
#include "generation/layout.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/platform.h"
#include "generation/config.h"

namespace omnifer::generation {
namespace {

using Path = std::filesystem::path;

// How a decoder's name starts, the best first. The rest of the name is its variant, such as "_q4.onnx".
constexpr std::array<std::string_view, 3> kDecoders = {"model", "decoder_model_merged", "decoder_model"};
constexpr std::string_view kLaterDecoder = "decoder_with_past_model";
constexpr std::string_view kEncoder = "encoder_model";

bool has(const Path& folder, std::string_view name) { return file_exists(from_path(folder / to_path(name))); }

bool is_configured(const Path& folder) { return has(folder, "config.json") || has(folder, "genai_config.json"); }

// "" if it is not named as the exporters name their files.
std::string variant_of(const std::string& name) {
  for (const std::string_view start : {kDecoders[0], kDecoders[1], kDecoders[2], kLaterDecoder, kEncoder}) {
    if (name.starts_with(start) && name.ends_with(".onnx")) return name.substr(start.size());
  }
  return "";
}

// Empty if there is none.
Path decoder_of(const Path& folder, const std::string& variant) {
  for (const std::string_view start : kDecoders) {
    if (has(folder, cat(start, variant))) return folder / to_path(cat(start, variant));
  }
  return {};
}

// The "decoder" or the "encoder" that genai_config.json names. Empty if there is none.
Path named_file(const Path& folder, const char* part) {
  const Config name = Config::read(from_path(folder / "genai_config.json"))["model"][part]["filename"];
  if (!name) return {};
  const Path file = to_path(*name.text());
  if (file.has_root_path() || std::ranges::count(file, Path("..")) > 0) name.refuse("must lie inside the folder");
  return folder / file;
}

Path choose_decoder(const Path& folder) {
  if (Path named = named_file(folder, "decoder"); !named.empty()) return named;
  std::set<Path> found;
  for (const Path& place : {folder, folder / "onnx"}) {
    if (Path plain = decoder_of(place, ".onnx"); !plain.empty()) return plain;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(place, ignored)) {
      const std::string variant = variant_of(from_path(entry.path().filename()));
      if (!variant.empty()) found.insert(decoder_of(place, variant));
    }
  }
  found.erase(Path());
  if (found.size() == 1) return *found.begin();
  if (found.empty()) {
    fail(Code::kNotFound, quote(from_path(folder)),
         " has no model.onnx, decoder_model_merged.onnx or decoder_model.onnx, nor has its onnx/. Export the model to "
         "ONNX, or give the path of its .onnx file");
  }
  std::vector<std::string> names;
  for (const Path& file : found) names.push_back(quote(from_path(file)));
  fail(Code::kInvalidArgument, "the folder has several models. Give the path of one: ", join(names, ", "));
}

}  // namespace

Layout Layout::find(const std::string& path) {
  if (!file_exists(path)) fail(Code::kNotFound, "there is no folder ", quote(path));
  std::error_code ignored;
  const Path given = std::filesystem::absolute(to_path(path), ignored);
  const bool is_folder = std::filesystem::is_directory(given, ignored);
  const Path own = is_folder ? (given / "").parent_path() : given.parent_path();
  const Path folder = !is_configured(own) && own.filename() == "onnx" ? own.parent_path() : own;
  if (!is_configured(folder)) {
    fail(Code::kNotFound, quote(from_path(folder)),
         " has no config.json or genai_config.json, which a generator needs");
  }

  if (const Path encoder = named_file(folder, "encoder"); !encoder.empty())
    return {from_path(folder), from_path(choose_decoder(folder)), "", from_path(encoder)};

  Path decoder = is_folder ? choose_decoder(folder) : given;
  const Path place = decoder.parent_path();
  const std::string name = from_path(decoder.filename());
  const std::string variant = variant_of(name);
  if (!variant.empty() && (name.starts_with(kLaterDecoder) || name.starts_with(kEncoder))) {
    decoder = decoder_of(place, variant);
    if (decoder.empty()) fail(Code::kNotFound, "there is no ", kDecoders[2], variant, " beside ", quote(path));
  }
  const auto companion = [&](std::string_view start) {
    return !variant.empty() && has(place, cat(start, variant)) ? from_path(place / to_path(cat(start, variant))) : "";
  };
  const bool is_split = from_path(decoder.filename()) == cat(kDecoders[2], variant);
  return {from_path(folder), from_path(decoder), is_split ? companion(kLaterDecoder) : "", companion(kEncoder)};
}

std::string Layout::file(const char* name) const { return from_path(to_path(folder) / name); }

}  // namespace omnifer::generation
