#include "site.h"

#include <algorithm>

#include <grapnel/sdk/effects.hpp>
#include "loop_values.h"

namespace grapnel::flow {
namespace {

// The attributes that name one function each. A Case has a list instead.
std::vector<std::string_view> FunctionAttrs(Node node) {
  if (node.is("If", "StatelessIf")) return {"then_branch", "else_branch"};
  if (node.is("While", "StatelessWhile")) return {"body", "cond"};
  return {};
}

template <typename T>
std::vector<T> Marked(const std::vector<T>& items, const std::vector<bool>& marks) {
  std::vector<T> chosen;
  for (size_t i = 0; i < items.size(); ++i) {
    if (marks[i]) chosen.push_back(items[i]);
  }
  return chosen;
}

// For each position, and for the end, the number of marks before it.
std::vector<int64_t> Renumbering(const std::vector<bool>& marks) {
  std::vector<int64_t> numbers = {0};
  for (const bool mark : marks) numbers.push_back(numbers.back() + (mark ? 1 : 0));
  return numbers;
}

void NarrowSignature(const std::vector<Node>& nodes, const std::vector<bool>& marks) {
  for (int64_t index = 0, old = 0; const Node node : nodes) {
    marks[old++] ? node.SetAttr("index", Attr::Int(index++)) : node.Remove();
  }
}

}  // namespace

std::optional<Site> Site::Of(Node node) {
  std::vector<std::string_view> names;
  if (node.is("Case", "StatelessCase")) names = node.attr("branches").functions();
  for (const std::string_view attr : FunctionAttrs(node)) {
    names.push_back(node.attr(attr).function());
  }
  if (names.empty()) return {};
  Site site(node, {}, node.is("While", "StatelessWhile") ? 0 : 1);
  const std::vector<Output> inputs = node.inputs();
  for (const std::string_view name : names) {
    const Graph function = Model().FindFunction(name);
    if (!function || function.is_opaque()) return {};
    std::vector<Output> outputs = node.outputs();
    if (site.is_loop() && !site.functions_.empty()) {
      const std::vector<Node> results = function.results();
      if (results.size() != 1 || !results[0]) return {};
      outputs = results[0].inputs();
    }
    if (!functions::Fits(function, std::span(inputs).subspan(site.first_argument_), outputs)) {
      return {};
    }
    site.functions_.push_back(function);
  }
  return site;
}

void Site::Own(functions::CallGraph& calls) {
  const auto is_shared = [&](Graph function) { return calls.is_shared(function); };
  if (std::ranges::none_of(functions_, is_shared)) return;
  std::vector<std::string_view> names;
  for (Graph& function : functions_) {
    if (is_shared(function)) {
      function = Model().AddFunction(function.name(), function);
      for (const Node caller : functions::CallersIn(function)) calls.Note(caller, 1);
    }
    names.push_back(function.name());
  }
  calls.Note(node_, -1);
  const std::vector<Graph> originals = node_.callees();
  const std::vector<std::string_view> attrs = FunctionAttrs(node_);
  if (attrs.empty()) node_.SetAttr("branches", Attr::Functions(names));
  for (size_t i = 0; i < attrs.size(); ++i) node_.SetAttr(attrs[i], Attr::Function(names[i]));
  calls.Note(node_, 1);
  for (const Graph original : originals) calls.RemoveIfUnnamed(original);
}

void Site::Narrow(const std::vector<bool>& arguments, const std::vector<bool>& outputs) const {
  for (const Graph function : producers()) NarrowSignature(function.results(), outputs);
  for (const Graph function : functions_) NarrowSignature(function.arguments(), arguments);

  const std::vector<int64_t> ports = Renumbering(outputs);
  for (const Use& use : node_.uses()) use.reader.SetInput(use.slot, node_.output(ports[use.port]));
  std::vector<Output> inputs;
  std::vector<Node> dropped;
  for (size_t slot = 0; const Output input : node_.inputs()) {
    if (slot < first_argument_ || arguments[slot - first_argument_]) {
      inputs.push_back(input);
    } else {
      if (functions::IsWorthWaitingFor(input)) node_.AddControlInput(input.Anchor());
      dropped.push_back(input.node());
    }
    ++slot;
  }
  NarrowAttrs(arguments, outputs);
  node_.SetInputs(inputs);
  std::ranges::for_each(dropped, RemoveIfUnread);
}

void Site::NarrowAttrs(const std::vector<bool>& arguments, const std::vector<bool>& outputs) const {
  const auto narrow_types = [&](std::string_view name, const std::vector<bool>& marks) {
    node_.SetAttr(name, Attr::Types(Marked(node_.attr(name).types(), marks)));
  };
  narrow_types(is_loop() ? "T" : "Tin", arguments);
  if (!is_loop()) narrow_types("Tout", outputs);
  if (const std::vector<Shape> shapes = node_.attr("output_shapes").shapes(); !shapes.empty()) {
    const bool fits = shapes.size() == outputs.size();
    node_.SetAttr("output_shapes", fits ? Attr::Shapes(Marked(shapes, outputs)) : Attr());
  }
  if (const Attr count = node_.attr("_num_original_outputs")) {
    const int64_t end = std::clamp<int64_t>(count.integer(), 0, std::ssize(outputs));
    node_.SetAttr("_num_original_outputs", Attr::Int(Renumbering(outputs)[end]));
  }
  if (const Attr read_only = node_.attr("_read_only_resource_inputs")) {
    std::vector<bool> inputs(first_argument_, true);
    inputs.insert(inputs.end(), arguments.begin(), arguments.end());
    const std::vector<int64_t> numbers = Renumbering(inputs);
    std::vector<int64_t> slots;
    for (const int64_t slot : read_only.ints()) {
      if (slot >= 0 && slot < std::ssize(inputs) && inputs[slot]) slots.push_back(numbers[slot]);
    }
    node_.SetAttr("_read_only_resource_inputs", Attr::Ints(slots));
  }
}

std::vector<Node> Site::AddInvariants(const std::vector<Output>& values) const {
  std::vector<Output> inputs = node_.inputs();
  std::vector<Node> arguments;
  for (const Output value : values) {
    const std::vector<NamedAttr> attrs = {{"T", Attr::Type(value.type())},
                                          {"index", Attr::Int(std::ssize(inputs))}};
    functions_[1].Add("invariant", "_Arg", {}, attrs);
    arguments.push_back(functions_[0].Add("invariant", "_Arg", {}, attrs));
    functions_[0].Add("invariant_result", "_Retval", {arguments.back()}, attrs);
    inputs.push_back(value);
  }
  if (std::vector<Shape> shapes = node_.attr("output_shapes").shapes(); !shapes.empty()) {
    shapes.resize(inputs.size(), Shape::Unknown());
    node_.SetAttr("output_shapes", Attr::Shapes(shapes));
  }
  node_.SetInputs(inputs);
  return arguments;
}

std::vector<Site> SitesAmong(const std::vector<Node>& nodes) {
  std::vector<Site> sites;
  for (const Node node : nodes) {
    if (std::optional<Site> site = Site::Of(node)) sites.push_back(*std::move(site));
  }
  return sites;
}

std::vector<Site> SitesIn(Graph graph) {
  return SitesAmong(
      graph.NodesWithOp("If", "StatelessIf", "Case", "StatelessCase", "While", "StatelessWhile")
          .list());
}

std::optional<bool> Enters(const Site& loop) {
  return FirstPredicate(loop.functions()[1].results()[0].input(0), [&](Node node) {
    return node.is("_Arg") ? loop.argument(node.attr("index").integer()) : Output();
  });
}

bool StopsAfterOneTrip(const Site& loop) {
  const auto by_index = [](auto value_at) -> GivenValue {
    return [value_at](Node node) {
      return node.is("_Arg") ? std::optional(value_at(node.attr("index").integer())) : std::nullopt;
    };
  };
  const GivenValue first = by_index([&](size_t index) { return loop.argument(index).constant(); });
  const GivenValue second = by_index([&](size_t index) {
    return ValueFrom(loop.functions()[0].results()[index].input(0), first);
  });
  return ScalarOf(ValueFrom(loop.functions()[1].results()[0].input(0), second)) == 0;
}

}  // namespace grapnel::flow
