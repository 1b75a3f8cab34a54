#include "image/transform/color.h"

#include <lcms2.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "image/allocation.h"

namespace pga::image {
namespace {

using Profile = std::unique_ptr<void, decltype(&cmsCloseProfile)>;
using Transform = std::shared_ptr<void>;

// Grayscale images are decoded to RGB, so a gray profile reads the first of three equal samples.
constexpr cmsUInt32Number kGrayAsRgb = TYPE_GRAY_8 | EXTRA_SH(2);

// Most embedded profiles are equivalent to sRGB. Applying one would only add rounding errors.
bool is_near_identity(const Transform& transform) {
  std::vector<uint8_t> colors;
  constexpr uint8_t kLevels[] = {0, 20, 64, 128, 192, 255};
  for (const uint8_t red : kLevels) {
    for (const uint8_t green : kLevels) {
      for (const uint8_t blue : kLevels) colors.insert(colors.end(), {red, green, blue});
    }
  }
  std::vector<uint8_t> converted(colors.size());
  cmsDoTransform(transform.get(), colors.data(), converted.data(), colors.size() / 3);
  return std::ranges::equal(colors, converted, [](int a, int b) { return std::abs(a - b) <= 2; });
}

// Returns null if the profile is invalid or equivalent to sRGB.
Transform make_transform(std::string_view icc_profile, ColorSpace color_space) {
  const OutOfMemoryDetector oom_detector;
  const Profile source(cmsOpenProfileFromMem(icc_profile.data(), icc_profile.size()),
                       cmsCloseProfile);
  const Profile srgb(cmsCreate_sRGBProfile(), cmsCloseProfile);
  cmsHTRANSFORM created = nullptr;
  if (source && srgb) {
    const bool is_gray_profile = cmsGetColorSpace(source.get()) == cmsSigGrayData;
    const cmsUInt32Number rgb_layout = is_gray_profile ? kGrayAsRgb : TYPE_RGB_8;
    created = cmsCreateTransform(source.get(),
                                 color_space == ColorSpace::kCmyk ? TYPE_CMYK_8_REV : rgb_layout,
                                 srgb.get(), TYPE_RGB_8, INTENT_PERCEPTUAL, 0);
  }
  if (created == nullptr) {
    oom_detector.throw_if_out_of_memory();
    return nullptr;
  }
  Transform transform(created, cmsDeleteTransform);
  if (color_space == ColorSpace::kRgb && is_near_identity(transform)) return nullptr;
  return transform;
}

// Creating a transform costs more than applying it, and the images of a table share few profiles.
Transform get_cached_transform(std::string_view icc_profile, ColorSpace color_space) {
  constexpr size_t kMaxCacheEntries = 16;
  constexpr size_t kMaxCachedProfileBytes = size_t{1} << 20;
  if (icc_profile.size() > kMaxCachedProfileBytes) return make_transform(icc_profile, color_space);

  thread_local std::map<std::pair<std::string, ColorSpace>, Transform> cache;
  std::pair key(std::string(icc_profile), color_space);
  if (const auto found = cache.find(key); found != cache.end()) return found->second;
  if (cache.size() == kMaxCacheEntries) cache.clear();
  return cache.emplace(std::move(key), make_transform(icc_profile, color_space)).first->second;
}

bool is_gray(const Raster& rgb) {
  const std::span<const uint8_t> samples = rgb.get_samples();
  for (size_t i = 0; i < samples.size(); i += 3) {
    if (samples[i] != samples[i + 1] || samples[i] != samples[i + 2]) return false;
  }
  return true;
}

bool is_applicable(const Transform& transform, const Raster& raster) {
  return transform &&
         (cmsGetTransformInputFormat(transform.get()) != kGrayAsRgb || is_gray(raster));
}

Raster apply_transform(const Transform& transform, const Raster& raster) {
  Raster rgb(raster.get_width(), raster.get_height(), ColorSpace::kRgb);
  cmsDoTransform(transform.get(), raster.get_row(0), rgb.get_row(0),
                 raster.get_width() * raster.get_height());
  return rgb;
}

Raster convert_cmyk_without_profile(const Raster& cmyk) {
  Raster rgb(cmyk.get_width(), cmyk.get_height(), ColorSpace::kRgb);
  const std::span<const uint8_t> in = cmyk.get_samples();
  uint8_t* out = rgb.get_row(0);
  for (size_t i = 0; i < in.size(); i += 4) {
    for (int c = 0; c < 3; ++c) *out++ = static_cast<uint8_t>((in[i + c] * in[i + 3] + 127) / 255);
  }
  return rgb;
}

}  // namespace

Raster convert_to_srgb(Raster raster, std::string_view icc_profile) {
  if (!icc_profile.empty()) {
    const Transform transform = get_cached_transform(icc_profile, raster.get_color_space());
    if (is_applicable(transform, raster)) return apply_transform(transform, raster);
  }
  if (raster.get_color_space() == ColorSpace::kCmyk) return convert_cmyk_without_profile(raster);
  return raster;
}

bool is_srgb_profile(std::string_view icc_profile) {
  return icc_profile.empty() || !get_cached_transform(icc_profile, ColorSpace::kRgb);
}

std::string make_icc_profile(const std::array<Chromaticity, 3>& primaries) {
  const auto [red, green, blue] = primaries;
  const cmsCIExyYTRIPLE colors{{red.x, red.y, 1}, {green.x, green.y, 1}, {blue.x, blue.y, 1}};
  const cmsCIExyY d65_white_point{0.3127, 0.3290, 1};
  const Profile srgb = take_ownership(cmsCreate_sRGBProfile(), &cmsCloseProfile);
  auto* curve = static_cast<cmsToneCurve*>(cmsReadTag(srgb.get(), cmsSigRedTRCTag));
  cmsToneCurve* const curves[] = {curve, curve, curve};
  const Profile profile =
      take_ownership(cmsCreateRGBProfile(&d65_white_point, &colors, curves), &cmsCloseProfile);
  cmsUInt32Number size = 0;
  cmsSaveProfileToMem(profile.get(), nullptr, &size);
  std::string bytes(size, '\0');
  if (!cmsSaveProfileToMem(profile.get(), bytes.data(), &size)) throw std::bad_alloc();
  // Clear the creation date, so that equal primaries give the same cache key.
  constexpr size_t kDateOffset = 24;
  constexpr size_t kDateBytes = 12;
  return bytes.replace(kDateOffset, kDateBytes, kDateBytes, '\0');
}

}  // namespace pga::image
