#include "train/solvers/dictionary_learning.h"

#include <algorithm>

#include "tensor/vector_ops.h"
#include "train/parallel_tasks.h"

namespace pga::train {
namespace {

constexpr int kKsvdIterations = 8;
constexpr size_t kDescriptorsPerTask = 512;

// One term of a descriptor's code.
struct AtomUse {
  size_t descriptor;
  float weight;
};

// Sets `atom` to the optimal direction for fixed codes, and updates `residuals` to match.
void update_atom(std::span<float> atom, std::span<const AtomUse> uses, Matrix& residuals) {
  std::vector<float> direction(atom.size());
  for (const auto [descriptor, weight] : uses) {
    add_scaled(residuals[descriptor], weight, atom);
    add_scaled(direction, weight, residuals[descriptor]);
  }
  if (normalize_l2(direction) > 0) std::ranges::copy(direction, atom.begin());
  for (const AtomUse& use : uses) {
    add_scaled(residuals[use.descriptor], -dot(residuals[use.descriptor], atom), atom);
  }
}

// Encodes all descriptors, updates each atom in turn, and returns the new atoms.
Matrix run_ksvd_iteration(const model::Dictionary& dictionary, const Matrix& descriptors,
                          const TrainContext& context) {
  Matrix atoms = dictionary.get_atoms();
  Matrix residuals = descriptors;
  std::vector<model::SparseCode> codes(descriptors.get_row_count());
  const auto encode_chunk = [&](size_t task, const TrainContext& task_context) {
    size_t row = task * kDescriptorsPerTask;
    const size_t row_count = std::min(kDescriptorsPerTask, codes.size() - row);
    for (model::SparseCode& code : dictionary.encode(slice_rows(descriptors, row, row_count))) {
      for (const auto [atom, weight] : code) add_scaled(residuals[row], -weight, atoms[atom]);
      codes[row++] = std::move(code);
    }
    task_context.report_progress(1);
  };
  run_tasks((codes.size() + kDescriptorsPerTask - 1) / kDescriptorsPerTask, encode_chunk, context);

  std::vector<std::vector<AtomUse>> uses(atoms.get_row_count());
  for (size_t row = 0; row < codes.size(); ++row) {
    for (const auto [atom, weight] : codes[row]) uses[atom].push_back({row, weight});
  }
  for (size_t atom = 0; atom < uses.size(); ++atom) update_atom(atoms[atom], uses[atom], residuals);
  return atoms;
}

}  // namespace

model::Dictionary learn_dictionary(const Matrix& descriptors, size_t atom_count, size_t sparsity,
                                   const TrainContext& context) {
  // The first descriptors are the initial atoms.
  Matrix atoms(std::min(atom_count, descriptors.get_row_count()), descriptors.get_column_count());
  std::ranges::copy(descriptors.get_values().first(atoms.get_values().size()),
                    atoms.get_values().begin());
  model::Dictionary dictionary(std::move(atoms), sparsity);
  for (int iteration = 0; iteration < kKsvdIterations; ++iteration) {
    const TrainContext iteration_context = context.subrange(
        static_cast<double>(iteration) / kKsvdIterations, (iteration + 1.0) / kKsvdIterations);
    dictionary = {run_ksvd_iteration(dictionary, descriptors, iteration_context), sparsity};
  }
  return dictionary;
}

}  // namespace pga::train
