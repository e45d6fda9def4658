// What each dataset op does to the elements that pass through it.
#ifndef GRAPNEL_SDK_DATASETS_TRAITS_H_
#define GRAPNEL_SDK_DATASETS_TRAITS_H_

#include "grapnel/node.hpp"

namespace grapnel::datasets {

enum Trait : uint16_t {
  /// It does no more than the other traits say: it iterates its inputs, and calls its functions.
  kKnown = 1 << 0,
  /// It only sets how the pipeline runs.
  kWrapper = 1 << 1,
  /// It gives no dataset, but makes one pass over its input.
  kConsumer = 1 << 2,
  /// Its inputs after the first are iterated too.
  kJoins = 1 << 3,
  /// It has errors of its own.
  kFails = 1 << 4,
  /// The order of its input decides more than the order of its output.
  kPositional = 1 << 5,
  /// It may end before its input does.
  kStops = 1 << 6,
  /// It may read any number of elements to give one.
  kDrops = 1 << 7,
  /// It works ahead of its reader, on a thread of its own.
  kAsynchronous = 1 << 8,
};

/// None for a node that is not a stage, or is one that no rule knows.
unsigned TraitsOf(Node node);

}  // namespace grapnel::datasets

#endif  // GRAPNEL_SDK_DATASETS_TRAITS_H_
