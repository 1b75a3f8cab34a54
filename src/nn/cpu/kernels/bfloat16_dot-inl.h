// Highway includes this once for each instruction set.
#if defined(PG_ANNOTATE_BFLOAT16_DOT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PG_ANNOTATE_BFLOAT16_DOT_INL_H
#undef PG_ANNOTATE_BFLOAT16_DOT_INL_H
#else
#define PG_ANNOTATE_BFLOAT16_DOT_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pga::nn::HWY_NAMESPACE {

// Each 32-bit lane of `left` and `right` holds two bfloat16. Adds their dot product to `sums`.
template <typename Sums, typename Operand>
HWY_INLINE void accumulate_bfloat16_dot(Sums& sums, Operand left, Operand right) {
#if HWY_TARGET == HWY_AVX3_ZEN4
  // With the intrinsic, GCC copies the accumulators to other registers and back.
  asm("vdpbf16ps %2, %1, %0" : "+v"(sums.raw) : "v"(left.raw), "v"(right.raw));
#else
  namespace hn = hwy::HWY_NAMESPACE;
  constexpr hn::DFromV<Sums> kFloats;
  constexpr hn::Repartition<hwy::bfloat16_t, decltype(kFloats)> kBfloat16s;
  sums = hn::Add(sums, hn::WidenMulPairwiseAdd(kFloats, hn::BitCast(kBfloat16s, left),
                                               hn::BitCast(kBfloat16s, right)));
#endif
}

}  // namespace pga::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
