#pragma once

// libheif decoder plugins for HEVC and AV1 that use libavcodec. libheif's default plugins take
// about twice as long, start threads, and decode an image of any size, whatever size the container
// declares.

#include <libheif/heif.h>

#include <cstdint>

namespace pga::image {

struct HeifPluginSettings {
  int64_t max_pixels;      // Of one coded image.
  bool skip_loop_filters;  // They smooth block edges, which downscaling also does.
};

// Call once, before opening any file.
void register_heif_plugins();

// Makes `options` select these plugins, and stores `settings` for the calling thread.
void select_heif_plugins(heif_decoding_options& options, HeifPluginSettings settings);

}  // namespace pga::image
