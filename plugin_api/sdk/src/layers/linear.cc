#include "grapnel/sdk/layers.hpp"

#include <algorithm>

namespace grapnel::layers {
namespace {

bool TakeWeights(Linear& linear, size_t slot) {
  linear.weights_slot = slot;
  linear.weights = linear.node.input(slot).constant();
  return linear.weights && IsFloat(linear.weights.type()) && linear.weights.elements() > 0 &&
         linear.weights.type() == linear.node.output().type();
}

void SetChannelAxisOfWeights(Linear& linear, size_t axis) {
  const auto dims = linear.weights.dims();
  linear.channels = dims[axis];
  for (const int64_t size : dims.subspan(axis + 1)) linear.run *= size;
}

template <int kRank>
bool Convolution(Linear& linear) {
  if (!TakeWeights(linear, 1) || linear.weights.rank() != kRank) return false;
  const std::string_view format = linear.node.attr("data_format").string();
  if (format.size() != kRank) return false;
  linear.channels = linear.weights.dims().back();
  linear.rank = kRank;
  linear.axis = IsChannelsFirst(linear.node) ? 1 - kRank : -1;
  return true;
}

bool DepthwiseConvolution(Linear& linear) {
  if (!Convolution<4>(linear)) return false;
  linear.channels *= linear.weights.dims()[2];
  return true;
}

template <int kRank>
bool TransposedConvolution(Linear& linear) {
  if (!Convolution<kRank>(linear)) return false;
  SetChannelAxisOfWeights(linear, kRank - 2);
  // In groups, it has more channels than its filter shows.
  const auto sizes = linear.node.input(0).facts().values();
  if (!sizes) return false;
  return sizes->size() == kRank ? (*sizes)[kRank + linear.axis] == linear.channels : kRank == 4;
}

bool Product(Linear& linear) {
  if (!(TakeWeights(linear, 1) || TakeWeights(linear, 0)) || linear.weights.rank() < 2)
    return false;
  const Node node = linear.node;
  const bool is_right = linear.weights_slot == 1;
  const bool is_plain = node.is("MatMul");
  const char* flag =
      is_plain ? (is_right ? "transpose_b" : "transpose_a") : (is_right ? "adj_y" : "adj_x");
  const bool is_last = is_right != node.attr(flag).boolean();
  SetChannelAxisOfWeights(linear, linear.weights.rank() - (is_last ? 1 : 2));
  linear.rank = is_plain ? 2 : std::max(linear.weights.rank(), node.output().facts().rank());
  linear.axis = is_right ? -1 : -2;
  return true;
}

// The channel is the output's last label, if the weights alone have it.
bool Einsum(Linear& linear) {
  if (linear.node.input_count() != 2 || !(TakeWeights(linear, 1) || TakeWeights(linear, 0)))
    return false;
  const std::string_view equation = linear.node.attr("equation").string();
  const size_t comma = equation.find(',');
  const size_t arrow = equation.find("->");
  if (arrow == std::string_view::npos || comma > arrow) return false;
  const std::string_view own = linear.weights_slot == 0
                                   ? equation.substr(0, comma)
                                   : equation.substr(comma + 1, arrow - comma - 1);
  const std::string_view result = equation.substr(arrow + 2);
  if (result.empty() || own.find('.') != std::string_view::npos ||
      std::cmp_not_equal(own.size(), linear.weights.rank())) {
    return false;
  }
  const size_t axis = own.find(result.back());
  if (axis == std::string_view::npos || std::ranges::count(equation, result.back()) != 2)
    return false;
  SetChannelAxisOfWeights(linear, axis);
  const auto labels = static_cast<int>(result.size() - std::ranges::count(result, '.'));
  linear.rank = std::max(labels, linear.node.output().facts().rank());
  return true;
}

struct Kind {
  std::string_view op;
  bool (*describe)(Linear&);
};

constexpr Kind kKinds[] = {
    {"Conv2D", Convolution<4>},
    {"Conv3D", Convolution<5>},
    {"DepthwiseConv2dNative", DepthwiseConvolution},
    {"Conv2DBackpropInput", TransposedConvolution<4>},
    {"Conv3DBackpropInputV2", TransposedConvolution<5>},
    {"MatMul", Product},
    {"BatchMatMul", Product},
    {"BatchMatMulV2", Product},
    {"BatchMatMulV3", Product},
    {"Einsum", Einsum},
};

template <typename Bits>
bool NoneHasAll(Tensor tensor, Bits exponent) {
  const Values<Bits> values = tensor.values<Bits>();
  Bits found = 0;
  for (size_t i = 0; i < values.size(); ++i) found |= (values[i] & exponent) == exponent;
  return found == 0;
}

}  // namespace

std::optional<Linear> AsLinear(Node node) {
  const Kind* kind = std::ranges::find(kKinds, node.op(), &Kind::op);
  if (kind == std::end(kKinds) || !node.is_rewritable()) return std::nullopt;
  Linear linear;
  linear.node = node;
  return kind->describe(linear) ? std::optional(linear) : std::nullopt;
}

std::vector<Linear> FindLinears(Graph graph) {
  std::vector<Linear> all;
  for (const Kind& kind : kKinds) {
    for (const Node node : graph.NodesWithOp(kind.op)) {
      if (const auto linear = AsLinear(node)) all.push_back(*linear);
    }
  }
  return all;
}

Node OnlyReader(Node node) {
  if (node.use_count() != 1 || node.is_kept() || node.control_reader_count() > 0) return {};
  const Node reader = node.output().sole_reader();
  return reader.is_pure() && reader.is_rewritable() ? reader : Node();
}

Output AddBias(Builder build, Output value, Tensor bias, int rank, int axis) {
  if (axis == -1 && rank >= 2) return build.Op("BiasAdd", {value, build.Const(bias)});
  if (axis == -3 && value.facts().rank() == 4) {
    return build.Op("BiasAdd", {value, build.Const(bias)}, {{"data_format", Attr::String("NCHW")}});
  }
  std::vector<int64_t> dims(-axis, 1);
  dims[0] = bias.elements();
  return build.Op("Add", {value, build.Const(bias.Reshaped(dims))});
}

bool IsFinite(Tensor tensor) {
  if (!tensor) return false;
  switch (tensor.type()) {
    case DType::kHalf:
      return NoneHasAll<uint16_t>(tensor, 0x7C00);
    case DType::kBFloat16:
      return NoneHasAll<uint16_t>(tensor, 0x7F80);
    case DType::kFloat:
      return NoneHasAll<uint32_t>(tensor, 0x7F80'0000);
    case DType::kDouble:
      return NoneHasAll<uint64_t>(tensor, 0x7FF0'0000'0000'0000);
    default:
      return false;
  }
}

Output CopyWithInput(Node node, size_t slot, Output source) {
  std::vector<Output> inputs = node.inputs();
  inputs[slot] = source;
  return Builder(node).Copy(node, inputs);
}

Layer::Layer(const Linear& linear) : linear(linear) {
  Node next = OnlyReader(linear.node);
  if (next.is("BiasAdd") && !IsChannelsFirst(next)) {
    const Tensor addend = next.input(1).constant();
    if (!addend || addend.rank() != 1 || addend.elements() != linear.channels) return;
    bias_add = next;
    bias = addend;
    next = OnlyReader(next);
  }
  if (IsActivation(next)) activation = next;
}

Output Layer::Rebuild(Tensor weights, Tensor new_bias) const {
  Output value =
      CopyWithInput(linear.node, linear.weights_slot, Builder(linear.node).Const(weights));
  if (bias_add) {
    const Builder build(bias_add);
    value = build.Copy(bias_add, {value, build.Const(new_bias)});
  }
  return activation ? CopyWithInput(activation, 0, value) : value;
}

}  // namespace grapnel::layers
