#pragma once

#include "nn/gpu/kernels/jpeg_frame.h"

namespace pga::gpu {

// Decodes and validates the entropy-coded data of sequential JPEGs, one block of threads an image.
//
// Huffman codes self-synchronize: a decoder that starts at a wrong bit soon reaches the same state
// as one that started at the right bit. So each thread decodes one segment of the data from a
// guessed state, and again from its predecessor's final state, until no state changes. Prefix sums
// then give each thread its first block and DC predictors, and a last pass writes coefficients.
//
// Every coefficient is zeroed first, and an image is valid only if each restart interval holds
// exactly its blocks. So no image can expose memory that another has written.
struct HuffmanKernel {
  static constexpr int kMaxThreads = 512;
  static constexpr int kMinBlocksPerSm = 2;
  static constexpr int kLookupBits = 11;
  static constexpr int kInvalidLength = 17;
  static constexpr uint32_t kMinSegmentBits = 512;
  // Bounds the time for data that does not synchronize, which is then left to the CPU.
  static constexpr uint32_t kMaxSynchronizationBits = 2 << 20;
  static constexpr uint32_t kEndOfData = UINT32_MAX;

  struct State {
    uint32_t position;  // In bits.
    uint16_t mcu_block;
    uint16_t coefficient;
  };
  struct Totals {
    int block_count;
    int dc[3];  // Sums of DC differences since the last restart.
    bool has_restarted;
  };
  struct Shared {
    uint16_t lookup[3 * 2][1 << kLookupBits];  // Code length << 8 | symbol, by plane and class.
    State final_states[kMaxThreads];
    Totals totals[kMaxThreads];
  };
  struct Local {
    State initial_state;
    bool is_stale;
  };

  const JpegFrame* frames;
  int frame_count;
  bool* is_valid;  // For each frame.

  int count_blocks() const { return frame_count; }
  static int count_threads() { return kMaxThreads; }

  template <typename Block>
  PGA_DEVICE void run(Block& block) const {
    const JpegFrame& frame = frames[block.index];
    Shared& shared = block.shared;
    const uint32_t bit_count = frame.interval_ends[frame.interval_count - 1];
    const uint32_t segment_bits =
        device_max(bit_count / kMaxThreads + 1, uint32_t{kMinSegmentBits});
    // The last segment reaches past the data, so that its thread checks the last interval.
    const int segment_count = static_cast<int>(bit_count / segment_bits) + 1;

    block.run_phase([&](int thread, Local& local) {
      initialize_block(frame, thread, shared);
      local = {{thread * segment_bits, 0, 0}, thread < segment_count};
    });
    bool is_stale = true;
    for (uint32_t bits = 0; is_stale && bits < kMaxSynchronizationBits; bits += segment_bits) {
      block.run_phase([&](int thread, Local& local) {
        if (!local.is_stale) return;
        State state = local.initial_state;
        Totals totals{};
        decode<false>(frame, shared, (thread + 1) * segment_bits, state, totals);
        shared.final_states[thread] = state;
        shared.totals[thread] = totals;
      });
      is_stale = block.vote_any([&](int thread, Local& local) {
        if (thread == 0 || thread >= segment_count) return local.is_stale = false;
        const State previous = local.initial_state;
        const State state = local.initial_state = shared.final_states[thread - 1];
        return local.is_stale = state.position != previous.position ||
                                state.mcu_block != previous.mcu_block ||
                                state.coefficient != previous.coefficient;
      });
    }
    block.run_phase([&](int thread, Local&) {
      if (thread == 0) scan_totals(shared.totals, segment_count);
    });
    const bool has_failed = block.vote_any([&](int thread, Local& local) {
      if (is_stale || thread >= segment_count) return is_stale;
      Totals totals = shared.totals[thread];
      return !decode<true>(frame, shared, (thread + 1) * segment_bits, local.initial_state, totals);
    });
    block.run_phase([&](int thread, Local&) {
      if (thread == 0) is_valid[block.index] = !has_failed;
    });
  }

  // Returns code length << 8 | symbol for a 16-bit window whose code has kMinLength bits or more.
  template <int kMinLength>
  static PGA_DEVICE uint32_t find_code(const HuffmanCode& code, uint32_t window) {
    int length = kMinLength;
    PGA_UNROLL
    for (int i = kMinLength - 1; i < 16; ++i) length += window >= code.limits[i] ? 1 : 0;
    if (length == kInvalidLength) return kInvalidLength << 8;
    const int index = static_cast<int>(window >> (16 - length)) + code.offsets[length - 1];
    return length << 8 | code.symbols[index];
  }

  static PGA_DEVICE void initialize_block(const JpegFrame& frame, int thread, Shared& shared) {
    for (int table = 0; table < 2 * frame.plane_count; ++table) {
      for (int prefix = thread; prefix < 1 << kLookupBits; prefix += kMaxThreads) {
        shared.lookup[table][prefix] =
            find_code<1>(frame.planes[table / 2].codes[table % 2], prefix << (16 - kLookupBits));
      }
    }
    struct alignas(16) Row {
      int16_t values[8];
    };
    auto* rows = reinterpret_cast<Row*>(frame.coefficients);
    const int row_count = 8 * frame.block_count;
    for (int row = thread; row < row_count; row += kMaxThreads) rows[row] = {};
  }

  // Replaces each segment's totals with those of all segments before it.
  static PGA_DEVICE void scan_totals(Totals* totals, int count) {
    Totals sum{};
    for (int i = 0; i < count; ++i) {
      const Totals segment = totals[i];
      totals[i] = sum;
      sum.block_count += segment.block_count;
      PGA_UNROLL
      for (int plane = 0; plane < 3; ++plane) {
        sum.dc[plane] =
            static_cast<int16_t>(segment.dc[plane] + (segment.has_restarted ? 0 : sum.dc[plane]));
      }
    }
  }

  // Keeps three words in registers, to hide the latency of each load.
  class BitReader {
   public:
    PGA_DEVICE BitReader(const uint32_t* words, uint32_t position)
        : words_(words),
          index_(position / 32),
          high_(swap_bytes(words[index_])),
          low_(swap_bytes(words[index_ + 1])),
          next_(words[index_ + 2]) {}

    // Returns 32 bits. `position` is at most 32 bits after that of the previous call.
    PGA_DEVICE uint32_t peek(uint32_t position) {
      if (position / 32 != index_) {
        high_ = low_;
        low_ = swap_bytes(next_);
        next_ = words_[++index_ + 2];
      }
      return (uint64_t{high_} << 32 | low_) << position % 32 >> 32;
    }

   private:
    static PGA_DEVICE uint32_t swap_bytes(uint32_t word) {
      return word << 24 | (word & 0xFF00) << 8 | (word >> 8 & 0xFF00) | word >> 24;
    }

    const uint32_t* words_;
    uint32_t index_;
    uint32_t high_;
    uint32_t low_;
    uint32_t next_;
  };

  // Returns the first interval that ends at `position` or later.
  static PGA_DEVICE int find_interval(const JpegFrame& frame, uint32_t position) {
    int first = 0;
    for (int last = frame.interval_count - 1; first < last;) {
      const int middle = (first + last) / 2;
      if (frame.interval_ends[middle] < position) {
        first = middle + 1;
      } else {
        last = middle;
      }
    }
    return first;
  }

  // Decodes the symbols that start before bit `end`. With kWrites it stores the coefficients, and
  // returns false at the first violation of T.81. Otherwise it only advances the state.
  template <bool kWrites>
  static PGA_DEVICE bool decode(const JpegFrame& frame, const Shared& shared, uint32_t end,
                                State& state, Totals& totals) {
    if (state.position >= end) return true;
    const int luma_blocks = frame.count_luma_blocks();
    const int mcu_blocks = frame.count_mcu_blocks();
    const int block_count = frame.block_count;
    CoefficientBlock* const blocks = frame.coefficients;
    uint32_t position = state.position;
    int mcu_block = state.mcu_block;
    int index = state.coefficient;
    int interval = find_interval(frame, position);
    uint32_t interval_end = frame.interval_ends[interval];
    BitReader reader(frame.words, position);

    while (position < end) {
      const uint32_t bits = reader.peek(position);
      const int plane = device_max(mcu_block - luma_blocks + 1, 0);
      const int table_class = index > 0 ? 1 : 0;
      uint32_t code = shared.lookup[2 * plane + table_class][bits >> (32 - kLookupBits)];
      if (code >> 8 > kLookupBits) {
        code = find_code<kLookupBits + 1>(frame.planes[plane].codes[table_class], bits >> 16);
      }
      const uint32_t length = code >> 8;
      const uint32_t size = code & 15;
      const int run = static_cast<int>(code >> 4 & 15);

      // An interval is padded to a whole byte with bits that complete no symbol.
      if (position + length + size > interval_end) {
        ++interval;
        if (kWrites &&
            (index != 0 || interval_end - position >= 8 ||
             totals.block_count != device_min(interval * frame.blocks_per_interval, block_count))) {
          return false;
        }
        mcu_block = index = 0;
        totals = {totals.block_count, {}, true};
        position = interval < frame.interval_count ? interval_end : kEndOfData;
        if (position != kEndOfData) interval_end = frame.interval_ends[interval];
        continue;
      }
      position += length + size;

      // T.81, F.2.2.1.
      const int range = (1 << size) - 1;
      int value = static_cast<int>(bits >> (32 - length - size)) & range;
      if (2 * value <= range) value -= range;
      if (index == 0) {
        // Constant indices keep the predictors in registers.
        PGA_UNROLL
        for (int i = 0; i < 3; ++i) {
          if (i == plane) value = totals.dc[i] = static_cast<int16_t>(totals.dc[i] + value);
        }
      }
      const bool ends_block = index > 0 && size == 0 && run != 15;
      index = ends_block ? 63 : index + run;
      if constexpr (kWrites) {
        if (length == kInvalidLength || index > 63 || totals.block_count >= block_count) {
          return false;
        }
        if (value != 0) blocks[totals.block_count].values[index] = static_cast<int16_t>(value);
      }
      if (++index > 63) {
        index = 0;
        mcu_block = mcu_block + 1 < mcu_blocks ? mcu_block + 1 : 0;
        ++totals.block_count;
      }
    }
    state = {position, static_cast<uint16_t>(mcu_block), static_cast<uint16_t>(index)};
    return true;
  }
};

}  // namespace pga::gpu
