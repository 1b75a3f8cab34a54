#pragma once

// Minimizes the hinge losses of wrsvm_solver.h over the weights of a backbone's last block, under a
// frozen linear head. Fitting the head first keeps fine-tuning from distorting the block's features
// (Kumar et al. 2022). The optimizer is Adam, with steps proportional to the magnitude of the
// weights, because folded normalization layers and scales leave these magnitudes far apart.

#include <random>
#include <span>
#include <vector>

#include "model/encoders/tuned_block.h"
#include "model/heads/dense_network.h"
#include "tensor/torch_device.h"
#include "train/solvers/adam.h"
#include "train/solvers/partial_label_loss.h"
#include "train/train_context.h"

namespace pga::train {

class BlockTuner {
 public:
  // Copies `initial_layers`. The features of all rows passed later are maps of `input_shape`.
  BlockTuner(const model::LayerSequence& initial_layers, FeatureMapShape input_shape,
             TorchDevice device);

  // rows x code size
  Matrix encode_rows(const ExampleRefs& rows, const TrainContext& context) const;

  // Trains once on every row, in random order.
  void run_epoch(ExampleRefs rows, const model::DenseNetwork& head, const PartialLabelLoss& loss,
                 std::mt19937_64& random, const TrainContext& context);

  // A copy of the current layers, on the CPU.
  model::LayerSequence copy_layers() const;

 private:
  using Batch = std::span<const Example* const>;
  using Gradients = std::vector<at::Tensor>;  // One per parameter.

  struct Parameter {
    Adam optimizer;  // Updates a tensor of `layers_`.
    at::Tensor step_scales;
  };

  // The split depends only on the shapes, and each microbatch runs on one thread.
  std::vector<Batch> split_into_microbatches(Batch batch) const;
  at::Tensor unpack_feature_maps(Batch batch) const;
  Gradients compute_gradients(Batch batch, const model::DenseNetwork& head,
                              const PartialLabelLoss& loss) const;
  void apply_gradients(const std::vector<Gradients>& microbatch_gradients);

  model::LayerSequence layers_;
  FeatureMapShape input_shape_;
  TorchDevice device_;
  std::vector<Parameter> parameters_;
  int step_count_ = 0;
};

}  // namespace pga::train
