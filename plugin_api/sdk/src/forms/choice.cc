#include "grapnel/sdk/choice.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "grapnel/sdk/layers.hpp"

namespace grapnel::forms {
namespace {

constexpr std::string_view kOriginal = "original";
constexpr double kPredictedShare = 0.9;

bool IsComputedFromConstants(Output tensor, int& budget) {
  const Node node = tensor.node();
  if (tensor.constant()) return true;
  if (--budget < 0 || !node.is_pure() || node.input_count() == 0 || node.calls_functions())
    return false;
  for (size_t slot = 0; slot < node.input_count(); ++slot) {
    if (!IsComputedFromConstants(node.input(slot), budget)) return false;
  }
  return true;
}

std::string Joined(List<int64_t> numbers) {
  std::string text;
  for (const int64_t number : numbers)
    text.append(text.empty() ? "" : ",").append(std::to_string(number));
  return text;
}

// Floats are left out, since no speed depends on an epsilon or a slope.
std::string TextOf(Attr attr) {
  if (attr.kind() == GRAPNEL_ATTR_STRING) return std::string(attr.string());
  if (attr.kind() == GRAPNEL_ATTR_BOOL) return attr.boolean() ? "true" : "";
  if (attr.kind() == GRAPNEL_ATTR_TYPE) return std::to_string(static_cast<int32_t>(attr.type()));
  return Joined(attr.ints());
}

// The edges of a region, in terms that still hold once other nodes have taken its place.
class Boundary {
 public:
  explicit Boundary(List<Node> region) : graph_(region[0].graph()) {
    std::map<Node, size_t> places;
    for (const Node node : region) {
      Describe(node, places);
      places.emplace(node, places.size());
    }
    for (const Node node : region) {
      for (const Output output : node.outputs()) AddExit(output, places);
    }
  }

  // Equal for regions of the same ops, attributes and shapes.
  const std::string& text() const { return text_; }

  void HandIn(std::string_view form) const { AddCandidate(text_, form, inputs_, Outputs()); }

  // Of the nodes that now lie between the inputs and the outputs, but for those on constants alone.
  double PredictedSeconds() const {
    double seconds = 0;
    std::set<Node> seen;
    for (std::vector<Output> todo = Outputs(); !todo.empty();) {
      const Output tensor = todo.back();
      todo.pop_back();
      if (std::ranges::count(inputs_, tensor) > 0 || forms::IsComputedFromConstants(tensor) ||
          !seen.insert(tensor.node()).second) {
        continue;
      }
      seconds += CostOf(tensor.node()).seconds;
      std::ranges::copy(tensor.node().inputs(), std::back_inserter(todo));
    }
    return seconds;
  }

 private:
  // An input of a node outside, or else an output of the node that has a kept name.
  struct Exit {
    Node reader;
    std::string name;
    size_t index;
  };

  void Describe(Node node, const std::map<Node, size_t>& places) {
    text_.append(text_.empty() ? "" : " ").append(node.op()).append("(");
    for (const Output input : node.inputs()) {
      text_.append(text_.ends_with('(') ? "" : " ");
      if (const auto place = places.find(input.node()); place != places.end()) {
        text_.append("#").append(std::to_string(place->second));
        continue;
      }
      const bool is_constant = forms::IsComputedFromConstants(input);
      if (!is_constant && std::ranges::count(inputs_, input) == 0) inputs_.push_back(input);
      text_.append(is_constant ? "const<" : "<").append(Joined(input.shape().sizes())).append(">");
      if (const auto values = input.facts().ints()) text_.append("=").append(Joined(*values));
    }
    for (const NamedAttr& attr : node.attrs()) {
      const std::string value = attr.name.starts_with('_') ? "" : TextOf(attr.value);
      if (!value.empty()) text_.append(" ").append(attr.name).append("=").append(value);
    }
    text_.append(")");
  }

  void AddExit(Output output, const std::map<Node, size_t>& places) {
    for (const Use& use : output.uses()) {
      if (places.contains(use.reader)) continue;
      exits_.push_back({use.reader, {}, use.slot});
      return;
    }
    if (output.is_kept()) exits_.push_back({{}, std::string(output.node().name()), output.port()});
  }

  std::vector<Output> Outputs() const {
    std::vector<Output> outputs;
    outputs.reserve(exits_.size());
    for (const Exit& exit : exits_) {
      outputs.push_back(exit.reader ? exit.reader.input(exit.index)
                                    : graph_.Find(exit.name).output(exit.index));
    }
    return outputs;
  }

  Graph graph_;
  std::string text_;
  std::vector<Output> inputs_;
  std::vector<Exit> exits_;
};

void HandInAll(const Boundary& boundary, List<Alternative> alternatives) {
  boundary.HandIn(kOriginal);
  for (const Alternative& alternative : alternatives) {
    const Trial undone;
    if (alternative.apply()) boundary.HandIn(alternative.name);
  }
}

// Those that are worth trying, best first. One that ties with the original counts as unmeasured.
std::vector<std::pair<const Alternative*, Needs>> Ranked(Node place, const Boundary& boundary,
                                                         List<Alternative> alternatives) {
  const std::optional<double> original = MeasuredSeconds(place, boundary.text(), kOriginal);
  std::multimap<double, const Alternative*> faster;
  std::vector<std::pair<const Alternative*, Needs>> ranked;
  for (const Alternative& alternative : alternatives) {
    const std::optional<double> seconds =
        original ? MeasuredSeconds(place, boundary.text(), alternative.name) : std::nullopt;
    if (seconds && seconds < original) faster.emplace(*seconds, &alternative);
    if ((!seconds || seconds == original) && alternative.needs != Needs::kMeasurement)
      ranked.emplace_back(&alternative, alternative.needs);
  }
  for (auto entry = faster.rbegin(); entry != faster.rend(); ++entry)
    ranked.emplace(ranked.begin(), entry->second, Needs::kNothing);
  return ranked;
}

}  // namespace

std::string_view Choose(List<Node> region, List<Alternative> alternatives) {
  if (region.empty() || alternatives.empty()) return {};
  const Boundary boundary(region);
  if (WantsCandidates()) HandInAll(boundary, alternatives);
  for (const auto& [alternative, needs] : Ranked(region[0], boundary, alternatives)) {
    const double before = needs == Needs::kPrediction ? boundary.PredictedSeconds() : 0;
    Trial trial;
    if (!alternative->apply()) continue;
    if (needs == Needs::kPrediction && boundary.PredictedSeconds() >= kPredictedShare * before)
      continue;
    trial.Keep();
    return alternative->name;
  }
  return {};
}

bool IsComputedFromConstants(Output tensor) {
  constexpr int kMostOps = 16;
  int budget = kMostOps;
  return IsComputedFromConstants(tensor, budget);
}

std::vector<Node> WithEpilogue(Node linear) {
  std::vector<Node> layer = {linear};
  const Node bias_add = layers::OnlyReader(linear);
  if (bias_add.is("BiasAdd") && bias_add.input(0).node() == linear &&
      !layers::IsChannelsFirst(bias_add) && IsComputedFromConstants(bias_add.input(1))) {
    layer.push_back(bias_add);
  }
  const Node activation = layers::OnlyReader(layer.back());
  if (layers::IsActivation(activation)) layer.push_back(activation);
  return layer;
}

Output CopyEpilogue(List<Node> layer, Output value, Output bias) {
  for (const Node node : layer.subspan(1)) {
    value = bias && node.is("BiasAdd") ? Builder(node).Copy(node, {value, bias})
                                       : layers::CopyWithInput(node, 0, value);
  }
  return value;
}

}  // namespace grapnel::forms
