# Copies the libraries that the programs in STAGE need out of the conda ENVIRONMENT, with their
# licenses. Run with cmake -P.
cmake_minimum_required(VERSION 4.4)
set(bundle "${STAGE}/lib/pg_annotate")
set(notice "${bundle}/share/doc/copyright")
file(REAL_PATH "${ENVIRONMENT}" ENVIRONMENT)

# What is opened at run time: MKL's kernels for each processor and its threads, oneTBB's allocator,
# and parts of cuDNN and of LibTorch for CUDA.
set(dlopened mkl_def.so.? mkl_mc3.so.? mkl_avx*.so.? mkl_vml_*.so.? mkl_intel_thread.so.?
    tbbmalloc.so.? cudnn_*.so.? nvrtc-builtins.so.??.? caffe2_nvrtc.so torch_cuda_linalg.so)
list(TRANSFORM dlopened PREPEND "${ENVIRONMENT}/lib/lib")
file(GLOB dlopened ${dlopened})
file(GLOB programs "${bundle}/bin/*")
# The C library and the GPU's driver are the machine's.
file(GET_RUNTIME_DEPENDENCIES RESOLVED_DEPENDENCIES_VAR linked
     EXECUTABLES ${programs} MODULES "${STAGE}/lib/pg_annotate.so" ${dlopened}
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|rt|pthread|resolv|util|cuda)\\.so")

file(MAKE_DIRECTORY "${bundle}/lib" "${bundle}/share/doc")
foreach(library IN LISTS linked dlopened)
  file(REAL_PATH "${library}" file)
  list(APPEND required_files "${file}")
  cmake_path(GET library FILENAME alias)
  cmake_path(GET file FILENAME name)
  if(NOT alias STREQUAL name)
    file(CREATE_LINK ${name} "${bundle}/lib/${alias}" SYMBOLIC)
  endif()
endforeach()

function(copy_library file license)
  cmake_path(GET file FILENAME name)
  if(license MATCHES "^LicenseRef")  # Intel and NVIDIA allow only unchanged copies.
    file(COPY_FILE "${file}" "${bundle}/lib/${name}")
  else()
    execute_process(COMMAND strip --strip-unneeded -o "${bundle}/lib/${name}" "${file}"
                    COMMAND_ERROR_IS_FATAL ANY)
  endif()
endfunction()

function(copy_license name license record)
  if(license MATCHES "(^|[^L])GPL" AND NOT license MATCHES " OR | WITH GCC-exception")
    message(FATAL_ERROR "${name} is under ${license}, and must not be redistributed.")
  endif()
  cmake_path(GET record STEM LAST_ONLY build)
  file(APPEND "${notice}" "${build}: ${license}\n")
  if(name STREQUAL "libfreetype6")  # A sibling has its texts.
    file(GLOB record "${ENVIRONMENT}/conda-meta/freetype-*.json")
  endif()
  file(READ "${record}" package)
  string(JSON unpacked GET "${package}" link source)
  file(GLOB texts "${unpacked}/info/licenses/*" "${unpacked}/share/licenses/*/*")
  if(NOT texts)
    message(FATAL_ERROR "The license of ${name} is not in ${unpacked}. If conda's cache has been "
                        "emptied, delete ${ENVIRONMENT}, which is then made again.")
  endif()
  file(COPY ${texts} DESTINATION "${bundle}/share/doc/licences/${name}")
endfunction()

set(sources "${CMAKE_CURRENT_LIST_DIR}/..")
file(COPY "${sources}/LICENSE" "${sources}/packaging/copyright" DESTINATION "${bundle}/share/doc")
file(READ "${sources}/environment.yml" environment_definition)
file(GLOB records "${ENVIRONMENT}/conda-meta/*.json")
foreach(record IN LISTS records)
  file(READ "${record}" package)
  string(REGEX REPLACE ".*/(.*)-[^-]*-[^-]*$" "\\1" name "${record}")
  string(REGEX MATCHALL "\"[^\"\n]*\\.so[.0-9]*\"" libraries "${package}")
  list(REMOVE_DUPLICATES libraries)
  list(TRANSFORM libraries REPLACE "\"(.*)\"" "${ENVIRONMENT}/\\1")
  set(copied "")
  foreach(file IN LISTS libraries)
    if(file IN_LIST required_files)
      list(APPEND copied "${file}")
    endif()
  endforeach()
  set(is_header_only FALSE)
  if(NOT libraries AND environment_definition MATCHES "- ${name}[=>\n]"
     AND package MATCHES "\"include/")
    set(is_header_only TRUE)
  endif()
  if(copied OR is_header_only)
    string(JSON license GET "${package}" license)
    copy_license(${name} "${license}" "${record}")
    foreach(file IN LISTS copied)
      copy_library("${file}" "${license}")
      list(REMOVE_ITEM required_files "${file}")
    endforeach()
  endif()
endforeach()
if(required_files)
  message(FATAL_ERROR "These are in no package of ${ENVIRONMENT}: ${required_files}")
endif()
