# Precompiles GoogleTest's header for test_settings. CMake's own precompiled headers differ in every build folder,
# which defeats ccache, so this one lives in the cache that all checkouts share.

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR OMNIFER_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()

function(omnifer_precompile_test_header)
  set(text "")
  foreach(name gtest/gtest.h algorithm cmath filesystem fstream functional map optional random span thread variant)
    string(APPEND text "#include <${name}>\n")
  endforeach()
  set(command "${CMAKE_CXX_COMPILER}" -std=c++20 -fPIC -O0 -DNDEBUG -DGTEST_HAS_PTHREAD=1 -x c++-header)
  string(SHA1 key "${command} ${CMAKE_CXX_COMPILER_VERSION} ${GTest_VERSION} ${text}")
  set(folder "${OMNIFER_DEV_CACHE}/headers/${key}")
  file(LOCK "${folder}" DIRECTORY GUARD FUNCTION)
  if(NOT EXISTS "${folder}/tests.h.gch.sum")
    file(WRITE "${folder}/tests.h" "${text}")
    execute_process(COMMAND ${command} "${folder}/tests.h" -o "${folder}/tests.h.gch" COMMAND_ERROR_IS_FATAL ANY)
    # ccache hashes this file in place of the large one.
    file(WRITE "${folder}/tests.h.gch.sum" "${key}")
  endif()
  target_compile_options(test_settings INTERFACE "SHELL:-include ${folder}/tests.h" -fpch-preprocess)
endfunction()
omnifer_precompile_test_header()
