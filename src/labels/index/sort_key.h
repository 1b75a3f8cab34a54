#pragma once

// A locality-sensitive 64-bit sort key: similar vectors have close keys. A GiST build sorts by it,
// and an insert descends by it as in a B-tree, so both give the same clustering. Descending by the
// labels that a subtree contains would not, because near the root every subtree has all labels.

#include <cstddef>
#include <cstdint>
#include <span>

#include "labels/vector.h"

namespace pga::labels {

// Indexes store sort keys. Changing this function would slow existing indexes, but their results
// would stay correct.
std::uint64_t compute_sort_key(const Vector& vector);

struct SortKeyRange {
  std::uint64_t first;
  std::uint64_t last;
};

// Lowest for the narrowest `range` that contains `added`, and otherwise for the nearest.
float compute_insertion_penalty(SortKeyRange range, SortKeyRange added);

struct SplitEntry {
  std::uint64_t sort_key;
  std::size_t bytes;
};

// Returns the number of entries for the left page. Requires two or more, ordered by sort_key.
std::size_t choose_split(std::span<const SplitEntry> entries, std::size_t page_bytes);

}  // namespace pga::labels
