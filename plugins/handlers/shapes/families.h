// The tables of shape functions, one for each file of this folder.
//
// Passes trust what these functions say, so all of them keep three rules.
// - A fact about an output holds whenever the op produces that output. It may rest on a check that
//   the op's kernel makes, but not on an annotation that nothing checks.
// - A symbol stands for a size, so it is never negative, but it may be 0 or 1.
// - Where the op would fail, or its attributes make no sense, any answer will do but a crash.
#ifndef GRAPNEL_PLUGINS_SHAPES_FAMILIES_H_
#define GRAPNEL_PLUGINS_SHAPES_FAMILIES_H_

#include "grapnel/handler.hpp"

namespace grapnel::shapes {

extern const ShapeFunctions kControlFlowShapes;
extern const ShapeFunctions kConvolutionShapes;
extern const ShapeFunctions kElementwiseShapes;
extern const ShapeFunctions kGatherShapes;
extern const ShapeFunctions kGeneratorShapes;
extern const ShapeFunctions kImageShapes;
extern const ShapeFunctions kInputShapes;
extern const ShapeFunctions kJoinShapes;
extern const ShapeFunctions kLayoutShapes;
extern const ShapeFunctions kMatMulShapes;
extern const ShapeFunctions kNetworkShapes;
extern const ShapeFunctions kReductionShapes;
extern const ShapeFunctions kReshapeShapes;
extern const ShapeFunctions kSignalShapes;
extern const ShapeFunctions kSliceShapes;
extern const ShapeFunctions kSparseShapes;
extern const ShapeFunctions kTensorArrayShapes;
extern const ShapeFunctions kTensorListShapes;
extern const ShapeFunctions kTextShapes;
extern const ShapeFunctions kVariableShapes;

}  // namespace grapnel::shapes

#endif  // GRAPNEL_PLUGINS_SHAPES_FAMILIES_H_
