# What core/generation needs: yyjson for a folder's configuration (yyjson), and the text library (text_library).

omnifer_source(yyjson_tree yyjson 0.10.0 0d901cb2c45c5586e3f3a4245e58c2252d6b24bf4b402723f6179523d389b165
               "https://github.com/ibireme/yyjson/archive/refs/tags/0.10.0.tar.gz"
               DEBIAN_SHA256 ae6fde69a193e10afab426ef13f113d6903446405f9db9ee98bfb572bd6c961a)
omnifer_keep_licence(yyjson "${yyjson_tree}/LICENSE")

add_library(yyjson STATIC EXCLUDE_FROM_ALL "${yyjson_tree}/src/yyjson.c")
target_include_directories(yyjson SYSTEM PUBLIC "${yyjson_tree}/src")
target_compile_options(yyjson PRIVATE -Os -w)
target_compile_definitions(yyjson PUBLIC yyjson_api= PRIVATE YYJSON_DISABLE_WRITER=1 YYJSON_DISABLE_UTILS=1)

# libomnifer opens the text library at run time, from its own folder. So it needs only the header and the name.
if(WIN32)
  set(text_file omnifer_text.dll)
else()
  set(text_file libomnifer_text${CMAKE_SHARED_LIBRARY_SUFFIX})
endif()
add_library(text_header INTERFACE)
target_include_directories(text_header SYSTEM INTERFACE "${PROJECT_SOURCE_DIR}/text/include")
target_compile_definitions(text_header INTERFACE "OMNIFER_TEXT_FILE=\"${text_file}\"")

set(OMNIFER_RUST_TARGET "" CACHE STRING "In a build for another platform, Rust's name for it")
if(NOT OMNIFER_TEXT)
  return()
endif()
find_program(OMNIFER_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" NO_CMAKE_FIND_ROOT_PATH)
execute_process(COMMAND "${OMNIFER_CARGO}" --version OUTPUT_VARIABLE found ERROR_QUIET)
file(STRINGS text/Cargo.toml needed REGEX "^rust-version")
string(REGEX MATCH "[0-9.]+" needed "${needed}")
string(REGEX MATCH "[0-9.]+" found "${found}")
if(NOT found OR found VERSION_LESS needed OR (CMAKE_CROSSCOMPILING AND NOT OMNIFER_RUST_TARGET))
  message(WARNING "The text library is left out, so a generator will take only token ids. It needs Rust's cargo "
                  "${needed} or later and, for another platform, OMNIFER_RUST_TARGET.")
  return()
endif()

set(OMNIFER_TEXT_LIBRARY "${PROJECT_BINARY_DIR}/${text_file}")
set(script "${PROJECT_SOURCE_DIR}/cmake/BuildText.cmake")
file(GLOB text_sources CONFIGURE_DEPENDS text/src/*.rs)
add_custom_command(OUTPUT "${OMNIFER_TEXT_LIBRARY}" DEPENDS ${text_sources} text/Cargo.toml "${script}" VERBATIM
                   COMMAND "${CMAKE_COMMAND}" "-DCARGO=${OMNIFER_CARGO}" "-DTRIPLE=${OMNIFER_RUST_TARGET}"
                           "-DSOURCES=${PROJECT_SOURCE_DIR}/text" "-DSHARED=${OMNIFER_DEV_CACHE}/text-target"
                           "-DOUTPUT=${OMNIFER_TEXT_LIBRARY}" -P "${script}"
                   COMMENT "Building the text library")
add_custom_target(text_library ALL DEPENDS "${OMNIFER_TEXT_LIBRARY}")
