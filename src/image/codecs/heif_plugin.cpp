#include "image/codecs/heif_plugin.h"

#include <libheif/heif_plugin.h>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>
}

#include <climits>
#include <cstring>
#include <new>
#include <string>

#include "image/allocation.h"
#include "image/codecs/metadata.h"

namespace pga::image {
namespace {

constexpr const char* kPluginId = "pg_annotate";
constexpr heif_error kSuccess{heif_error_Ok, heif_suberror_Unspecified, ""};
constexpr heif_error kInvalidStream{heif_error_Decoder_plugin_error, heif_suberror_Unspecified, ""};
constexpr heif_error kUnsupportedStream{heif_error_Unsupported_feature, heif_suberror_Unspecified,
                                        ""};
constexpr heif_error kOutOfMemory{heif_error_Memory_allocation_error, heif_suberror_Unspecified,
                                  ""};

thread_local HeifPluginSettings heif_plugin_settings;

heif_error to_heif_error(int av_error) {
  if (av_error == AVERROR(ENOMEM)) return kOutOfMemory;
  return av_error == AVERROR_PATCHWELCOME ? kUnsupportedStream : kInvalidStream;
}

// libheif prefixes each HEVC NAL unit with a 4-byte length, but libavcodec expects a start code.
bool replace_lengths_with_start_codes(std::string& nal_units) {
  for (size_t offset = 0; offset < nal_units.size();) {
    const size_t size = 4 + size_t{read_uint(nal_units, offset, 4)};
    if (size > nal_units.size() - offset) return false;
    nal_units.replace(offset, 4, "\0\0\0\1", 4);
    offset += size;
  }
  return true;
}

// Both libraries describe colors by the code points of ITU-T H.273.
void copy_color_description(const AVFrame& frame, heif_image* image) {
  const auto nclx = take_ownership(heif_nclx_color_profile_alloc(), heif_nclx_color_profile_free);
  heif_nclx_color_profile_set_color_primaries(nclx.get(), frame.color_primaries);
  heif_nclx_color_profile_set_transfer_characteristics(nclx.get(), frame.color_trc);
  heif_nclx_color_profile_set_matrix_coefficients(nclx.get(), frame.colorspace);
  nclx->full_range_flag = frame.color_range == AVCOL_RANGE_JPEG ? 1 : 0;
  heif_image_set_nclx_color_profile(image, nclx.get());
}

heif_error copy_frame(const AVFrame& frame, heif_image** out) {
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format));
  const bool is_gray = format.nb_components == 1;
  const heif_chroma chroma = is_gray                     ? heif_chroma_monochrome
                             : format.log2_chroma_w == 0 ? heif_chroma_444
                             : format.log2_chroma_h == 0 ? heif_chroma_422
                                                         : heif_chroma_420;
  heif_image* created = nullptr;
  heif_image_create(frame.width, frame.height,
                    is_gray ? heif_colorspace_monochrome : heif_colorspace_YCbCr, chroma, &created);
  auto image = take_ownership(created, heif_image_release);
  constexpr heif_channel kChannels[] = {heif_channel_Y, heif_channel_Cb, heif_channel_Cr};
  const int bit_depth = format.comp[0].depth;
  for (int c = 0; c < (is_gray ? 1 : 3); ++c) {
    const int width = AV_CEIL_RSHIFT(frame.width, c == 0 ? 0 : format.log2_chroma_w);
    const int height = AV_CEIL_RSHIFT(frame.height, c == 0 ? 0 : format.log2_chroma_h);
    const heif_error status = heif_image_add_plane(created, kChannels[c], width, height, bit_depth);
    if (status.code != heif_error_Ok) return kOutOfMemory;
    int stride = 0;
    uint8_t* plane = heif_image_get_plane(created, kChannels[c], &stride);
    av_image_copy_plane(plane, stride, frame.data[c], frame.linesize[c],
                        width * ((bit_depth + 7) / 8), height);
  }
  copy_color_description(frame, created);
  *out = image.release();
  return kSuccess;
}

heif_error decode_stream(std::string& stream, heif_compression_format format, heif_image** out) {
  const bool is_hevc = format == heif_compression_HEVC;
  if (stream.empty() || stream.size() > INT_MAX / 2) return kInvalidStream;
  if (is_hevc && !replace_lengths_with_start_codes(stream)) return kInvalidStream;
  const AVCodec* codec = avcodec_find_decoder_by_name(is_hevc ? "hevc" : "libdav1d");
  const auto context = take_ownership(avcodec_alloc_context3(codec), [](AVCodecContext* pointer) {
    avcodec_free_context(&pointer);
  });
  const auto packet =
      take_ownership(av_packet_alloc(), [](AVPacket* pointer) { av_packet_free(&pointer); });
  const auto frame =
      take_ownership(av_frame_alloc(), [](AVFrame* pointer) { av_frame_free(&pointer); });
  context->thread_count = 1;
  context->err_recognition = AV_EF_EXPLODE;
  context->max_pixels = heif_plugin_settings.max_pixels;
  if (heif_plugin_settings.skip_loop_filters) context->skip_loop_filter = AVDISCARD_ALL;

  int status = avcodec_open2(context.get(), codec, nullptr);
  if (status >= 0) status = av_new_packet(packet.get(), static_cast<int>(stream.size()));
  if (status < 0) return to_heif_error(status);
  std::memcpy(packet->data, stream.data(), stream.size());
  status = avcodec_send_packet(context.get(), packet.get());
  if (status >= 0) status = avcodec_send_packet(context.get(), nullptr);
  if (status >= 0) status = avcodec_receive_frame(context.get(), frame.get());
  if (status < 0) return to_heif_error(status);
  if (frame->decode_error_flags != 0 || (frame->flags & AV_FRAME_FLAG_CORRUPT) != 0) {
    return kInvalidStream;
  }
  return copy_frame(*frame, out);
}

// The decoder state is a string of the data pushed so far. libheif is C++, so std::bad_alloc
// propagates through it.
template <heif_compression_format Format>
constexpr heif_decoder_plugin kHeifPlugin{
    .plugin_api_version = 3,
    .get_plugin_name = [] { return "libavcodec"; },
    .does_support_format = [](heif_compression_format format) { return format == Format ? 1 : 0; },
    .new_decoder =
        [](void** stream) {
          *stream = new std::string;
          return kSuccess;
        },
    .free_decoder = [](void* stream) { delete static_cast<std::string*>(stream); },
    .push_data =
        [](void* stream, const void* data, size_t size) {
          static_cast<std::string*>(stream)->append(static_cast<const char*>(data), size);
          return kSuccess;
        },
    .decode_image =
        [](void* stream, heif_image** out) {
          return decode_stream(*static_cast<std::string*>(stream), Format, out);
        },
    .id_name = kPluginId,
};

}  // namespace

void select_heif_plugins(heif_decoding_options& options, HeifPluginSettings settings) {
  heif_plugin_settings = settings;
  options.decoder_id = kPluginId;
}

void register_heif_plugins() {
  av_log_set_level(AV_LOG_QUIET);
  heif_register_decoder_plugin(&kHeifPlugin<heif_compression_HEVC>);
  heif_register_decoder_plugin(&kHeifPlugin<heif_compression_AV1>);
}

}  // namespace pga::image
