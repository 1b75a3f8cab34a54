# What the extension, the engine and the private server are built from and run on.
name: pg_annotate
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=16
  - cmake=4.4
  - ninja
  - pkg-config
  - curl
  - postgresql=18
  - pgvector=0.8
  - libpqxx=8
  # OpenCV's headless build holds back LibTorch, libjxl and FFmpeg: see docs/reference/development.md.
  - libtorch=2.10.*=cpu_*
  - onednn=3.13.*=omp_*
  - libhwy=1
  - tbb-devel
  - libopencv=4.13.*=headless_*
  - libjpeg-turbo=3
  # The other builds of these two would load GPL encoders into the engine.
  - libheif=1.*=lgpl_*
  - ffmpeg=8.*=lgpl_*
  - libpng=1.6
  - libdeflate=1
  - libtiff=4
  - libwebp-base=1
  - libjxl=0.11
  - openjpeg=2.5
  - lcms2=2
  - libutf8proc=2
  - icu
  - openssl=3
  - libseccomp=2
  - nlohmann_json=3
  - cli11=2
  - libsentencepiece=0.2
  - indicators=2
  - libboost-headers=1
  - patchelf
  - gtest=1.18
  # Its sample photographs, which are CC0 or in the public domain, serve the demo and the tests.
  - scikit-image=0.26
