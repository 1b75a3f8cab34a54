#pragma once

#include <gtest/gtest.h>

#include "model/model.h"
#include "model/model_file.h"
#include "support/expect_error.h"

namespace pga::model {

// Expects that the model's file is rejected if any of its tensors has one more row or column.
inline void expect_shapes_are_validated(const Model& model) {
  const ModelFile file = ModelFile::parse(model.serialize());
  for (const auto& [name, matrix] : file.tensors) {
    for (const size_t extra_rows : {0, 1}) {
      // A reference without labels is valid.
      if (name == "references.features" && extra_rows == 1) continue;
      ModelFile corrupted = file;
      corrupted.tensors[name] =
          Matrix(matrix.get_row_count() + extra_rows, matrix.get_column_count() + 1 - extra_rows);
      EXPECT_TRUE(fails_with([&] { Model::parse(corrupted.serialize()); }, "22P03")) << name;
    }
  }
}

}  // namespace pga::model
