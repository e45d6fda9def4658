#include "functions.h"

#include <algorithm>
#include <grapnel/sdk/forms.hpp>

#include "attributes.h"
#include "nodes.h"

namespace grapnel {
namespace {

// Python's name for an argument. Only the saved objects, which pin their functions, go by it.
constexpr std::string_view kArgumentName = "_user_specified_name";

// The ops and edges of a body, with nodes spelt as their positions so that names do not matter.
std::vector<uint64_t> Outline(const std::vector<Node>& body) {
  NodeMap<uint64_t> positions;
  for (size_t i = 0; i < body.size(); ++i) positions[body[i]] = i;
  std::vector<uint64_t> words;
  for (const Node node : body) {
    const std::vector<Node> controls = node.control_inputs();
    words.insert(words.end(), {reinterpret_cast<uintptr_t>(node.op().data()), node.input_count(),
                               controls.size(), node.is_control_output()});
    for (const Output input : node.inputs()) {
      words.insert(words.end(), {positions[input.node()], input.port()});
    }
    for (const Node source : controls) words.push_back(positions[source]);
    std::sort(words.end() - std::ssize(controls), words.end());
  }
  return words;
}

// The nodes in the order in which a search from the signature meets them. Unlike the graph's own
// order, it does not depend on the edits that led to this body.
std::vector<Node> BodyOf(Graph function) {
  std::vector<Node> body;
  NodeMap<bool> is_listed;
  const auto list = [&](Node node) {
    if (!std::exchange(is_listed[node], true)) body.push_back(node);
  };
  size_t next = 0;
  const auto list_from = [&](const auto& roots) {
    for (const Node root : roots) {
      for (list(root); next < body.size(); ++next) {
        const Node node = body[next];
        for (const Output input : node.inputs()) list(input.node());
        for (const Node source : node.control_inputs()) list(source);
      }
    }
  };
  list_from(function.arguments());
  list_from(function.results());
  list_from(function.Nodes());
  return body;
}

uint64_t Hash(Graph function) {
  uint64_t hash = HashAttrs(function.attrs());
  for (const Node node : BodyOf(function)) {
    hash = Mix(Mix(hash, node.device()), HashAttrs(AttrsWithout(node, kArgumentName)));
  }
  return hash;
}

bool Same(Graph a, Graph b) {
  const std::vector<Node> first = BodyOf(a);
  const std::vector<Node> second = BodyOf(b);
  return SameAttrs(a.attrs(), b.attrs()) && Outline(first) == Outline(second) &&
         std::ranges::equal(first, second, [](Node x, Node y) {
           return x.device() == y.device() &&
                  SameAttrs(AttrsWithout(x, kArgumentName), AttrsWithout(y, kArgumentName));
         });
}

// Whether TensorFlow may look `function` up by something other than a call.
bool HasRelatives(Graph function) {
  return function.has_gradient() || function.attr("api_implements") ||
         function.attr("forward_function_name") || function.attr("backward_function_name");
}

// Those that a node calls, and those that an unknown op may name in a plain string.
std::set<Graph> NamedFunctions(Model model) {
  std::set<Graph> named;
  for (const Graph graph : model.graphs()) {
    for (const Node node : graph.Nodes()) {
      if (node.calls_functions())
        std::ranges::copy(node.callees(), std::inserter(named, named.end()));
      if (!node.is_opaque()) continue;
      for (const NamedAttr& attr : node.own_attrs()) {
        for (const std::string_view text : attr.value.strings())
          named.insert(model.FindFunction(text));
      }
    }
  }
  return named;
}

}  // namespace

std::vector<Graph> CalleesFirst(Model model) {
  std::map<Graph, std::vector<Graph>> callers;
  std::map<Graph, size_t> waiting;
  std::vector<Graph> order;
  for (const Graph function : model.functions()) {
    for (const Node node : function.Nodes()) {
      if (!node.calls_functions()) continue;
      for (const Graph callee : node.callees()) {
        callers[callee].push_back(function);
        ++waiting[function];
      }
    }
    if (!waiting.contains(function)) order.push_back(function);
  }
  // Equal functions have equally deep calls, so they share a level.
  for (size_t next = 0; next < order.size();) {
    std::stable_partition(order.begin() + static_cast<ptrdiff_t>(next), order.end(),
                          [](Graph function) { return function.is_pinned(); });
    for (const size_t end = order.size(); next < end; ++next) {
      for (const Graph caller : callers[order[next]]) {
        if (--waiting[caller] == 0) order.push_back(caller);
      }
    }
  }
  for (const auto& [function, calls] : waiting) {
    if (calls > 0) order.push_back(function);
  }
  return order;
}

FunctionMerger::FunctionMerger() {
  if (!Model().is_trainable()) return;
  for (const Graph graph : Model().graphs()) {
    for (const Node node : graph.Nodes()) {
      if (forms::MustOwnFunctions(node))
        std::ranges::copy(node.callees(), std::inserter(owned_, owned_.end()));
    }
  }
}

void FunctionMerger::RedirectCalls(Graph graph) {
  for (const Node loop : graph.NodesWithOp("While", "StatelessWhile")) RedirectLoop(loop);
  if (original_of_.empty()) return;
  for (const Node node : graph.Nodes()) {
    if (node.calls_functions() && !node.is("While", "StatelessWhile")) Redirect(node);
  }
}

void FunctionMerger::Add(Graph function) {
  const std::vector<Node> body = BodyOf(function);
  if (std::ranges::any_of(body, [&](Node node) { return HoldsState(node); })) return;
  shareable_.insert(function);
  if (HasRelatives(function) || owned_.contains(function)) return;
  uint64_t sketch = 0;
  for (const uint64_t word : Outline(body)) sketch = Mix(sketch, word);
  const Graph original = originals_.Find(function, sketch, Hash, Same);
  if (original != function && !function.is_pinned()) original_of_[function] = original;
}

void FunctionMerger::RemoveDuplicates(Context context) const {
  if (original_of_.empty()) return;
  const std::set<Graph> named = NamedFunctions(Model());
  for (const auto& [duplicate, original] : original_of_) {
    if (named.contains(duplicate)) continue;
    Model().RemoveFunction(duplicate);
    context.Count("functions merged");
  }
}

// A seeded random op, for one, counts its draws in its kernel: two functions that each give the
// first draw would give the first and the second if they were one.
bool FunctionMerger::HoldsState(Node node) const {
  if (node.is_opaque() || node.has(GRAPNEL_TRAIT_DATASET)) return true;
  if (node.calls_functions()) {
    return !std::ranges::all_of(node.callees(), [&](Graph f) { return shareable_.contains(f); });
  }
  return node.has(GRAPNEL_TRAIT_DRAWS | GRAPNEL_TRAIT_VARIABLE);
}

Graph FunctionMerger::OriginalOf(std::string_view name) const {
  const auto found = original_of_.find(Model().FindFunction(name));
  return found != original_of_.end() ? found->second : Graph();
}

void FunctionMerger::Redirect(Node call) const {
  if (const Graph original = OriginalOf(call.op())) {
    if (call.is_rewritable()) call.Mutate(original.name(), call.inputs());
    return;
  }
  for (const auto& [name, value] : call.own_attrs()) {
    std::vector<std::string_view> names = value.functions();
    const auto encode = [&, is_list = value.is_list()] {
      return is_list ? Attr::Functions(names) : Attr::Function(names[0]);
    };
    // A name that comes with attributes of its own cannot be rewritten without losing them.
    if (names.empty() || encode() != value) continue;
    for (std::string_view& callee : names) {
      if (const Graph original = OriginalOf(callee)) callee = original.name();
    }
    call.SetAttr(name, encode());
  }
}

// TFLite's converter fails on two loops that share one function and not the other.
void FunctionMerger::RedirectLoop(Node loop) {
  constexpr std::array<std::string_view, 2> kNames = {"cond", "body"};
  std::array<Graph, 2> originals;
  std::array<Attr, 2> own;
  for (const size_t i : {0, 1}) {
    own[i] = loop.attr(kNames[i]);
    const std::string_view name = own[i].function();
    originals[i] = OriginalOf(name) ? OriginalOf(name) : Model().FindFunction(name);
    if (!originals[i] || Attr::Function(name) != own[i]) return;
  }
  const std::array<Attr, 2>& first = loops_.try_emplace(originals, own).first->second;
  for (const size_t i : {0, 1}) {
    if (first[i] != own[i]) loop.SetAttr(kNames[i], first[i]);
  }
}

}  // namespace grapnel
