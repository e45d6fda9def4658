// Permutations of axes, as Transpose takes them: axis `i` of the result is axis `p[i]` of the
// input.
#ifndef GRAPNEL_PLUGINS_SINK_TRANSPOSES_PERMUTATION_H_
#define GRAPNEL_PLUGINS_SINK_TRANSPOSES_PERMUTATION_H_

#include <algorithm>
#include <grapnel/match.hpp>

namespace grapnel::transposes {

using Ints = std::vector<int64_t>;

inline bool IsIdentity(const Ints& permutation) { return std::ranges::is_sorted(permutation); }

inline Ints Inverse(const Ints& permutation) {
  Ints inverse(permutation.size());
  for (int64_t axis = 0; const int64_t source : permutation) inverse[source] = axis++;
  return inverse;
}

// `items` has `width` entries for each axis. Of two permutations, it gives the one that does what
// the first and then the second do.
inline Ints Permuted(const Ints& items, const Ints& permutation, size_t width = 1) {
  Ints result(items.size());
  for (size_t i = 0; i < result.size(); ++i)
    result[i] = items[permutation[i / width] * width + i % width];
  return result;
}

// None unless `node` is a Transpose that may be read across, by a valid permutation.
inline std::optional<Ints> PermutationOf(Node node) {
  if (!node.is("Transpose") || !match::IsTransparent(node)) return std::nullopt;
  std::optional<Ints> axes = node.input(1).facts().ints();
  if (!axes) return std::nullopt;
  std::vector<bool> is_seen(axes->size());
  for (const int64_t axis : *axes) {
    if (axis < 0 || axis >= std::ssize(is_seen) || is_seen[axis]) return std::nullopt;
    is_seen[axis] = true;
  }
  return axes;
}

}  // namespace grapnel::transposes

#endif  // GRAPNEL_PLUGINS_SINK_TRANSPOSES_PERMUTATION_H_
