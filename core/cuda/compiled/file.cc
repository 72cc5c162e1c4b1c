// The compiled file's bytes: a title, the CRC-32 of all that follows, the build that wrote it, and then its fields in
// order. A number takes 8 bytes, low ones first. A text or a list follows its length.
#include "cuda/compiled/file.h"

#include <zlib.h>

#include <fstream>

#include "base/platform.h"
#include "cuda/embedded.h"

namespace omnifer::cuda {
namespace {

constexpr std::string_view kTitle = "omnifer kernels\n";
constexpr size_t kNumberBytes = 8;
constexpr uint64_t kMostInflation = 1032;  // of zlib's format

const Bytef* data_of(std::string_view text) { return reinterpret_cast<const Bytef*>(text.data()); }
uint64_t checksum_of(std::string_view bytes) { return crc32_z(0, data_of(bytes), bytes.size()); }

// A function's identity covers only its generated text, so the embedded sources count as a part of the release.
uint64_t hash_of_sources() {
  static const uint64_t kHash = [] {
    std::string hashes;
    for (const std::string_view name : embedded_file_names()) hashes += cat(name, hash_text(embedded_source(name)));
    return hash_text(hashes);
  }();
  return kHash;
}

struct Writer {
  template <class Number>
    requires std::is_integral_v<Number>
  void operator()(Number number) {
    for (size_t i = 0; i < kNumberBytes; ++i) bytes += static_cast<char>(static_cast<uint64_t>(number) >> 8 * i);
  }
  void operator()(std::string_view text) {
    (*this)(text.size());
    bytes += text;
  }
  template <class Item, class Each>
  void list(const std::vector<Item>& items, Each each) {
    (*this)(items.size());
    for (const Item& item : items) each(item);
  }
  template <class Item, class Each>
  void table(const std::map<uint64_t, Item>& items, Each each) {
    (*this)(items.size());
    for (const auto& [key, item] : items) {
      (*this)(key);
      each(item);
    }
  }

  std::string bytes;
};

struct Reader {
  std::string_view take(uint64_t count) {
    if (count > rest.size()) throw Unfit("is damaged");
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }
  uint64_t number() {
    uint64_t value = 0;
    for (int shift = 0; const char byte : take(kNumberBytes)) {
      value |= uint64_t{static_cast<uint8_t>(byte)} << shift;
      shift += 8;
    }
    return value;
  }

  template <class Number>
    requires std::is_integral_v<Number>
  void operator()(Number& to) {
    to = static_cast<Number>(number());
  }
  void operator()(std::string& to) { to = take(number()); }
  template <class Item, class Each>
  void list(std::vector<Item>& items, Each each) {
    for (uint64_t left = number(); left > 0; --left) each(items.emplace_back());
  }
  template <class Item, class Each>
  void table(std::map<uint64_t, Item>& items, Each each) {
    for (uint64_t left = number(); left > 0; --left) each(items[number()]);
  }

  std::string_view rest;
};

// The one list of the fields, for both ways.
template <class Pass, class File>
void pass_over(Pass& pass, File& file) {
  const auto plain = [&](auto& field) { pass(field); };
  pass.list(file.models, plain);
  pass(file.settings);
  pass.list(file.sections, [&](auto& section) {
    pass(section.capability);
    pass(section.is_ptx);
    pass(section.cuda_version);
    pass(section.target.capability);
    pass(section.target.shared_bytes);
    pass.list(section.multiprocessors, plain);
    pass.table(section.functions, [&](auto& code) {
      pass(code.bytes);
      pass(code.deflated);
    });
  });
  pass(file.tuned_gpu);
  pass.table(file.choices, plain);
}

}  // namespace

void Section::add(std::string_view identity, std::string_view code) {
  uLongf length = compressBound(static_cast<uLong>(code.size()));
  std::string deflated(length, '\0');
  if (compress(reinterpret_cast<Bytef*>(deflated.data()), &length, data_of(code), static_cast<uLong>(code.size())) !=
      Z_OK)
    throw std::bad_alloc();
  functions[hash_text(identity)] = {code.size(), deflated.substr(0, length)};
}

std::string Section::code_of(std::string_view identity) const {
  const auto& [bytes, deflated] = functions.at(hash_text(identity));
  std::string code(std::min(bytes, kMostInflation * deflated.size()), '\0');
  auto length = static_cast<uLongf>(code.size());
  const int result = uncompress(reinterpret_cast<Bytef*>(code.data()), &length, data_of(deflated),
                                static_cast<uLong>(deflated.size()));
  if (result == Z_MEM_ERROR) throw std::bad_alloc();
  if (result != Z_OK || length != bytes) fail(omnifer::Code::kDevice, "a kernel in the compiled file is damaged");
  return code;
}

std::string CompiledFile::encode(std::string_view release) const {
  Writer body;
  body(release);
  body(hash_of_sources());
  pass_over(body, *this);
  Writer head{std::string(kTitle)};
  head(checksum_of(body.bytes));
  return head.bytes + body.bytes;
}

bool CompiledFile::starts_like_one(const std::string& path) {
  std::ifstream file(to_path(path), std::ios::binary);
  std::string start(kTitle.size(), '\0');
  file.read(start.data(), std::ssize(start));
  return file.is_open() && kTitle.starts_with(start.substr(0, file.gcount()));
}

CompiledFile CompiledFile::decode(std::string_view bytes, std::string_view release) {
  if (!kTitle.starts_with(bytes.substr(0, kTitle.size()))) throw Unfit("is no compiled file");
  Reader reader{bytes};
  reader.take(kTitle.size());
  if (const uint64_t checksum = reader.number(); checksum != checksum_of(reader.rest)) throw Unfit("is damaged");
  if (const std::string_view theirs = reader.take(reader.number()); theirs != release)
    throw Unfit(cat("was made by Omnifer ", quote(theirs), ", and this is ", quote(release)));
  if (reader.number() != hash_of_sources()) throw Unfit("was made by another build of Omnifer");
  CompiledFile file;
  pass_over(reader, file);
  return file;
}

}  // namespace omnifer::cuda
