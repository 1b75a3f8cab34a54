#pragma once

#include <memory>
#include <string_view>

#include "model/calibration.h"
#include "model/heads/dense_network.h"
#include "model/heads/head.h"

namespace pga::model {

// A dense network whose margins are calibrated to probabilities.
class DenseHead : public Head {
 public:
  static constexpr std::string_view kType = "dense";

  DenseHead(DenseNetwork network, Calibration calibration)
      : network_(std::move(network)), calibration_(std::move(calibration)) {}

  static std::unique_ptr<Head> load(ModelFile& file, size_t label_count);

  int get_feature_count() const override { return static_cast<int>(network_.center.size()); }
  std::vector<float> predict(std::span<const float> features) const override;
  DeviceHead create_device_head(c10::Device device) const override;
  bool holds_examples() const override { return false; }
  SavedHead save() const override;

 protected:
  const Calibration& get_calibration() const { return calibration_; }

 private:
  DenseNetwork network_;
  Calibration calibration_;
};

}  // namespace pga::model
