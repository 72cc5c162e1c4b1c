# ImageDecoder's libraries, as the target image_codecs: only their decoders, in portable C and built for size.

omnifer_source(jpeg_tree libjpeg-turbo 2.1.5 254f3642b04e309fee775123133c6464181addc150499561020312ec61c1bf7c
               "https://github.com/libjpeg-turbo/libjpeg-turbo/archive/refs/tags/2.1.5.tar.gz")
omnifer_source(spng_tree libspng 0.7.4 47ec02be6c0a6323044600a9221b049f63e1953faf816903e7383d4dc4234487
               "https://github.com/randy408/libspng/archive/refs/tags/v0.7.4.tar.gz")
omnifer_source(webp_tree libwebp 1.5.0 7d6fab70cf844bf6769077bd5d7a74893f8ffd4dfb42861745750c63c2a5c92c
               "https://storage.googleapis.com/downloads.webmproject.org/releases/webp/libwebp-1.5.0.tar.gz")
omnifer_source(zlib_tree zlib 1.3.1 9a93b2b7dfdac77ceba5a558a580e74667dd6fede4585b91eefb60f03b72df23
               "https://github.com/madler/zlib/releases/download/v1.3.1/zlib-1.3.1.tar.gz"
               DEBIAN_SHA256 60dd315c07f616887caa029408308a018ace66e3d142726a97db164b3b8f69fb)
omnifer_keep_licence(libjpeg-turbo "${jpeg_tree}/LICENSE.md")
omnifer_keep_licence(libjpeg "${jpeg_tree}/README.ijg")
omnifer_keep_licence(libspng "${spng_tree}/LICENSE")
omnifer_keep_licence(libwebp "${webp_tree}/COPYING")
omnifer_keep_licence(zlib "${zlib_tree}/LICENSE")

set(codec_settings "${PROJECT_BINARY_DIR}/image_codecs")

# Writes the headers that the libraries' own builds would.
function(omnifer_configure_codecs)
  set(VERSION 2.1.5)
  set(LIBJPEG_TURBO_VERSION_NUMBER 2001005)
  set(COPYRIGHT_YEAR 1991-2023)
  set(JPEG_LIB_VERSION 62)
  set(BITS_IN_JSAMPLE 8)
  set(MEM_SRCDST_SUPPORTED ON)
  set(INLINE "inline __attribute__((always_inline))")
  set(SIZE_T ${CMAKE_SIZEOF_VOID_P})
  foreach(name jconfig jconfigint jversion)
    configure_file("${jpeg_tree}/${name}.h.in" "${codec_settings}/${name}.h")
  endforeach()
  # It names no instruction set, and so gets the plain code. Tables are set up under a lock.
  file(CONFIGURE OUTPUT "${codec_settings}/src/webp/config.h" CONTENT "#define WEBP_USE_THREAD\n#define WEBP_REDUCE_SIZE\n")
endfunction()
omnifer_configure_codecs()

function(omnifer_codec name tree)
  list(TRANSFORM ARGN REPLACE "^.+$" "${tree}/\\0.c")
  add_library(${name} STATIC EXCLUDE_FROM_ALL ${ARGN})
  target_include_directories(${name} PRIVATE "${codec_settings}" "${tree}")
  target_compile_options(${name} PRIVATE -Os -w)
endfunction()

omnifer_codec(jpeg_decoder "${jpeg_tree}" jcomapi jdapimin jdapistd jdatasrc jdcoefct jdcolor jddctmgr jdhuff jdinput
              jdmainct jdmarker jdmaster jdmerge jdphuff jdpostct jdsample jerror jidctflt jidctfst jidctint jidctred
              jmemmgr jmemnobs jquant1 jquant2 jsimd_none jutils)
# Its errors, and the end of a run, leave it as exceptions.
target_compile_options(jpeg_decoder PRIVATE -fexceptions)
target_compile_definitions(jpeg_decoder PRIVATE NO_GETENV NO_PUTENV)

# Compiled files use it too.
omnifer_codec(inflater "${zlib_tree}" adler32 compress crc32 deflate inffast inflate inftrees trees uncompr
              zutil)
target_include_directories(inflater SYSTEM INTERFACE "${zlib_tree}")
omnifer_codec(png_decoder "${spng_tree}" spng/spng)
target_compile_definitions(png_decoder PRIVATE SPNG_STATIC SPNG_DISABLE_OPT)
target_link_libraries(png_decoder PRIVATE inflater)

omnifer_codec(webp_decoder "${webp_tree}" src/dec/alpha_dec src/dec/buffer_dec src/dec/frame_dec src/dec/idec_dec
              src/dec/io_dec src/dec/quant_dec src/dec/tree_dec src/dec/vp8_dec src/dec/vp8l_dec src/dec/webp_dec
              src/dsp/alpha_processing src/dsp/cpu src/dsp/dec src/dsp/dec_clip_tables src/dsp/filters src/dsp/lossless
              src/dsp/rescaler src/dsp/upsampling src/dsp/yuv src/utils/bit_reader_utils src/utils/color_cache_utils
              src/utils/huffman_utils src/utils/palette src/utils/quant_levels_dec_utils src/utils/random_utils
              src/utils/rescaler_utils src/utils/thread_utils src/utils/utils)
target_compile_definitions(webp_decoder PRIVATE HAVE_CONFIG_H WEBP_EXTERN=extern)
target_link_libraries(webp_decoder PRIVATE Threads::Threads)

# No exception passes through these.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  foreach(name inflater png_decoder webp_decoder)
    target_compile_options(${name} PRIVATE -fno-asynchronous-unwind-tables)
  endforeach()
endif()

add_library(image_codecs INTERFACE)
target_link_libraries(image_codecs INTERFACE jpeg_decoder png_decoder webp_decoder)

# One file of the engine wraps each, and only that file sees its headers.
set_source_files_properties(core/ops/images/jpeg.cc PROPERTIES
                            COMPILE_OPTIONS "-isystem${jpeg_tree};-isystem${codec_settings}")
set_source_files_properties(core/ops/images/png.cc PROPERTIES COMPILE_OPTIONS "-isystem${spng_tree}/spng;-DSPNG_STATIC")
set_source_files_properties(core/ops/images/webp.cc PROPERTIES
                            COMPILE_OPTIONS "-isystem${webp_tree}/src;-DWEBP_EXTERN=extern")
