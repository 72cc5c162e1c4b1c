# In a build with Emscripten, the targets engine and engine_relaxed take libomnifer's place. The second has the CPU's
# vector kernels with fused multiply-adds, for the browsers that have relaxed SIMD. One engine.js loads either.

file(GLOB capi_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/capi/*.cc")
add_library(omnifer_capi STATIC EXCLUDE_FROM_ALL ${capi_sources})
target_include_directories(omnifer_capi PUBLIC "${PROJECT_SOURCE_DIR}/capi/include")
target_compile_definitions(omnifer_capi PRIVATE "OMNIFER_VERSION=\"${PROJECT_VERSION}\"")
target_compile_options(omnifer_capi PRIVATE ${OMNIFER_BULK_HEADERS} ${OMNIFER_BULK_LEVEL})
target_link_libraries(omnifer_capi PUBLIC omnifer_devices omnifer_generation)

# The linker takes these objects in place of the archive's.
file(GLOB vector_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/core/cpu/vector/*.cc")
add_library(relaxed_kernels OBJECT EXCLUDE_FROM_ALL ${vector_sources})
target_compile_options(relaxed_kernels PRIVATE ${OMNIFER_HOT_LEVEL} -mrelaxed-simd)
target_link_libraries(relaxed_kernels PRIVATE omnifer_cpu)

# A page downloads only what the worker calls.
set(package "${PROJECT_SOURCE_DIR}/bindings/javascript")
file(GLOB callers CONFIGURE_DEPENDS "${package}/src/engine/*.ts" "${package}/src/worker/*.ts")
list(FILTER callers EXCLUDE REGEX "\\.g\\.ts$")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${callers})
set(exports _malloc _free)
foreach(caller IN LISTS callers)
  file(READ "${caller}" text)
  string(REGEX MATCHALL "omf_[a-z_]+\\(" calls "${text}")
  list(TRANSFORM calls REPLACE "^(.+)\\($" "_\\1")
  list(APPEND exports ${calls})
endforeach()
list(REMOVE_DUPLICATES exports)
list(SORT exports)
list(JOIN exports "," exports)

set(overrides "${package}/src/worker/cores.js")
file(CONFIGURE OUTPUT empty.cc CONTENT "")
foreach(name engine engine_relaxed)
  add_executable(${name} "${PROJECT_BINARY_DIR}/empty.cc")
  target_link_libraries(${name} PRIVATE omnifer_capi)
  set_target_properties(${name} PROPERTIES LINK_DEPENDS "${overrides}")
  # -O2 would run Binaryen, and conda-forge's is too old for its Emscripten.
  target_link_options(${name} PRIVATE ${OMNIFER_PLATFORM_FLAGS} -O1 --no-entry -Wno-pthreads-mem-growth
                      -Wl,--strip-debug,--compress-relocations "--js-library=${overrides}"
                      -sMODULARIZE -sEXPORT_NAME=createEngine -sENVIRONMENT=worker -sDYNAMIC_EXECUTION=0 -sASSERTIONS=0
                      -sALLOW_MEMORY_GROWTH -sINITIAL_MEMORY=16MB -sMAXIMUM_MEMORY=4GB -sALLOW_TABLE_GROWTH
                      -sSTACK_SIZE=4MB -sDEFAULT_PTHREAD_STACK_SIZE=1MB -Wl,--stack-first
                      -sPTHREAD_POOL_SIZE=Module.threads-1 -sPTHREAD_POOL_SIZE_STRICT=2 -sFORCE_FILESYSTEM
                      -sINCOMING_MODULE_JS_API=instantiateWasm,wasmMemory,printErr
                      -sEXPORTED_RUNTIME_METHODS=FS,addFunction "-sEXPORTED_FUNCTIONS=${exports}")
endforeach()
target_link_libraries(engine_relaxed PRIVATE relaxed_kernels)
