find_package(OpenSSL REQUIRED)
find_package(utf8proc REQUIRED)
add_precompiled_headers(standard_headers)

add_component(common
  DEPENDS OpenSSL::Crypto utf8proc::utf8proc
  REUSE_HEADERS standard_headers
  SOURCES
    error.h
    file_descriptor.h
    file_lock.h
    lru_cache.h
    sha256.cpp sha256.h
    text.cpp text.h
    unicode.cpp unicode.h
)
