# Google Highway: its headers, and the three files that run-time dispatch needs.

omnifer_source(highway_tree highway 1.2.0 7e0be78b8318e8bdbf6fa545d2ecb4c90f947df03f7aadc42c1967f019e63343
               "https://github.com/google/highway/archive/refs/tags/1.2.0.tar.gz")
omnifer_keep_licence(highway "${highway_tree}/LICENSE")

add_library(highway STATIC EXCLUDE_FROM_ALL "${highway_tree}/hwy/abort.cc" "${highway_tree}/hwy/per_target.cc"
            "${highway_tree}/hwy/targets.cc")
target_include_directories(highway SYSTEM PUBLIC "${highway_tree}")
target_compile_options(highway PRIVATE -O1 -w)
# Each target is one more copy of every kernel. These stay: the baseline, AVX2 and AVX-512; on Arm, the baseline's NEON.
set(disabled HWY_SSSE3 HWY_SSE4 HWY_AVX3_DL HWY_AVX3_ZEN4 HWY_AVX3_SPR HWY_SVE HWY_SVE2 HWY_SVE_256 HWY_SVE2_128)
list(JOIN disabled "|" disabled)
target_compile_definitions(highway PUBLIC HWY_STATIC_DEFINE "HWY_DISABLED_TARGETS=(${disabled})")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_compile_definitions(highway PUBLIC HWY_COMPILE_ONLY_STATIC)
endif()
