# protobuf's lite runtime (protobuf_lite), and the ONNX schema of the `onnx` Python package compiled for it (onnx_schema).

set(protobuf_version 3.21.12)
omnifer_source(protobuf_tree protobuf ${protobuf_version}
               930c2c3b5ecc6c9c12615cf5ad93f1cd6e12d0aba862b572e076259970ac3a53
               "https://github.com/protocolbuffers/protobuf/archive/refs/tags/v${protobuf_version}.tar.gz")
omnifer_keep_licence(protobuf "${protobuf_tree}/LICENSE")

# The list of files is protobuf's own; the rest of its build is not needed.
file(STRINGS "${protobuf_tree}/cmake/libprotobuf-lite.cmake" lite_sources REGEX "/src/google/.*\\.cc$")
list(TRANSFORM lite_sources REPLACE "^.*}/src/" "${protobuf_tree}/src/")
add_library(protobuf_lite STATIC EXCLUDE_FROM_ALL ${lite_sources})
target_include_directories(protobuf_lite SYSTEM PUBLIC "${protobuf_tree}/src")
target_compile_options(protobuf_lite PRIVATE -O1 -w ${OMNIFER_STANDARD_HEADERS})
target_link_libraries(protobuf_lite PUBLIC Threads::Threads)

# Generated code must match the runtime exactly, so any other protoc is passed over and one is built for the host.
function(omnifer_find_protoc result)
  find_program(OMNIFER_PROTOC protoc)
  if(OMNIFER_PROTOC)
    execute_process(COMMAND "${OMNIFER_PROTOC}" --version OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(found STREQUAL "libprotoc ${protobuf_version}")
      set(${result} "${OMNIFER_PROTOC}" PARENT_SCOPE)
      return()
    endif()
  endif()
  set(folder "${OMNIFER_DEV_CACHE}/protoc-${protobuf_version}")
  file(LOCK "${folder}" DIRECTORY GUARD FUNCTION)
  if(NOT EXISTS "${folder}/protoc")
    message(STATUS "Building protoc ${protobuf_version}, which takes a few minutes, once")
    cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
    execute_process(COMMAND "${CMAKE_COMMAND}" -S "${protobuf_tree}" -B "${folder}" -G "${CMAKE_GENERATOR}"
                            "-DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}" -DCMAKE_POLICY_VERSION_MINIMUM=3.5
                            -DCMAKE_CXX_FLAGS=-w -Dprotobuf_BUILD_TESTS=OFF -Dprotobuf_WITH_ZLIB=OFF
                    OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND "${CMAKE_COMMAND}" --build "${folder}" --target protoc --parallel ${cores}
                    OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  endif()
  set(${result} "${folder}/protoc" PARENT_SCOPE)
endfunction()
omnifer_find_protoc(protoc)

set(OMNIFER_ONNX_PROTO "" CACHE FILEPATH "onnx-ml.proto; by default the one in the onnx Python package")
set(schema "${OMNIFER_ONNX_PROTO}")
if(NOT schema)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(COMMAND "${Python_EXECUTABLE}" -c "import importlib.util as u; print(u.find_spec('onnx').origin)"
                  OUTPUT_VARIABLE onnx_module OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    message(FATAL_ERROR "The build takes ONNX's schema from its Python package: ${Python_EXECUTABLE} -m pip install onnx")
  endif()
  cmake_path(REPLACE_FILENAME onnx_module onnx-ml.proto OUTPUT_VARIABLE schema)
endif()

cmake_path(GET schema PARENT_PATH schema_package)
file(GLOB onnx_licence "${schema_package}/../onnx-*.dist-info/licenses/LICENSE")
if(onnx_licence)
  omnifer_keep_licence(onnx "${onnx_licence}")
endif()

set(schema_folder "${PROJECT_BINARY_DIR}/schema")
configure_file("${schema}" "${schema_folder}/onnx-ml.proto" COPYONLY)
add_custom_command(OUTPUT "${schema_folder}/onnx-ml.pb.cc" "${schema_folder}/onnx-ml.pb.h"
                   COMMAND "${protoc}" --cpp_out=lite:. onnx-ml.proto
                   DEPENDS "${schema_folder}/onnx-ml.proto" WORKING_DIRECTORY "${schema_folder}" VERBATIM)
add_library(onnx_schema STATIC EXCLUDE_FROM_ALL "${schema_folder}/onnx-ml.pb.cc")
target_include_directories(onnx_schema SYSTEM PUBLIC "${schema_folder}")
target_compile_options(onnx_schema PRIVATE -O1 -w ${OMNIFER_STANDARD_HEADERS})
if(OMNIFER_SANITIZE MATCHES undefined)
  # For an empty packed field, protobuf copies no bytes to a null pointer, which it then does not use.
  target_compile_options(onnx_schema PRIVATE -fno-sanitize=nonnull-attribute)
endif()
target_link_libraries(onnx_schema PUBLIC protobuf_lite)
