// Image ops. A batch of images is [batch, height, width, channels].
#include "families.h"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

Shape Images(Dim batch, Facts size, Dim channels) {
  return Concatenate({{batch}, WithRank(ShapeFromSizes(size), 2), {channels}});
}

template <size_t kSizeSlot>
void Resize(ShapeCall call) {
  const Shape images = call.input_shape(0);
  call.SetOutput(0, Images(images[0], call.input(kSizeSlot), images[3]));
}

void ResizeGrad(ShapeCall call) { call.SetOutput(0, WithRank(call.input_shape(1), 4)); }

void CropAndResize(ShapeCall call) {
  // The kernel takes empty boxes of any shape as no boxes.
  const Shape boxes = call.input_shape(1);
  const Dim count = boxes[1] == 4 ? boxes[0] : Dim();
  call.SetOutput(0, Images(count, call.input(3), call.input_shape(0)[3]));
}

void Decode(ShapeCall call) {
  const int64_t channels = call.attr("channels").integer();
  SetShapes(call, {{Dim(), Dim(), channels > 0 ? channels : Dim()}});
}

void SuppressBoxes(ShapeCall call) {
  const bool pads = call.attr("pad_to_max_output_size").boolean();
  const Shape selected = {pads ? call.input(2).scalar() : Dim()};
  if (call.op() == "NonMaxSuppressionV5") return SetShapes(call, {selected, selected, {}});
  SetShapes(call, {selected, {}});
}

void SuppressBoxesOfBatch(ShapeCall call) {
  const Dim batch = call.input_shape(0)[0];
  const Dim count = call.attr("pad_per_class").boolean() ? Dim() : call.input(3).scalar();
  SetShapes(call, {{batch, count, 4}, {batch, count}, {batch, count}, {batch}});
}

void SampleBox(ShapeCall call) { SetShapes(call, {{3}, {3}, {1, 1, 4}}); }

constexpr ShapeRule kImageRules[] = {
    {"ExtractGlimpse ExtractGlimpseV2 ResizeArea ResizeBicubic ResizeBilinear "
     "ResizeNearestNeighbor ResizeNearestNeighborGrad ScaleAndTranslate",
     Resize<1>},
    {"ImageProjectiveTransformV2 ImageProjectiveTransformV3", Resize<2>},
    {"ResizeBicubicGrad ResizeBilinearGrad", ResizeGrad},
    {"CropAndResize", CropAndResize},
    {"CropAndResizeGradImage", SizedBy<3>},
    {"AdjustContrastv2 AdjustHue AdjustSaturation DrawBoundingBoxes DrawBoundingBoxesV2 HSVToRGB "
     "RGBToHSV",
     Like<0>},
    {"DecodeAndCropJpeg DecodeBmp DecodeJpeg DecodePng", Decode},
    {"EncodeJpeg", Like<kScalar>},
    {"NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 "
     "NonMaxSuppressionV5 NonMaxSuppressionWithOverlaps",
     SuppressBoxes},
    {"CombinedNonMaxSuppression", SuppressBoxesOfBatch},
    {"SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 StatelessSampleDistortedBoundingBox",
     SampleBox},
};

}  // namespace

constinit const ShapeFunctions kImageShapes = {
    "image_shapes", "Resizing, cropping, decoding and box selection.", kImageRules};

}  // namespace grapnel::shapes
