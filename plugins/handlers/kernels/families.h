// The families of kernels, each defined in the file of its name.
#ifndef GRAPNEL_PLUGINS_KERNELS_FAMILIES_H_
#define GRAPNEL_PLUGINS_KERNELS_FAMILIES_H_

#include "array.h"

namespace grapnel::kernels {

extern const Evaluators kAccumulation;
extern const Evaluators kActivations;
extern const Evaluators kBoxes;
extern const Evaluators kConvolution;
extern const Evaluators kDecoding;
extern const Evaluators kExamples;
extern const Evaluators kImages;
extern const Evaluators kNormalization;
extern const Evaluators kPooling;
extern const Evaluators kProducts;
extern const Evaluators kQuantization;
extern const Evaluators kRearranging;
extern const Evaluators kRecurrent;
extern const Evaluators kScatter;
extern const Evaluators kSearching;
extern const Evaluators kSignal;
extern const Evaluators kSparse;
extern const Evaluators kText;

}  // namespace grapnel::kernels

#endif  // GRAPNEL_PLUGINS_KERNELS_FAMILIES_H_
