find_package(JPEG REQUIRED)
pkg_check_modules(codecs REQUIRED IMPORTED_TARGET libdeflate lcms2 libjxl libopenjp2 libwebpdemux
                  libwebp)
# The pkg-config files of libpng, libtiff and FFmpeg require the headers of libraries that only they
# call.
find_library(png_library png16 REQUIRED)
find_library(tiff_library tiff REQUIRED)

add_component(image
  DEPENDS spec JPEG::JPEG PkgConfig::codecs ${png_library} ${tiff_library} libtorch
  SOURCES
    allocation.h
    decode.cpp decode.h
    preview.cpp preview.h
    raster.h
    codecs/decoder.cpp codecs/decoder.h
    codecs/gif_and_bmp.cpp
    codecs/heif.cpp
    codecs/heif_plugin.cpp codecs/heif_plugin.h
    codecs/jpeg/jpeg.cpp
    codecs/jpeg/jpeg_coefficients.cpp codecs/jpeg/jpeg_coefficients.h
    codecs/jpeg/jpeg_entropy.cpp codecs/jpeg/jpeg_entropy.h
    codecs/jpeg/jpeg_markers.cpp codecs/jpeg/jpeg_markers.h
    codecs/jpeg/jpeg_reduced_idct.cpp codecs/jpeg/jpeg_reduced_idct.h
    codecs/jpeg_2000.cpp
    codecs/jpeg_2000_header.cpp codecs/jpeg_2000_header.h
    codecs/jpeg_xl.cpp
    codecs/metadata.cpp codecs/metadata.h
    codecs/png.cpp
    codecs/png_chunks.h
    codecs/png_fast_path.cpp codecs/png_fast_path.h
    codecs/samples.cpp codecs/samples.h
    codecs/tiff.cpp
    codecs/tiff_file.cpp codecs/tiff_file.h
    codecs/webp.cpp
    transform/alpha.cpp transform/alpha.h
    transform/color.cpp transform/color.h
    transform/orientation.cpp transform/orientation.h
    transform/resize.cpp transform/resize.h
    transform/resize_target.h
)
# The compiler vectorizes the loops over samples.
target_compile_options(image PRIVATE $<$<CONFIG:Release>:-O3> -fno-trapping-math)

if(GPU_BUNDLE)
  get_target_property(sources image SOURCES)
  list(REMOVE_ITEM sources codecs/gif_and_bmp.cpp codecs/heif.cpp codecs/heif_plugin.cpp preview.cpp)
  set_property(TARGET image PROPERTY SOURCES ${sources}
               ${PROJECT_SOURCE_DIR}/tests/gpu/omitted_codecs.cpp)
else()
  find_package(OpenCV 4.13 REQUIRED core imgcodecs)
  pkg_check_modules(heif REQUIRED IMPORTED_TARGET libheif)
  find_library(avcodec_library avcodec REQUIRED)
  find_library(avutil_library avutil REQUIRED)
  target_link_libraries(image PUBLIC opencv_core opencv_imgcodecs PkgConfig::heif
                        ${avcodec_library} ${avutil_library})
endif()
