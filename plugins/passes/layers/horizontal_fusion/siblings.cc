// Convolutions or products of one input become one, with their weights side by side.
//
//   a = Relu(BiasAdd(Conv2D(x, v), c))
//   b = Relu(BiasAdd(Conv2D(x, w), d))
//     ->  a, b = Split(Relu(BiasAdd(Conv2D(x, [v w]), [c d])))
//
// Each channel is the same sum as before. The input is read once, but the result is copied apart,
// so siblings stay if they make much more than they read, unless a measurement says otherwise. They
// stay too if their attributes, bias or activation differ, or if something else reads their
// weights.
#include <algorithm>
#include <map>
#include <string>

#include <grapnel/sdk/choice.hpp>
#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>
#include "rules.h"

namespace grapnel::horizontal {
namespace {

using layers::Layer;
using layers::Linear;

bool CanMerge(const Linear& linear) {
  if (linear.axis != -1 || linear.weights_slot != 1) return false;
  const Node node = linear.node;
  // What it waits for may be what makes its input fit.
  if (node.has_control_inputs()) return false;
  const Output weights = node.input(1);
  if (!weights.sole_reader() || linear.weights.stored() != linear.weights.elements()) return false;
  if (!node.is("Conv2D", "Conv3D"))
    return node.is("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3");
  // In groups, each part of the output reads its own part of the input.
  return node.input(0).shape()[-1] == linear.weights.dims()[linear.rank - 2];
}

int ChannelAxis(const Linear& linear) {
  const bool is_transposed =
      linear.node.attr("transpose_b").boolean() || linear.node.attr("adj_y").boolean();
  return linear.weights.rank() - (is_transposed ? 2 : 1);
}

void Describe(Node node, std::string& key) {
  const auto append = [&](std::string_view text) {
    key.append(std::to_string(text.size())).append(":").append(text);
  };
  append(node.op());
  if (!node) return;
  append(node.device());
  for (const NamedAttr& attr : node.attrs()) {
    if (attr.name == "_output_shapes") continue;
    append(attr.name);
    append(attr.value.encoded());
  }
}

// Equal for layers that differ only in their channels.
std::string KeyOf(const Layer& layer) {
  std::string key;
  for (const Node node : {layer.linear.node, layer.bias_add, layer.activation}) Describe(node, key);
  const int channel_axis = ChannelAxis(layer.linear);
  for (int axis = 0; const int64_t size : layer.linear.weights.dims()) {
    key.append(",").append(axis++ == channel_axis ? "" : std::to_string(size));
  }
  return key;
}

Tensor Concatenate(std::vector<Tensor> tensors, int axis) {
  tensors.push_back(Tensor::Scalar<int32_t>(axis));
  return Evaluate("ConcatV2", tensors);
}

// Merging saves packing the input for all but one of the kernels, which costs about twice what
// copying as many results does.
bool Pays(const std::vector<Layer>& group) {
  const Linear& first = group[0].linear;
  const int64_t depth = first.weights.elements() / first.channels;
  int64_t channels = 0;
  for (const Layer& layer : group) channels += layer.linear.channels;
  return 2 * (std::ssize(group) - 1) * depth >= channels;
}

// Parts of unequal size are slices, since OpenCV's dnn has no SplitV. Empty if that needs the rank.
std::vector<Output> SplitChannels(const Builder& build, Output whole, int rank,
                                  const std::vector<int64_t>& sizes) {
  if (std::ranges::count(sizes, sizes[0]) == std::ssize(sizes)) {
    const Node axis = build.Const(Tensor::Scalar<int32_t>(rank > 0 ? rank - 1 : -1));
    return build.Op("Split", {axis, whole}, {{"num_split", Attr::Int(std::ssize(sizes))}})
        .outputs();
  }
  std::vector<Output> parts;
  if (rank <= 0) return parts;
  std::vector<int64_t> begin(rank, 0);
  std::vector<int64_t> size(rank, -1);
  for (const int64_t channels : sizes) {
    size.back() = channels;
    parts.emplace_back(build.Op("Slice", {whole, build.Ints(begin), build.Ints(size)}));
    begin.back() += channels;
  }
  return parts;
}

std::vector<Node> NodesOf(const std::vector<Layer>& group) {
  std::vector<Node> nodes;
  for (const Layer& layer : group)
    nodes.insert(nodes.end(), {layer.linear.node, layer.bias_add, layer.activation});
  std::erase(nodes, Node());
  return nodes;
}

bool Merge(const std::vector<Layer>& group, Context context) {
  std::vector<Tensor> weights;
  std::vector<Tensor> biases;
  std::vector<int64_t> sizes;
  for (const Layer& layer : group) {
    weights.push_back(layer.linear.weights);
    biases.push_back(layer.bias);
    sizes.push_back(layer.linear.channels);
  }
  const Layer& first = group[0];
  const Tensor all_weights = Concatenate(weights, ChannelAxis(first.linear));
  const Tensor all_biases = Concatenate(biases, 0);
  if (!all_weights || (first.bias && !all_biases)) return false;

  Trial trial;
  const Output merged = first.Rebuild(all_weights, all_biases);
  const int rank = first.linear.node.output().facts().rank();
  const std::vector<Output> parts = SplitChannels(Builder(first.end()), merged, rank, sizes);
  if (parts.empty()) return false;
  // Last first, so that the split does not take the name of its first part.
  for (size_t i = group.size(); i-- > 0;) {
    if (!forms::Replace(group[i].end(), parts[i], context)) return false;
  }
  trial.Keep();
  return true;
}

}  // namespace

void FuseSiblings(Graph graph, Context context) {
  std::map<Output, std::vector<Linear>> readers;
  for (const Linear& linear : layers::FindLinears(graph)) {
    const Output input = linear.node.input(0);
    if (input.use_count() > 1 && CanMerge(linear)) readers[input].push_back(linear);
  }
  for (const auto& [input, linears] : readers) {
    if (linears.size() < 2) continue;
    std::map<std::string, std::vector<Layer>> groups;
    for (const Linear& linear : linears) {
      const Layer layer(linear);
      // One that is fetched may be fetched without the others.
      if (layer.end().is_kept() || layer.end().use_count() == 0) continue;
      if (!forms::MustKeepBits(layer.end(), context)) groups[KeyOf(layer)].push_back(layer);
    }
    for (const auto& [key, group] : groups) {
      if (group.size() < 2) continue;
      const Node first = group[0].linear.node;
      const char* counter =
          first.is("Conv2D", "Conv3D") ? "sibling convolutions merged" : "sibling products merged";
      const bool pays = Pays(group);
      const forms::Alternative merged = {
          "merged", pays ? forms::Needs::kNothing : forms::Needs::kMeasurement,
          [&group = group, context] { return Merge(group, context); }};
      if (!forms::Choose(NodesOf(group), {merged}).empty()) {
        context.Count(counter, std::ssize(group));
      } else if (!pays) {
        context.Decline(first,
                        "splitting the result would cost more than merging its siblings saves");
      }
    }
  }
}

}  // namespace grapnel::horizontal
