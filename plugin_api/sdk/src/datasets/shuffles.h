// Where the order of a shuffle comes from.
#ifndef GRAPNEL_SDK_DATASETS_SHUFFLES_H_
#define GRAPNEL_SDK_DATASETS_SHUFFLES_H_

#include "grapnel/sdk/datasets/stage.hpp"

namespace grapnel::datasets {

/// Whether the order of a shuffle is, or may be, the same in every run of the program.
bool IsSeeded(Node shuffle);

/// Whether anything else may draw from the seed generator of a shuffle.
bool SharesSeedGenerator(Node shuffle);

}  // namespace grapnel::datasets

#endif  // GRAPNEL_SDK_DATASETS_SHUFFLES_H_
