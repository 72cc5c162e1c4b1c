// File names, the layouts of installations, and the config file.
#include "cuda/loader/search.h"

#include <algorithm>

#include "base/error.h"
#include "cuda/loader/library_files.h"
#include "cuda/loader/settings.h"
#include "scratch.h"

namespace omnifer::cuda {
namespace {

using Strings = std::vector<std::string>;

TEST(LibraryFiles, AreKnownByName) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"libnvrtc.so.13", "nvrtc 13"},
      {"libnvrtc.so.11.2", "nvrtc 11.2"},
      {"libnvrtc-builtins.so.12.9", "nvrtc-builtins 12.9"},
      {"libcublasLt.so.12.4.5.8", "cublaslt 12.4.5"},
      {"libcudnn_engines_tensor_ir.so.9", "cudnn_engines_tensor_ir 9"},
      {"nvrtc64_120_0.dll", "nvrtc 12"},
      {"nvrtc64_130_0.dll", "nvrtc 13"},
      {"nvrtc-builtins64_129.dll", "nvrtc-builtins 12.9"},
      {"CUBLASLT64_13.DLL", "cublaslt 13"},
      {"cudnn_graph64_9.dll", "cudnn_graph 9"},
      {"libnvrtc.so", ""},
      {"libnvrtc.alt.so.13", ""},
      {"nvrtc64_120_0.alt.dll", ""},
      {"libcudnn.so.9.bak", ""},
      {"libcublas.so.12", ""},
      {"cudnn64_.dll", ""},
  };
  for (const auto& [name, expected] : cases) {
    const std::optional<LibraryFile> file = library_file(cat("/folder/", name));
    EXPECT_EQ(file ? cat(file->stem, ' ', file->version) : "", expected) << name;
  }
}

TEST(Layouts, LeadToTheLibraries) {
  struct Case {
    bool windows;
    const char* root;
    const char* folder;
  };
  const std::vector<Case> cases = {
      {false, "cuda", "cuda"},
      {false, "cuda", "cuda/lib64"},
      {false, "conda", "conda/targets/sbsa-linux/lib"},
      {false, "venv", "venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib"},
      {false, "site", "site/nvidia/cu13/lib"},
      {false, "site", "site/torch/lib"},
      {false, "site/nvidia", "site/nvidia/cudnn/lib"},
      {false, ".julia", ".julia/artifacts/0a1b/lib"},
      {false, ".julia/artifacts", ".julia/artifacts/0a1b/lib"},
      {true, "v12.9", "v12.9/bin"},
      {true, "v13.0", "v13.0/bin/x64"},
      {true, "v9.8", "v9.8/bin/12.8"},
      {true, "v9.19", "v9.19/bin/13.1/x64"},
      {true, "conda", "conda/Library/bin"},
      {true, "venv", "venv/Lib/site-packages/nvidia/cublas/bin"},
      {true, "venv", "venv/Lib/site-packages/nvidia/cu13/bin/x86_64"},
      {true, "venv", "venv/Lib/site-packages/torch/lib"},
      {true, ".julia", ".julia/artifacts/0a1b/bin"},
  };
  for (const Case& one : cases) {
    const Scratch scratch;
    const std::string folder = scratch.folder(one.folder);
    const Strings found = library_folders(scratch.folder(one.root), one.windows);
    EXPECT_NE(std::find(found.begin(), found.end(), folder), found.end()) << one.folder;
  }
}

TEST(Layouts, PutTheNewestFirst) {
  const Scratch scratch;
  const Strings expected = {scratch.folder("cuda-13.0"), scratch.folder("cuda-12.10"), scratch.folder("cuda-12.9")};
  EXPECT_EQ(matching_folders(scratch.root, "cuda-*"), expected);
}

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit & 0xFF);
    bytes += static_cast<char>(big_endian ? unit & 0xFF : unit >> 8);
  }
  return bytes;
}

TEST(Config, ReadsWhatEditorsSave) {
  const Scratch scratch;
  const std::string& root = scratch.root;
  const std::string folder = scratch.folder("José's €/new cuda");
  const std::u16string wide =
      u"\uFEFFcuda_path = " + std::u16string(root.begin(), root.end()) + u"/José's €/new cuda\r\n";
  const Strings files = {
      "cuda_path=" + folder,
      "\xEF\xBB\xBF# a note\r\n\r\n; another\r\ncuda_path = " + folder + " \r\n",
      "# a note\rcuda_path = " + folder + "\r",
      "\tCUDA_PATH\t=\t\"" + folder + "\"  # a note\n",
      "cuda_path = '" + folder + "'",
      "cuda_path =\xC2\xA0“" + folder + "”",
      "cuda_path = " + folder + " # a note",
      "cuda_path = " + root + "\\José's €\\new cuda",
      "cuda_path = " + root + "/Jos\xE9's \x80/new cuda\r\n",
      utf16(wide, false),
      utf16(wide, true),
  };
  for (const std::string& file : files) {
    const Strings found = parse_config(file, "config.txt");
    EXPECT_TRUE(found.size() == 1 && to_path(found[0]) == to_path(folder)) << quote(file);
  }
  EXPECT_EQ(parse_config(cat("cuda_path = ", folder, "\ncuda_path = ", root), "config.txt"), (Strings{folder, root}));
  EXPECT_EQ(parse_config("", "config.txt"), Strings());
}

TEST(Config, NamesTheLineThatIsWrong) {
  const Scratch scratch;
  write_file(scratch.root + "/libcudnn.so.9", "");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"cudapath = /", R"(expected cuda_path = FOLDER, got "cudapath = /")"},
      {"/opt/cuda", R"(expected cuda_path = FOLDER, got "/opt/cuda")"},
      {"cuda_path =", R"(expected the full path of a folder, got "")"},
      {"cuda_path = .", R"(expected the full path of a folder, got ".")"},
      {"cuda_path = \"/opt", R"(expected one folder between a pair of quotes, got "\"/opt")"},
      {"cuda_path = " + scratch.root + "/none", "there is no folder " + quote(scratch.root + "/none")},
      {"cuda_path = " + scratch.root + "/libcudnn.so.9",
       quote(scratch.root + "/libcudnn.so.9") + " is a file; name its folder"},
      {utf16(u"cuda_path = /", false), "this is not text; save the file as UTF-8"},
  };
  for (const auto& [line, expected] : cases) {
    try {
      parse_config("# a note\r\n\r\n" + line, "config.txt");
      ADD_FAILURE() << line;
    } catch (const Error& error) {
      EXPECT_EQ(error.what(), "config.txt, line 3: " + expected);
    }
  }
}

}  // namespace
}  // namespace omnifer::cuda
