# Precompiled headers. CMake's own differ in every build folder, which defeats ccache, so these live in the cache that
# all checkouts share.

# Sets `result` to the options that include HEADERS, as precompiled with FLAGS under `name`.
function(omnifer_precompile result name)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "" "HEADERS;FLAGS")
  list(TRANSFORM given_HEADERS REPLACE "^.+$" "#include <\\0>\n")
  list(JOIN given_HEADERS "" text)
  set(command "${CMAKE_CXX_COMPILER}" -std=c++20 -fPIC ${given_FLAGS} -x c++-header)
  set(identity "${CMAKE_CXX_COMPILER_VERSION} ${GTest_VERSION}")
  set(use -fpch-preprocess)
  if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
    # Clang refuses one that was made with other options, such as those in a wrapper, or from headers of another date.
    file(SHA1 "${CMAKE_CXX_COMPILER}" identity)
    if(WIN32)
      list(APPEND command -c)
    endif()
    list(APPEND command -fpch-instantiate-templates -Xclang -fno-pch-timestamp)
    set(use -fPIC)
  endif()
  if(EMSCRIPTEN)
    list(REMOVE_ITEM command -fPIC)
    set(use "")
  endif()
  string(SHA1 key "${command} ${identity} ${text}")
  set(header "${OMNIFER_DEV_CACHE}/headers/${key}/${name}.h")
  file(LOCK "${OMNIFER_DEV_CACHE}/headers/${key}" DIRECTORY GUARD FUNCTION)
  if(NOT EXISTS "${header}.gch.sum")
    file(WRITE "${header}" "${text}")
    execute_process(COMMAND ${command} "${header}" -o "${header}.gch" COMMAND_ERROR_IS_FATAL ANY)
    # ccache hashes this file in place of the large one.
    file(WRITE "${header}.gch.sum" "${key}")
  endif()
  set(${result} "SHELL:-include ${header}" ${use} PARENT_SCOPE)
endfunction()

# A release builds the library four times and the sanitizers three, and much of each goes into reading these. The
# development build does without, so that a missing include is noticed.
set(OMNIFER_STANDARD_HEADERS "")
set(OMNIFER_COLD_HEADERS "")
set(OMNIFER_BULK_HEADERS "")
if(CMAKE_CROSSCOMPILING OR OMNIFER_SANITIZE OR OMNIFER_QUICK)
  set(OMNIFER_PRECOMPILE_FLAGS -DNDEBUG -fvisibility=hidden -fvisibility-inlines-hidden ${OMNIFER_PLATFORM_FLAGS}
      ${OMNIFER_SANITIZER_FLAGS} ${CMAKE_THREAD_LIBS_INIT})
  set(headers algorithm array atomic bit charconv chrono cmath cstring filesystem functional list map memory mutex numeric
      optional set span string unordered_map unordered_set variant vector)
  omnifer_precompile(OMNIFER_STANDARD_HEADERS standard FLAGS -O2 ${OMNIFER_PRECOMPILE_FLAGS} HEADERS ${headers})
  set(OMNIFER_COLD_HEADERS ${OMNIFER_STANDARD_HEADERS})
  if(OMNIFER_QUICK)
    omnifer_precompile(OMNIFER_COLD_HEADERS standard FLAGS -O0 ${OMNIFER_PRECOMPILE_FLAGS} HEADERS ${headers})
  endif()
  set(OMNIFER_BULK_HEADERS ${OMNIFER_COLD_HEADERS})
  if(OMNIFER_BULK_LEVEL STREQUAL -Os)
    omnifer_precompile(OMNIFER_BULK_HEADERS standard FLAGS -Os ${OMNIFER_PRECOMPILE_FLAGS} HEADERS ${headers})
  endif()
endif()
