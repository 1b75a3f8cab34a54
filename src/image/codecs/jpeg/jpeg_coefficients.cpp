#include "image/codecs/jpeg/jpeg_coefficients.h"

#include <algorithm>
#include <cstdlib>

#include "image/codecs/jpeg/jpeg_entropy.h"

namespace pga::image {
namespace {

int divide_up(int value, int divisor) {
  return (value + divisor - 1) / divisor;
}

// Follows T.81, F.2.2 and G.1.2. Each function returns false for damaged data.
class JpegScanDecoder {
 public:
  JpegScanDecoder(const JpegStructure& structure, const JpegScan& scan,
                  std::vector<JpegCoefficients>& planes)
      : structure_(structure),
        scan_(scan),
        buffer_(scan.coded_data),
        components_(scan.components.size()) {
    for (size_t i = 0; i < components_.size(); ++i) {
      const JpegComponent& component = structure.components[scan.components[i].component];
      components_[i].plane = &planes[scan.components[i].component];
      if (components_.size() > 1) {
        components_[i].horizontal_sampling = component.horizontal_sampling;
        components_[i].vertical_sampling = component.vertical_sampling;
      } else {
        // In a non-interleaved scan, an MCU is one block and there are no padding blocks.
        mcu_columns_ = divide_up(structure.width * component.horizontal_sampling,
                                 8 * structure.max_horizontal_sampling);
        mcu_rows_ = divide_up(structure.height * component.vertical_sampling,
                              8 * structure.max_vertical_sampling);
      }
    }
  }

  bool decode() {
    for (size_t i = 0; i < components_.size(); ++i) {
      const bool has_dc = scan_.first_coefficient == 0 && !scan_.is_refinement;
      if (has_dc && !components_[i].dc_table.build(scan_.components[i].dc_table, true)) {
        return false;
      }
      const bool has_ac = scan_.last_coefficient > 0;
      if (has_ac && !components_[i].ac_table.build(scan_.components[i].ac_table, false)) {
        return false;
      }
    }
    if (!structure_.is_progressive) return read_blocks<&JpegScanDecoder::read_sequential>();
    if (scan_.first_coefficient > 0) return read_blocks<&JpegScanDecoder::read_first_ac>();
    if (scan_.is_refinement) return read_blocks<&JpegScanDecoder::read_dc_refinement>();
    return read_blocks<&JpegScanDecoder::read_dc>();
  }

 private:
  struct ComponentState {
    JpegCoefficients* plane = nullptr;
    int horizontal_sampling = 1;  // Blocks per MCU.
    int vertical_sampling = 1;
    int previous_dc = 0;
    JpegHuffmanTable dc_table;
    JpegHuffmanTable ac_table;
  };

  template <auto ReadBlock>
  bool read_blocks() {
    JpegBitReader bits;
    int mcus_until_restart = 0;
    for (int y = 0; y < mcu_rows_; ++y) {
      for (int x = 0; x < mcu_columns_; ++x) {
        if (mcus_until_restart-- == 0) {
          if (!buffer_.begin_interval(bits)) return false;
          mcus_until_restart = scan_.restart_interval - 1;
          eob_run_ = 0;
          for (ComponentState& state : components_) state.previous_dc = 0;
        }
        if (!read_mcu<ReadBlock>(bits, x, y) || !buffer_.ensure_readable(bits)) return false;
      }
    }
    return true;
  }

  // Fully inlined and run on a local copy of the bit reader, which then stays in registers.
  template <auto ReadBlock>
  [[gnu::flatten]] bool read_mcu(JpegBitReader& caller_bits, int x, int y) {
    JpegBitReader bits = caller_bits;
    for (ComponentState& state : components_) {
      JpegCoefficients& plane = *state.plane;
      for (int row = y * state.vertical_sampling; row < (y + 1) * state.vertical_sampling; ++row) {
        const size_t first = static_cast<size_t>(row) * plane.width_in_blocks +
                             size_t{1} * x * state.horizontal_sampling;
        for (size_t block = first; block < first + state.horizontal_sampling; ++block) {
          if (!(this->*ReadBlock)(bits, state, &plane.values[block * plane.coefficient_count])) {
            return false;
          }
        }
      }
    }
    caller_bits = bits;
    return true;
  }

  bool read_dc(JpegBitReader& bits, ComponentState& state, int16_t* block) const {
    bits.refill();
    const int size = state.dc_table.read_symbol(bits);
    if (size < 0) return false;
    state.previous_dc += bits.read_signed(size);
    block[0] = static_cast<int16_t>(state.previous_dc << scan_.lowest_bit);
    return std::abs(state.previous_dc) <= INT16_MAX;
  }

  bool read_dc_refinement(JpegBitReader& bits, ComponentState& /*state*/, int16_t* block) const {
    bits.refill();
    block[0] = static_cast<int16_t>(block[0] | bits.read_bits(1) << scan_.lowest_bit);
    return true;
  }

  bool read_sequential(JpegBitReader& bits, ComponentState& state, int16_t* block) const {
    constexpr int kEndOfBlock = JpegHuffmanTable::kEndOfBlock;
    if (!read_dc(bits, state, block)) return false;
    const int coefficient_count = state.plane->coefficient_count;
    for (int k = 1; k < 64; ++k) {
      bits.refill();
      // A block whose last coefficient is nonzero has no end-of-block code, so a skip must not
      // reach that coefficient.
      while (k >= coefficient_count) {
        const JpegHuffmanTable::Skip skip = state.ac_table.peek_skip(bits);
        const int next = k + skip.coefficient_count;
        if (next >= 64) {
          if (next < kEndOfBlock || next >= kEndOfBlock + 64) break;
          bits.skip_bits(skip.bit_count);
          return true;
        }
        bits.skip_bits(skip.bit_count);
        bits.refill();
        k = next;
      }
      const int symbol = state.ac_table.read_symbol(bits);
      if (symbol < 0) return false;
      if ((symbol & 15) == 0 && symbol != kSixteenZeros) break;
      k += symbol >> 4;
      const int value = bits.read_signed(symbol & 15);
      if (k < coefficient_count) block[k] = static_cast<int16_t>(value);
    }
    return true;
  }

  bool read_first_ac(JpegBitReader& bits, ComponentState& state, int16_t* block) {
    if (eob_run_ > 0) {
      --eob_run_;
      return true;
    }
    for (int k = scan_.first_coefficient; k <= scan_.last_coefficient; ++k) {
      bits.refill();
      const int symbol = state.ac_table.read_symbol(bits);
      if (symbol < 0) return false;
      const int run = symbol >> 4;
      if ((symbol & 15) == 0 && symbol != kSixteenZeros) {
        eob_run_ = (1 << run) + bits.read_bits(run) - 1;
        break;
      }
      k += run;
      const int value = bits.read_signed(symbol & 15);
      if (k < state.plane->coefficient_count) {
        block[k] = static_cast<int16_t>(value << scan_.lowest_bit);
      }
    }
    return true;
  }

  static constexpr int kSixteenZeros = 0xF0;

  const JpegStructure& structure_;
  const JpegScan& scan_;
  JpegScanBuffer buffer_;
  std::vector<ComponentState> components_;
  int mcu_columns_ = divide_up(structure_.width, 8 * structure_.max_horizontal_sampling);
  int mcu_rows_ = divide_up(structure_.height, 8 * structure_.max_vertical_sampling);
  int eob_run_ = 0;
};

}  // namespace

std::optional<std::vector<JpegCoefficients>> read_first_coefficients(
    const JpegStructure& structure, std::span<const int> coefficient_counts) {
  std::vector<JpegCoefficients> planes;
  for (size_t c = 0; c < coefficient_counts.size(); ++c) {
    const int width_in_blocks = divide_up(structure.width, 8 * structure.max_horizontal_sampling) *
                                structure.components[c].horizontal_sampling;
    const int height_in_blocks = divide_up(structure.height, 8 * structure.max_vertical_sampling) *
                                 structure.components[c].vertical_sampling;
    planes.push_back({coefficient_counts[c], width_in_blocks, height_in_blocks,
                      std::vector<int16_t>(size_t{1} * width_in_blocks * height_in_blocks *
                                           coefficient_counts[c])});
  }
  for (const JpegScan& scan : structure.scans) {
    const int first = scan.first_coefficient;
    if (first > 0 &&
        (scan.is_refinement || first >= coefficient_counts[scan.components[0].component])) {
      continue;
    }
    if (!JpegScanDecoder(structure, scan, planes).decode()) return std::nullopt;
  }
  return planes;
}

}  // namespace pga::image
