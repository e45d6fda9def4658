#include "weights.h"

#include <algorithm>
#include <grapnel/sdk/choice.hpp>
#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>

namespace grapnel::compression {
namespace {

// A node takes about this much, beside its name and the names of its inputs.
constexpr int64_t kNodeBytes = 64;

bool LooksUpRows(const Use& use) {
  const Node reader = use.reader;
  if (use.slot != 0 || !reader.is_rewritable()) return false;
  return reader.is("Gather") || (reader.is("GatherV2") && reader.input(2).facts().scalar() == 0 &&
                                 reader.attr("batch_dims").integer() == 0);
}

// As its first reader sees them, or else along the last axis.
Channels ChannelsOf(Tensor value, const Use& use) {
  if (const auto linear = layers::AsLinear(use.reader); linear && linear->weights_slot == use.slot)
    return {linear->channels, linear->run, true};
  if (value.rank() < 2) return {};
  if (LooksUpRows(use)) return {value.dims()[0], value.elements() / value.dims()[0]};
  return {value.dims().back(), 1};
}

std::optional<Weight> AsWeight(Node constant, Context context) {
  const Tensor value = constant.output().constant();
  if (!value || value.type() != DType::kFloat || value.stored() != value.elements()) return {};
  const int64_t node_bytes = kNodeBytes + 2 * std::ssize(constant.name());
  Weight weight = {constant, std::ssize(value.stored_bytes())};
  const std::vector<Use> uses = constant.uses();
  if (weight.bytes <= 4 * node_bytes || uses.empty() || !constant.is_removable()) return {};
  if (forms::MustKeepBits(constant, context)) return {};
  weight.decodes_rows = weight.bytes >= forms::kMostFoldedBytes && value.rank() >= 2 &&
                        std::ranges::all_of(uses, LooksUpRows);
  int64_t least = weight.bytes;
  for (const Encoding& form : {AsHalves(value), AsBytes(value, ChannelsOf(value, uses[0]))}) {
    const int64_t bytes = form.codes ? form.bytes() + (form.scales ? 3 : 1) * node_bytes : least;
    if (bytes < least) weight.forms.push_back(form);
    least = std::min(least, bytes);
  }
  if (!weight.forms.empty()) return weight;
  context.Remark(constant, "it is not finite, or past the range of float16");
  return {};
}

Output RowsOf(Output table, Node lookup) {
  std::vector<Output> inputs = lookup.inputs();
  inputs[0] = table;
  return Builder(lookup).Copy(lookup, inputs, {{"Tparams", Attr::Type(table.type())}});
}

// The mark keeps constant_folding from undoing this.
std::vector<Node> Decode(const Builder& build, Output codes, Output scales) {
  const Node floats = build.Op("Cast", {codes}, {{"DstT", Attr::Type(DType::kFloat)}});
  floats.Protect();
  floats.SetAttr("_grapnel_decodes", Attr::Bool(true));
  if (!scales) return {floats};
  return {floats, build.Op("Mul", {floats, scales})};
}

}  // namespace

std::vector<Weight> FindWeights(Model model, Context context) {
  std::vector<Weight> weights;
  for (const Graph graph : model.graphs()) {
    for (const Node constant : graph.NodesWithOp("Const")) {
      if (auto weight = AsWeight(constant, context)) weights.push_back(*std::move(weight));
    }
  }
  std::ranges::stable_sort(weights, std::greater(), &Weight::bytes);
  return weights;
}

bool HasCompressedWeights(Model model) {
  for (const Graph graph : model.graphs()) {
    for (const Node cast : graph.NodesWithOp("Cast")) {
      if (cast.own_attr("_grapnel_decodes")) return true;
    }
  }
  return false;
}

std::vector<Node> Store(const Weight& weight, const Encoding& form) {
  const Graph graph = weight.constant.graph();
  const Builder build(weight.constant);
  Trial trial;
  const Output codes = build.Const(form.codes);
  const Output scales = form.scales ? build.Const(form.scales) : Node();
  std::vector<Node> decoders;
  if (!weight.decodes_rows) {
    decoders = Decode(build, codes, scales);
    if (!graph.Replace(weight.constant, decoders.back())) return {};
  }
  for (const Use& use : weight.decodes_rows ? weight.constant.uses() : std::vector<Use>()) {
    decoders = Decode(Builder(use.reader), RowsOf(codes, use.reader),
                      scales ? RowsOf(scales, use.reader) : Output());
    if (!graph.Replace(use.reader, decoders.back())) return {};
  }
  trial.Keep();
  return decoders;
}

}  // namespace grapnel::compression
