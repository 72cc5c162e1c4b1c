// The compiler on a real NVRTC. Each case runs in a process of its own, since the loader and the cache are a process's.
#ifndef _WIN32
#include "cuda/compiler/compiler.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "cuda/compiler/cache.h"
#include "cuda/loader/library_files.h"
#include "scratch.h"

namespace omnifer::cuda {
namespace {

KernelSource kernel(const std::string& name, const std::string& value = "1") {
  return {.name = name,
          .text = cat("#include \"value.cuh\"\nextern \"C\" __global__ void ", name,
                      "(int* out) { *out = kValue * SCALE; }"),
          .headers = {{"value.cuh", cat("constexpr int kValue = ", value, ';')}},
          .options = {"-DSCALE=2"}};
}

bool holds(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

class Compiler : public testing::Test {
 protected:
  void in_new_process(const std::function<void()>& work, const std::string& cache = "") {
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
      setenv("OMNIFER_CACHE_DIR", (cache.empty() ? scratch_.root + "/cache" : cache).c_str(), 1);
      setenv("TMPDIR", scratch_.root.c_str(), 1);
      EXPECT_NO_THROW(work());
      std::fflush(nullptr);
      _exit(HasFailure() ? 1 : 0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }

  Scratch scratch_;
};

TEST_F(Compiler, CompilesSeveralAtOnceInOrder) {
  in_new_process([] {
    const std::vector<std::string> cubins = compile_all({kernel("first"), kernel("second"), kernel("third")}, "sm_90a");
    ASSERT_EQ(cubins.size(), 3);
    EXPECT_TRUE(cubins[0].starts_with("\177ELF"));
    EXPECT_TRUE(holds(cubins[0], ".text.first") && holds(cubins[1], ".text.second") && holds(cubins[2], ".text.third"));
    const std::vector<int> known = known_architectures();
    EXPECT_TRUE(std::binary_search(known.begin(), known.end(), 90));
  });
}

TEST_F(Compiler, KeysTheCacheByEverything) {
  in_new_process([] {
    const std::string first = compile(kernel("k"), "sm_80");
    KernelSource scaled = kernel("k");
    scaled.options = {"-DSCALE=3"};
    EXPECT_NE(compile(scaled, "sm_80"), first);
    EXPECT_NE(compile(kernel("k", "5"), "sm_80"), first);
    EXPECT_NE(compile(kernel("other"), "sm_80"), first);
    EXPECT_NE(compile(kernel("k"), "sm_90"), first);
    EXPECT_EQ(compile(kernel("k"), "sm_80"), first);
  });
}

void expect_cubin(bool from_cache) {
  EXPECT_TRUE(holds(compile(kernel("k"), "sm_80"), ".text.k"));
  EXPECT_EQ(loaded_library_files().empty(), from_cache);
}

TEST_F(Compiler, LoadsNvrtcOnlyForWhatIsMissingOrDamaged) {
  in_new_process([] { expect_cubin(false); });
  in_new_process([] { expect_cubin(true); });
  const std::string folder = scratch_.root + "/cache/kernels";
  for (const std::string& name : names_in(folder)) std::filesystem::resize_file(path_in(folder, name), 50);
  in_new_process([] { expect_cubin(false); });
  in_new_process([] { expect_cubin(true); });
}

TEST_F(Compiler, KeepsCubinsWithoutAWritableHome) {
  write_file(scratch_.root + "/file", "");
  in_new_process([] { expect_cubin(false); }, scratch_.root + "/file/cache");
  in_new_process(
      [&] {
        expect_cubin(true);
        EXPECT_EQ(writable_cache_folder(), cat(scratch_.root, "/omnifer-", geteuid(), "/kernels"));
      },
      scratch_.root + "/file/cache");
}

TEST_F(Compiler, ReadsAPrefilledCacheThatIsReadOnly) {
  namespace fs = std::filesystem;
  const std::string folder = scratch_.root + "/cache/kernels";
  in_new_process([] { cache_put("old", "1"); });
  fs::permissions(scratch_.root, fs::perms::all);
  fs::permissions(folder, fs::perms::owner_write, fs::perm_options::remove);
  in_new_process([&] {
    constexpr uid_t kNobody = 65534;
    ASSERT_TRUE(geteuid() != 0 || seteuid(kNobody) == 0);  // nothing is read-only to root
    cache_put("new", "2");
    EXPECT_EQ(cache_get("old"), "1");
    EXPECT_EQ(cache_get("new"), "2");
    EXPECT_EQ(names_in(folder).size(), 1);
  });
  fs::permissions(folder, fs::perms::owner_write, fs::perm_options::add);
}

TEST_F(Compiler, ReportsWhatDoesNotCompile) {
  in_new_process([] {
    try {
      compile_all({kernel("good"), kernel("bad", "no_such_name")}, "sm_80");
      ADD_FAILURE();
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Code::kInternal);
      EXPECT_TRUE(holds(error.what(), "kernel \"bad\" for sm_80") && holds(error.what(), "no_such_name"))
          << error.what();
    }
  });
}

}  // namespace
}  // namespace omnifer::cuda
#endif
