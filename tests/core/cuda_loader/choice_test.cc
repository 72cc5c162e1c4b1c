// The choice of libraries and the cures, on made-up machines.
#include <gtest/gtest.h>

#include <map>

#include "base/text.h"
#include "cuda/loader/cures.h"
#include "cuda/loader/driver.h"

namespace omnifer::cuda {
namespace {

using Candidates = std::vector<FoundLibrary>;
using State = DriverFacts::State;

FoundLibrary nvrtc_in(const std::string& folder, int major, int minor, Rank rank = Rank::kProgram) {
  std::vector<int> architectures = {75, 80, 90};
  if (major < 13) architectures.insert(architectures.begin(), {50, 61, 70});
  if (major == 13 || minor >= 8) architectures.push_back(120);
  return {.library = Library::kNvrtc,
          .path = folder + "/nvrtc",
          .origin = {rank},
          .version = {major, minor},
          .cuda_major = major,
          .architectures = architectures};
}

FoundLibrary cublas_in(const std::string& folder, int major, Rank rank = Rank::kProgram) {
  return {.library = Library::kCublasLt,
          .path = folder + "/cublas",
          .origin = {rank},
          .version = {major},
          .cuda_major = major};
}

FoundLibrary cudnn_in(const std::string& folder, int major, Version version = {9, 19}, Rank rank = Rank::kProgram) {
  return {
      .library = Library::kCudnn, .path = folder + "/cudnn", .origin = {rank}, .version = version, .cuda_major = major};
}

Candidates set_in(const std::string& folder, int major, Rank rank = Rank::kProgram) {
  return {nvrtc_in(folder, major, 4, rank), cublas_in(folder, major, rank), cudnn_in(folder, major, {9, 10}, rank)};
}

Candidates operator+(Candidates first, const Candidates& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Findings machine(int driver_cuda, const std::vector<int>& capabilities, Candidates candidates) {
  Findings findings{
      .driver = {.state = driver_cuda < 12000 ? State::kTooOld : State::kReady, .cuda_version = driver_cuda},
      .candidates = std::move(candidates)};
  for (const int capability : capabilities) {
    findings.driver.gpus.push_back({static_cast<int>(findings.driver.gpus.size()), "GPU", capability});
  }
  return findings;
}

// Hides what only an examination tells, as the real search does, and notes which copies were examined.
LibraryChoice choose_among(Findings findings, bool with_cudnn = true, std::vector<std::string>* examined = nullptr) {
  std::map<std::string, FoundLibrary> truth;
  for (FoundLibrary& candidate : findings.candidates) {
    truth[candidate.path] = candidate;
    if (candidate.examined) continue;
    candidate.version.minor = -1;
    candidate.architectures.clear();
    candidate.defect.clear();
    if (candidate.library == Library::kCudnn) candidate.cuda_major = 0;
  }
  const auto examine = [&](FoundLibrary& candidate) {
    if (examined != nullptr) examined->push_back(candidate.path);
    const Origin origin = candidate.origin;
    candidate = truth.at(candidate.path);
    candidate.origin = origin;
  };
  return choose(findings, examine, with_cudnn);
}

// "13: /a /a -": the major, then the folders of NVRTC, cuBLASLt and cuDNN.
std::string outcome(const LibraryChoice& choice) {
  std::string text = cat(choice.cuda_major, ':');
  for (const Library library : kLibraries) {
    const FoundLibrary* chosen = choice.chosen(library);
    text += ' ' + (chosen != nullptr ? chosen->path.substr(0, chosen->path.rfind('/')) : "-");
  }
  return text;
}

FoundLibrary with_defect(FoundLibrary candidate) {
  candidate.defect = "is cut short";
  return candidate;
}

FoundLibrary in_use(FoundLibrary candidate) {
  candidate.in_use = candidate.examined = true;
  return candidate;
}

std::string advice(const Findings& findings, const Audience& audience = {"python"}, size_t gpu = 0) {
  const LibraryChoice choice = choose_among(findings);
  std::optional<Problem> problem =
      choice.driver.gpus.empty() ? driver_problem(choice) : gpu_problem(choice, choice.driver.gpus[gpu], audience);
  if (!problem) problem = optional_libraries(choice, choice.driver.gpus[gpu], audience);
  return problem ? cat(*problem) : "";
}

TEST(LibraryChoice, TakesOneConsistentSet) {
  const Rank loaded = Rank::kLoaded;
  const Rank system = Rank::kSystem;
  struct Case {
    const char* name;
    Findings findings;
    const char* expected;
  };
  const std::vector<Case> cases = {
      {"the first of equals", machine(13000, {90}, set_in("/a", 13) + set_in("/b", 13)), "13: /a /a /a"},
      {"the newer of two majors", machine(13000, {90}, set_in("/a", 12) + set_in("/b", 13)), "13: /b /b /b"},
      {"the better origin before the newer major", machine(13000, {90}, set_in("/a", 12, loaded) + set_in("/b", 13)),
       "12: /a /a /a"},
      {"only what the driver supports", machine(12040, {90}, set_in("/a", 13) + set_in("/b", 12, system)),
       "12: /b /b /b"},
      {"a later driver runs both", machine(14000, {90}, set_in("/a", 14) + set_in("/b", 12)), "12: /b /b /b"},
      {"never CUDA 11", machine(13000, {90}, set_in("/a", 11)), "0: - - -"},
      {"parts from several folders",
       machine(13000, {90}, {cudnn_in("/a", 12), nvrtc_in("/b", 13, 0), cublas_in("/c", 12), nvrtc_in("/d", 12, 4)}),
       "12: /d /c /a"},
      {"the major that has cuDNN",
       machine(13000, {90}, Candidates{nvrtc_in("/a", 13, 0), cublas_in("/a", 13)} + set_in("/b", 12, system)),
       "12: /b /b /b"},
      {"no cuDNN rather than that of the other major",
       machine(13000, {90}, {nvrtc_in("/a", 13, 0), cublas_in("/a", 13), cudnn_in("/a", 12)}), "13: /a /a -"},
      {"past cuDNN 8", machine(13000, {90}, Candidates{cudnn_in("/a", 12, {8, 9}, loaded)} + set_in("/b", 12)),
       "12: /b /b /b"},
      {"past a damaged copy", machine(13000, {90}, Candidates{with_defect(cudnn_in("/a", 13))} + set_in("/b", 13)),
       "13: /b /b /b"},
      {"never a second cuDNN", machine(13000, {90}, Candidates{cudnn_in("/a", 12, {9, 19}, loaded)} + set_in("/b", 13)),
       "13: /b /b -"},
      {"the major of a loaded cuDNN",
       machine(13000, {90},
               Candidates{cudnn_in("/a", 12, {9, 19}, loaded)} + set_in("/b", 13) + set_in("/c", 12, system)),
       "12: /c /c /a"},
      {"CUDA 12 for an old GPU", machine(13000, {61}, set_in("/a", 13) + set_in("/b", 12)), "12: /b /b /b"},
      {"the major that serves both GPUs", machine(13000, {90, 70}, set_in("/a", 13) + set_in("/b", 12)),
       "12: /b /b /b"},
      {"a cuDNN that still knows an old GPU",
       machine(13000, {70}, Candidates{cudnn_in("/a", 12, {9, 11})} + set_in("/b", 12)), "12: /b /b /b"},
      {"an NVRTC that knows a new GPU", machine(12080, {120}, set_in("/a", 12) + Candidates{nvrtc_in("/b", 12, 8)}),
       "12: /b /a /a"},
      {"a cuDNN that knows a new GPU",
       machine(12080, {120},
               {nvrtc_in("/a", 12, 8), cublas_in("/a", 12), cudnn_in("/a", 12, {9, 6}), cudnn_in("/b", 12, {9, 7})}),
       "12: /a /a /b"},
      {"NVRTC 12.1 or later for Hopper", machine(12040, {90}, Candidates{nvrtc_in("/a", 12, 0)} + set_in("/b", 12)),
       "12: /b /b /b"},
      {"the major in use",
       machine(13000, {90}, Candidates{in_use(nvrtc_in("/a", 12, 4, system))} + set_in("/b", 13, loaded)),
       "12: /a - -"},
      {"the copy in use", machine(13000, {90}, set_in("/a", 13) + Candidates{in_use(cublas_in("/b", 13))}),
       "13: /a /b /a"},
      {"NVRTC alone, with no driver", Findings{.candidates = {nvrtc_in("/a", 13, 0)}}, "13: /a - -"},
  };
  for (const Case& one : cases) {
    const LibraryChoice choice = choose_among(one.findings);
    EXPECT_EQ(outcome(choice), one.expected) << one.name;
    for (const FoundLibrary& candidate : choice.candidates) {
      EXPECT_EQ(candidate.verdict.empty(), &candidate == choice.chosen(candidate.library))
          << one.name << candidate.path;
    }
  }
}

TEST(LibraryChoice, ExaminesNoMoreThanItNeeds) {
  std::vector<std::string> examined;
  choose_among(machine(12040, {90}, set_in("/a", 13) + set_in("/b", 12) + set_in("/c", 12)), false, &examined);
  EXPECT_EQ(examined, (std::vector<std::string>{"/b/nvrtc", "/b/cublas"}));
}

TEST(LibraryChoice, GivesTheSameMajorWhetherOrNotCudnnIsAskedFor) {
  const Findings findings =
      machine(13000, {90}, Candidates{nvrtc_in("/a", 13, 0), cublas_in("/a", 13)} + set_in("/b", 12));
  EXPECT_EQ(outcome(choose_among(findings, false)), "12: /b /b /b");
}

TEST(LibraryChoice, ListsOnlyGpusThatWork) {
  Findings findings = machine(13000, {35, 90, 130, 80}, set_in("/a", 13));
  findings.driver.prohibited = {3};
  const std::vector<Gpu> usable = choose_among(findings).usable_gpus();
  ASSERT_EQ(usable.size(), 1);
  EXPECT_EQ(usable[0].ordinal, 1);
  EXPECT_EQ(advice(findings, {"c"}, 3),
            "the compute mode of GPU (sm_80) is Prohibited. Run: sudo nvidia-smi --compute-mode=DEFAULT");
}

TEST(LibraryChoice, UsesAGpuThatIsNewerThanTheOnlyCublas) {
  FoundLibrary old = cublas_in("/a", 12);
  old.version.minor = 4;
  const Findings findings = machine(12080, {120, 90}, {nvrtc_in("/a", 12, 8), old, cudnn_in("/a", 12)});
  ASSERT_EQ(choose_among(findings).usable_gpus().size(), 2);
  EXPECT_EQ(advice(findings),
            "cuBLASLt 12.4 in /a has no code for GPU (sm_120). Run: pip install --force-reinstall "
            "--no-deps nvidia-cublas-cu12");
}

TEST(LibraryChoice, PrefersAJetsonsOwnLibrariesToANewerCuda) {
  Findings findings = machine(13000, {80}, set_in("/pip", 13) + set_in("/jetpack", 12, Rank::kSystem));
  EXPECT_EQ(outcome(choose_among(findings)), "13: /pip /pip /pip");
  findings.machine.kind = Machine::Kind::kJetson;
  EXPECT_EQ(outcome(choose_among(findings)), "12: /jetpack /jetpack /jetpack");
}

TEST(LibraryChoice, KnowsWhetherAGpuIsPresent) {
  EXPECT_FALSE(LibraryChoice{}.gpu_present());
  EXPECT_TRUE(LibraryChoice{{.machine = {.has_gpu = true}}}.gpu_present());
  EXPECT_FALSE((LibraryChoice{{.machine = {.has_gpu = true, .gpus_hidden = true}}}.gpu_present()));
  EXPECT_FALSE(LibraryChoice{{.driver = {.state = State::kStub}}}.gpu_present());
  EXPECT_TRUE(LibraryChoice{{.driver = {.error = CUDA_ERROR_SYSTEM_DRIVER_MISMATCH}}}.gpu_present());
}

TEST(Cures, InstallWhatIsMissingForTheRightMajor) {
  const std::vector<std::pair<Findings, const char*>> cases = {
      {machine(13000, {90}, set_in("/a", 13)), ""},
      {machine(13000, {90}, {}), R"(NVRTC was not found. Run: pip install "nvidia-cuda-nvrtc==13.*")"},
      {machine(13000, {90}, {nvrtc_in("/a", 13, 0)}),
       "cuBLASLt was not found, and cuDNN was not found. "
       R"(Run: pip install "nvidia-cublas==13.*" "nvidia-cudnn-cu13==9.*")"},
      {machine(13000, {90}, {cublas_in("/a", 12), cudnn_in("/a", 12)}),
       "NVRTC was not found. Run: pip install nvidia-cuda-nvrtc-cu12"},
      {machine(12040, {90}, set_in("/a", 13)),
       "NVRTC 13 in /a is built for CUDA 13, but the driver supports only CUDA 12.4. Run: pip install "
       "nvidia-cuda-nvrtc-cu12"},
      {machine(13000, {70}, {nvrtc_in("/a", 12, 4), cublas_in("/a", 12), cudnn_in("/a", 12)}),
       "cuDNN 9.19 in /a has no code for GPU (sm_70). Run: pip install "
       "--force-reinstall "
       R"(--no-deps "nvidia-cudnn-cu12>=9,<9.11")"},
      {machine(13000, {120}, set_in("/a", 12)),
       R"(NVRTC 12.4 in /a has no code for GPU (sm_120). Run: pip install "nvidia-cuda-nvrtc==13.*")"},
      {machine(13000, {37}, set_in("/a", 12)),
       R"(GPU (sm_37) is too old: it needs CUDA 11 or earlier, and CUDA 10 and 11 are not supported. Use device "cpu".)"},
  };
  for (const auto& [findings, expected] : cases) EXPECT_EQ(advice(findings), expected);
}

TEST(Cures, FitTheLanguage) {
  const Findings findings = machine(12040, {90}, {nvrtc_in("/a", 12, 4), cublas_in("/a", 12)});
  const std::string cause = "cuDNN was not found. ";
  EXPECT_EQ(advice(findings, {"python"}), cause + R"(Run: pip install "nvidia-cudnn-cu12==9.*")");
  EXPECT_EQ(advice(findings, {"java", false, "/my cache"}),
            cause + R"(Run: pip install --upgrade --target "/my cache" nvidia-cuda-nvrtc-cu12 nvidia-cublas-cu12 )"
                    R"("nvidia-cudnn-cu12==9.*")");
  EXPECT_EQ(advice(findings, {"rust", true}),
            cause + "Run: conda install -c conda-forge cuda-nvrtc cudnn=9 cuda-version=12");
  EXPECT_TRUE(advice(findings, {"julia"}).starts_with(cause + "Run: julia -e"));
}

TEST(Cures, FitTheMachine) {
  using Kind = Machine::Kind;
  const std::vector<std::pair<Machine, const char*>> cases = {
      {{.kind = Kind::kLinux}, "sudo ubuntu-drivers install"},
      {{.kind = Kind::kLinux, .in_container = true}, "docker run --gpus all"},
      {{.kind = Kind::kWsl}, "in Windows, not inside WSL"},
      {{.kind = Kind::kWindows}, "CUDA 12) from https://www.nvidia.com/drivers"},
      {{.kind = Kind::kJetson}, "A Jetson that is tied to CUDA 10 or 11"},
  };
  for (const auto& [kind, expected] : cases) {
    for (Findings findings : {Findings(), machine(11040, {72}, set_in("/a", 11))}) {
      findings.machine = kind;
      EXPECT_NE(advice(findings).find(expected), std::string::npos) << advice(findings);
    }
  }
}

}  // namespace
}  // namespace omnifer::cuda
