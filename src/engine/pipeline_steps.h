#pragma once

// The steps that the CPU and GPU pipelines share. An error in a step fails only its own item.

#include <span>

#include "engine/request.h"

namespace pga::engine {

// Turns an exception of `work` into the item's failure.
void run_guarded(const Item& item, const std::function<void()>& work);

// Like run_guarded(), under pg_annotate.decode_timeout. Calls `yield` before the timeout starts.
void decode_guarded(const Item& item, const nn::YieldCallback& yield,
                    const std::function<void()>& decode);

// Decodes the images in parallel to the backbone's input size. Returns the items that succeeded,
// and resizes `pixels` to hold exactly their images, in the same order.
std::vector<Item> decode_images(std::span<const Item> items, const nn::Backbone& backbone,
                                const nn::YieldCallback& yield, std::vector<uint8_t>& pixels);

// Parses the input of ipc::LabelFeatures. If it is invalid, the item fails and the result is empty.
std::vector<float> read_stored_features(const Item& item);

// Fails the item if a feature is not finite, and otherwise copies the features to its output if
// they were requested. Returns whether the item has not failed.
bool accept_features(const Item& item, std::span<const float> features);

// Computes the item's labels with the request's model, on the CPU.
void apply_head(const Item& item, std::span<const float> features);

}  // namespace pga::engine
