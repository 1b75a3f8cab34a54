// The method autoencoder: a shallow network that needs no pretrained weights. A sparse autoencoder
// is trained on whitened pixel patches, and its encoder weights become the kernels of a
// ConvolutionalEncoder, whose codes are the features of a logistic regression.

#include "model/encoders/convolutional_encoder.h"
#include "tensor/compute_device.h"
#include "train/solvers/sparse_autoencoder.h"
#include "train/trainer.h"

namespace pga::train {
namespace {

constexpr size_t kMaxTrainingPatches = 64'000;
// For pixel values from 0 to 1. Without it, whitening would amplify noise.
constexpr double kVarianceFloor = 0.01;

std::unique_ptr<model::Encoder> train_convolutional_encoder(const PatchSampler& sample_patches,
                                                            FeatureMapShape input_shape,
                                                            const TrainOptions& options,
                                                            const TrainContext& context) {
  const AutoencoderOptions& autoencoder = options.autoencoder;
  auto encoder = std::make_unique<model::ConvolutionalEncoder>();
  encoder->grid = {input_shape, autoencoder.patch, model::ConvolutionalEncoder::kStride};
  encoder->cells_per_side = autoencoder.cells;
  encoder->is_relu = autoencoder.activation == AutoencoderActivation::kRelu;
  encoder->kernels = Matrix(autoencoder.kernels, encoder->grid.get_patch_size());
  encoder->biases = Matrix(1, autoencoder.kernels);
  const AutoencoderSettings settings{.unit_count = autoencoder.kernels,
                                     .is_relu = encoder->is_relu,
                                     .dropout = autoencoder.dropout,
                                     .seed = static_cast<uint64_t>(options.seed)};

  Matrix patches = sample_patches(encoder->grid, kMaxTrainingPatches);
  const Matrix mean(compute_mean_patch(patches));
  run_single_threaded([&] {
    const at::Tensor centered = wrap_as_tensor(patches).sub_(wrap_as_tensor(mean));
    const at::Tensor whitening = compute_zca_whitening(centered, kVarianceFloor);
    const AutoencoderWeights weights =
        fit_autoencoder(run_onednn_matmul(centered, whitening), settings, context);
    // Folds the centering and the whitening into the kernels and the biases.
    const at::Tensor kernels =
        wrap_as_tensor(encoder->kernels).copy_(run_onednn_matmul(weights[0], whitening));
    wrap_as_tensor(encoder->biases)
        .copy_(weights[1].sub(run_onednn_matmul(wrap_as_tensor(mean), kernels.t())));
  });
  return encoder;
}

}  // namespace

template <>
Trainer make_trainer<"autoencoder">() {
  return {.prepare = get_trainer("logistic").prepare, .train_encoder = train_convolutional_encoder};
}

}  // namespace pga::train
