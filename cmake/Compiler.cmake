# The flags that all code shares, and those for the project's own code.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
if(NOT EMSCRIPTEN)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
endif()
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# The levels are set per target, and the kernels are unrolled by hand: -O3 would only add size.
set(CMAKE_CXX_FLAGS_RELEASE "-DNDEBUG")
set(CMAKE_C_FLAGS_RELEASE "-DNDEBUG")

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

add_compile_options(-ffunction-sections -fdata-sections)
set(OMNIFER_PLATFORM_FLAGS "")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # As on x86: a product is rounded before it is added, unless a kernel asks for the fused instruction.
  set(OMNIFER_PLATFORM_FLAGS -ffp-contract=off -fsigned-char)
elseif(EMSCRIPTEN)
  set(OMNIFER_PLATFORM_FLAGS -pthread -fwasm-exceptions -msimd128 -ffp-contract=off)
elseif(WIN32)
  set(OMNIFER_PLATFORM_FLAGS -DNOMINMAX -DWIN32_LEAN_AND_MEAN)
endif()
add_compile_options(${OMNIFER_PLATFORM_FLAGS})
set(OMNIFER_SANITIZER_FLAGS "")
if(OMNIFER_SANITIZE)
  set(OMNIFER_SANITIZER_FLAGS -fsanitize=${OMNIFER_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_compile_options(${OMNIFER_SANITIZER_FLAGS})
  add_link_options(-fsanitize=${OMNIFER_SANITIZE})
endif()

# Code that runs in every call is "hot". The rest runs once a model, where -O1 costs little and compiles far sooner.
# The code that builds and rewrites graphs is the bulk of the library, and -Os nearly halves it.
set(OMNIFER_HOT_LEVEL -O2)
set(OMNIFER_COLD_LEVEL -O1)
set(OMNIFER_BULK_LEVEL -Os)
if(CMAKE_BUILD_TYPE STREQUAL "Debug")
  set(OMNIFER_HOT_LEVEL -O0)
  set(OMNIFER_COLD_LEVEL -O0)
  set(OMNIFER_BULK_LEVEL -O0)
elseif(OMNIFER_QUICK)
  set(OMNIFER_COLD_LEVEL -O0)
  set(OMNIFER_BULK_LEVEL -O0)
elseif(OMNIFER_SANITIZE)
  set(OMNIFER_HOT_LEVEL -O1)
  set(OMNIFER_BULK_LEVEL -O1)
endif()

set(OMNIFER_WARNINGS "")
if(OMNIFER_WERROR)
  # Designated initialisers leave fields at their defaults on purpose.
  set(OMNIFER_WARNINGS -Wall -Wextra -Werror -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # g++ 12 raises these falsely inside std::string, std::vector and std::optional.
    list(APPEND OMNIFER_WARNINGS -Wno-restrict -Wno-maybe-uninitialized -Wno-stringop-overflow -Wno-stringop-overread
         -Wno-array-bounds -Wno-psabi)
  endif()
endif()
