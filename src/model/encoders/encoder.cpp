#include "model/encoders/encoder.h"

#include <array>
#include <utility>

#include "common/text.h"
#include "model/encoders/convolutional_encoder.h"
#include "model/encoders/sparse_coder.h"
#include "model/encoders/tuned_block.h"

namespace pga::model {
namespace {

// A model file has no metadata entry for its encoder's type: one tensor's name identifies it.
struct EncoderLoader {
  const char* identifying_tensor;
  std::unique_ptr<Encoder> (*load)(TensorMap& tensors, FeatureMapShape input_shape);
};

// A new type of encoder needs one row here.
constexpr auto kEncoderLoaders = std::to_array<EncoderLoader>({
    {TunedBlock::kLayoutTensor, TunedBlock::load},
    {ConvolutionalEncoder::kKernelsTensor, ConvolutionalEncoder::load},
    {SparseCoder::kAtomsTensor, SparseCoder::load},
});

class EncodedHead : public Head {
 public:
  EncodedHead(std::unique_ptr<Encoder> encoder, std::unique_ptr<Head> head)
      : encoder_(std::move(encoder)), head_(std::move(head)) {}

  int get_feature_count() const override { return encoder_->get_input_shape().size(); }

  std::vector<float> predict(std::span<const float> features) const override {
    return head_->predict(encoder_->encode(features));
  }

  bool holds_examples() const override { return head_->holds_examples(); }

  SavedHead save() const override {
    SavedHead saved = head_->save();
    encoder_->save(saved.tensors);
    return saved;
  }

 private:
  std::unique_ptr<Encoder> encoder_;
  std::unique_ptr<Head> head_;
};

}  // namespace

std::unique_ptr<Encoder> load_encoder(TensorMap& tensors, FeatureMapShape input_shape) {
  if (input_shape.side == 0) return nullptr;
  for (const EncoderLoader& loader : kEncoderLoaders) {
    if (tensors.contains(loader.identifying_tensor)) return loader.load(tensors, input_shape);
  }
  return nullptr;
}

std::unique_ptr<Head> attach_encoder(std::unique_ptr<Encoder> encoder, std::unique_ptr<Head> head) {
  if (!encoder) return head;
  if (!std::cmp_equal(encoder->get_code_size(), head->get_feature_count())) {
    throw_invalid_model(format_text("head expects {} features, but the encoder produces {}",
                                    head->get_feature_count(), encoder->get_code_size()));
  }
  return std::make_unique<EncodedHead>(std::move(encoder), std::move(head));
}

}  // namespace pga::model
