#include "host/interpreter/fault.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "host/formats/graph_def.h"
#include "host/formats/listing.h"
#include "host/interpreter/model_copy.h"
#include "host/interpreter/numbers.h"

namespace grapnel::host {
namespace {

constexpr size_t kMostShownNodes = 5;
constexpr size_t kLongestShownNode = 160;
constexpr int64_t kMostShownElements = 8;
// A listing spells out no more.
constexpr int64_t kMostListedElements = 64;

std::vector<NodeId> InOrder(const GraphView& view, const NodeSet& nodes) {
  std::vector<NodeId> ids(nodes.begin(), nodes.end());
  std::ranges::sort(ids, {}, [&](NodeId id) { return view.places[id].position; });
  return ids;
}

// The last few, or just the tensor's name if it is a leaf.
std::string ShowNodes(const GraphView& view, const NodeSet& nodes, Output result) {
  if (!nodes.contains(result.node)) return Concat("`", FormatEdge(view.graph, result), "`");
  std::vector<NodeId> ids = InOrder(view, nodes);
  if (ids.size() > kMostShownNodes)
    std::erase_if(ids, [&](NodeId id) { return id != result.node && view.places[id].is_constant; });
  std::vector<std::string> lines;
  if (ids.size() > kMostShownNodes) lines.emplace_back("...");
  for (const NodeId id : std::span(ids).last(std::min(ids.size(), kMostShownNodes))) {
    std::string& line = lines.emplace_back(ListNode(view.graph, id));
    if (line.size() > kLongestShownNode) line = line.substr(0, kLongestShownNode) + "...";
  }
  return Concat("`", absl::StrJoin(lines, "; "), "`");
}

// Just the element at the place of the error, if it has the result's shape.
std::string ShowInput(const std::string& name, const Tensor& input, const Counterexample& found) {
  const int64_t worst = found.deviation.worst;
  if (input.elements > kMostShownElements && worst >= 0 &&
      std::ranges::equal(input.shape(), found.expected->shape())) {
    return Concat(name, FormatIndex(input.shape(), worst), " = ", FormatElementAt(input, worst));
  }
  std::vector<std::string> elements;
  for (int64_t i = 0; i < std::min(input.elements, kMostShownElements); ++i)
    elements.push_back(FormatElementAt(input, i));
  if (input.elements > kMostShownElements) elements.emplace_back("...");
  return Concat(name, " = ", DTypeName(input.dtype), FormatDims(input.shape()), "[",
                absl::StrJoin(elements, ", "), "]");
}

std::string ShowValues(const Counterexample& found) {
  const Tensor& expected = *found.expected;
  if (!found.actual) return "the result now lies in a branch that is not taken";
  const int64_t worst = found.deviation.worst;
  if (worst < 0) {
    return Concat("the result was ", DTypeName(expected.dtype), FormatDims(expected.shape()),
                  " and is now ", DTypeName(found.actual->dtype),
                  FormatDims(found.actual->shape()));
  }
  return Concat("the result", expected.rank > 0 ? " at " : "", FormatIndex(expected.shape(), worst),
                " was ", FormatElementAt(expected, worst), " and is now ",
                FormatElementAt(*found.actual, worst));
}

void SetValue(NodeData& node, const Tensor& value) {
  node.op = Symbol("Const");
  node.attrs.Set(Symbol("value"),
                 AttrValue::Of(Tensor::View(value.dtype, value.shape(),
                                            std::min(value.stored, kMostListedElements), value.data,
                                            value.shared_from_this())));
}

NodeData StandIn(DType type, const Facts& facts) {
  NodeData node = {.op = Symbol("Placeholder")};
  node.attrs.Set(Symbol("dtype"), AttrValue::Type(type));
  Dims dims = facts.sizes;
  for (int64_t& size : dims) size = IsKnown(size) ? size : -1;
  const grapnel_shape shape = {dims.data(), static_cast<int32_t>(dims.size())};
  if (const TensorPtr value = TensorOf(facts, type)) {
    SetValue(node, *value);
  } else if (facts.has_rank) {
    node.attrs.Set(Symbol("shape"), AttrValue::FromItems(GRAPNEL_ATTR_SHAPE, false, &shape, 1));
  }
  return node;
}

}  // namespace

std::string DescribeFault(const Pairing& pairing, const Fragment& fragment,
                          const Counterexample& found) {
  const Graph& graph = pairing.before.graph;
  std::vector<std::string> inputs;
  for (size_t i = fragment.leaves.size(); i-- > 0 && inputs.size() < kMostShownNodes;) {
    if (found.inputs[i])
      inputs.push_back(
          ShowInput(FormatEdge(graph, fragment.leaves[i].tensor), *found.inputs[i], found));
  }
  return Concat(graph.is_function() ? Concat("in function ", Quoted(graph.data().name), ", ") : "",
                ShowNodes(pairing.before, fragment.old_nodes, fragment.pair.before), " became ",
                ShowNodes(pairing.after, fragment.new_nodes, fragment.pair.after), "; ",
                inputs.empty() ? "" : Concat("with ", absl::StrJoin(inputs, " and "), ", "),
                ShowValues(found));
}

std::string ListAsCase(const Pairing& pairing, const Fragment& fragment, Inference& facts) {
  const Graph& source = pairing.before.graph;
  Model model(source.model().ops());
  Graph& graph = model.main();
  const auto add = [&](NodeData node, std::string name) {
    std::ranges::replace(name, ':', '_');
    while (name == "out" || graph.Find(name) != kNoNode) name += '_';
    node.name = model.Save(name);
    return graph.Add(std::move(node));
  };
  std::map<Output, NodeId> stand_ins;
  absl::flat_hash_map<NodeId, NodeId> copies;
  const auto copy_of = [&](Output edge) -> Output {
    const auto found = stand_ins.find(edge);
    return found != stand_ins.end() ? Output{found->second}
                                    : Output{copies.at(edge.node), edge.port};
  };
  for (auto leaf = fragment.leaves.rbegin(); leaf != fragment.leaves.rend(); ++leaf)
    stand_ins[leaf->tensor] =
        add(StandIn(leaf->type, *facts.Of(leaf->tensor)), FormatEdge(source, leaf->tensor));
  for (const NodeId id : InOrder(pairing.before, fragment.old_nodes)) {
    NodeData node = {.op = source[id].op, .input_count = source[id].input_count};
    for (const auto& [name, value] : source[id].attrs) {
      if (!name.view().starts_with('_')) node.attrs.Set(name, value);
    }
    if (const Tensor* value = source[id].constant()) SetValue(node, *value);
    for (const Output edge : source[id].edges) {
      if (edge.port != kControlPort || copies.contains(edge.node))
        node.edges.emplace_back(copy_of(edge));
    }
    copies[id] = add(std::move(node), std::string(source[id].name));
  }
  NodeData out = {.name = "out",
                  .op = Symbol("Identity"),
                  .edges = {copy_of(fragment.pair.before)},
                  .input_count = 1};
  out.attrs.Set(Symbol("T"), AttrValue::Type(WithoutRef(graph.TypeOf(out.edges[0]))));
  graph.Add(std::move(out));
  CopyCallees(source.model(), model);
  return WriteListing(model);
}

}  // namespace grapnel::host
