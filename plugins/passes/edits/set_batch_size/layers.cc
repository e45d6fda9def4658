// Ops that work on each image, on each vector or on each element by itself, with weights beside.

#include "site.h"

namespace grapnel::batching {
namespace {

bool EachElement(Site& site) {
  return site.TakesRowsAt(0) && site.GivesRows(0, site.inputs[0].axis);
}

bool EachKey(Site& site) { return site.TakesRowsAt(1) && site.GivesRows(1, site.inputs[1].axis); }

template <int kAxes>
bool EachOfLastAxes(Site& site) {
  if (!site.TakesRowsAt(0)) return false;
  if (!site.shape(0).has_rank()) return site.Refuse(kUnknownAxes);
  return site.inputs[0].axis < site.shape(0).rank() - kAxes ? EachElement(site)
                                                            : site.Refuse(kMixesRows);
}

bool EachImage(Site& site) {
  if (!site.TakesRowsAt(0)) return false;
  const auto window = site.node.attr("ksize").ints();
  const bool pools_images = !window.empty() && window[0] != 1;
  return site.inputs[0].axis == 0 && !pools_images ? site.GivesRows(0, 0) : site.Refuse(kMixesRows);
}

int64_t ChannelAxis(const Site& site) {
  return site.node.attr("data_format").string().starts_with("NC") ? 1 : site.shape(0).rank() - 1;
}

bool EachChannel(Site& site) {
  if (ChannelAxis(site) < 0) return site.Refuse(kUnknownAxes);
  return site.inputs[0].axis != ChannelAxis(site) ? EachElement(site) : site.Refuse(kMixesRows);
}

// In training mode it keeps only channels apart, which is how Keras normalizes a layer.
bool BatchNorm(Site& site) {
  if (!site.node.attr("is_training").boolean()) {
    if (!EachChannel(site)) return false;
    std::fill(site.outputs.begin() + 1, site.outputs.end(), Dependence());
    return true;
  }
  const Dependence& rows = site.inputs[0];
  if (rows.kind != Dependence::kRows || rows.axis != ChannelAxis(site))
    return site.Refuse("it normalizes by the statistics of the batch");
  if (site.shape(3).elements() != 0 || site.shape(4).elements() != 0)
    return site.Refuse("it updates moving averages");
  if (!site.Matches(0, 1, 0, false) || !site.Matches(0, 2, 0, false)) return false;
  site.GivesRows(0, 0);
  site.outputs[0] = rows;
  return true;
}

// The size of the result is an input, and begins with the batch.
bool TransposedConvolution(Site& site) {
  constexpr size_t kImages = 2;
  if (!site.TakesRowsAt(kImages, {0})) return false;
  if (site.inputs[kImages].axis != 0) return site.Refuse(kMixesRows);
  const Dependence& sizes = site.inputs[0];
  // Two sizes leave the batch and the channels to the other inputs.
  const bool has_batch = site.shape(0)[0] != 2;
  if (sizes.varies() && (!has_batch || sizes.sole_growing() != 0)) return site.Refuse(kMixesRows);
  if (!sizes.varies() && has_batch && !site.GrowSize(0, 0, site.extent(kImages), kImages))
    return false;
  return site.GivesRows(kImages, 0);
}

// The blocks of all images come before the next blocks: the first axis is [blocks, batch].
bool MoveBlocks(Site& site) {
  if (!EachImage(site)) return false;
  const auto sides = site.node.is("SpaceToBatchND", "BatchToSpaceND")
                         ? site.ints(1)
                         : std::vector<int64_t>(2, site.node.attr("block_size").integer());
  const Dim blocks = sides ? Shape::FromSizes(*sides).elements() : Dim();
  if (blocks.value_or(0) <= 0) return site.Refuse(kUnknownAxes);
  const int64_t outer = site.inputs[0].outer;
  const bool splits = site.node.is("SpaceToBatchND", "SpaceToBatch");
  const Dim moved = splits ? blocks * outer : Dim(outer) / blocks;
  if (!moved.known() || (!splits && outer % blocks.value() != 0)) return site.Refuse(kMixesRows);
  site.outputs[0].outer = moved.value();
  site.outputs[0].has_blocks = moved != 1;
  return true;
}

// The shape that it declares must take any batch.
bool DeclaresShape(Site& site) {
  Shape shape = site.node.attr("shape").shape();
  const int64_t axis = site.inputs[0].axis;
  if (shape[axis].known()) {
    shape.dims()[axis] = Dim();
    site.SetAttr("shape", Attr::Of(shape));
  }
  return EachElement(site);
}

constexpr std::pair<std::string_view, Rule> kLayerRules[] = {
    {"CheckNumerics CheckNumericsV2 FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars Bucketize "
     "AsString StringToNumber StringLower StringUpper StringStrip StringLength StaticRegexReplace "
     "StringToHashBucket StringToHashBucketFast StringToHashBucketStrong",
     EachElement},
    {"LookupTableFind LookupTableFindV2", EachKey},
    {"Softmax LogSoftmax TopK TopKV2 NthElement FakeQuantWithMinMaxVarsPerChannel LRN RGBToHSV "
     "HSVToRGB AdjustHue AdjustSaturation FFT IFFT RFFT IRFFT",
     EachOfLastAxes<1>},
    {"FFT2D IFFT2D RFFT2D IRFFT2D MatrixBandPart MatrixInverse MatrixDeterminant Cholesky",
     EachOfLastAxes<2>},
    {"AdjustContrastv2", EachOfLastAxes<3>},
    {"Conv2D Conv3D DepthwiseConv2dNative Dilation2D MaxPool MaxPool3D AvgPool AvgPool3D "
     "ResizeBilinear ResizeNearestNeighbor ResizeBicubic ResizeArea DepthToSpace SpaceToDepth "
     "ExtractImagePatches Mfcc",
     EachImage},
    {"BiasAdd BiasAddV1", EachChannel},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", BatchNorm},
    {"Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput",
     TransposedConvolution},
    {"SpaceToBatchND SpaceToBatch BatchToSpaceND BatchToSpace", MoveBlocks},
    {"EnsureShape PlaceholderWithDefault", DeclaresShape},
};

}  // namespace

RuleTable LayerRules() { return kLayerRules; }

}  // namespace grapnel::batching
