// Replaces calls by the bodies of their functions, so that other passes see across them.
//
//   y = PartitionedCall(x) {f: @negate}  ->  y/n = Neg(x)
//
// functions/splicer.h says how effects, branches and loops are kept, and functions/marks.h what is
// never inlined.
//
// Each function is judged once, callees first, by what its copies would add to the file with its
// own calls inlined. That bounds the growth for each function, however deep calls nest, and rests
// on nothing but the model, so a second run agrees with the first. The copying then goes callers
// first, so that no node is copied into a body that is itself about to be copied away.
#include <grapnel/plugin.hpp>
#include <map>
#include <set>

#include <grapnel/sdk/call_graph.hpp>
#include <grapnel/sdk/inlining.hpp>

namespace grapnel::functions {
namespace {

struct Limits {
  int64_t max_growth_bytes = int64_t{1} << 19;
  int64_t max_pinned_growth_bytes = 0;
};

// The function that `node` does nothing but call, or none.
Graph CalleeOf(Node node) {
  if (node.is("PartitionedCall", "StatefulPartitionedCall")) {
    return Model().FindFunction(node.attr("f").function());
  }
  return node.is_opaque() ? Graph() : Model().FindFunction(node.op());
}

class Inliner {
 public:
  Inliner(Model model, Context context, Limits limits)
      : model_(model), context_(context), limits_(limits), calls_(model) {}

  // Returns whether a call was inlined.
  bool Run() {
    for (const Graph graph : calls_.reachable()) {
      if (graph.is_function()) verdicts_[graph] = Judge(graph);
    }
    for (const Graph root : calls_.roots()) Need(root);
    for (size_t next = 0; next < needed_.size();) InlineInto(needed_[next++]);
    for (const Graph function : inlined_) calls_.RemoveIfUnnamed(function);
    if (!inlined_.empty()) return true;
    for (const auto& [call, obstacle] : declined_) context_.Remark(call, obstacle);
    return false;
  }

 private:
  struct Verdict {
    Obstacle obstacle = "its function is recursive";
    // These count the calls in the body as inlined. A call keeps its own bytes too: it takes time
    // to inline, though its function be empty.
    int64_t bytes = 0;
    bool has_seeded_stream = false;
    bool owns_functions = false;
  };

  Verdict Judge(Graph function) {
    if (calls_.is_recursive(function)) return {};
    const Body body(function);
    Verdict verdict = {body.obstacle, body.bytes, body.has_seeded_stream, body.owns_functions};
    for (const Node node : body.nodes) {
      const Graph callee = node.calls_functions() ? CalleeOf(node) : Graph();
      if (!callee || !verdicts_[callee].obstacle.empty() || !MarkOn(node).empty()) continue;
      verdict.bytes += verdicts_[callee].bytes;
      verdict.has_seeded_stream |= verdicts_[callee].has_seeded_stream;
      verdict.owns_functions |= verdicts_[callee].owns_functions;
    }
    if (!verdict.obstacle.empty()) return verdict;
    if (verdict.has_seeded_stream && calls_.references(function) > 1) {
      verdict.obstacle = "its calls share a stream of seeded random numbers";
    } else if (verdict.owns_functions &&
               (calls_.references(function) > 1 || function.is_pinned())) {
      verdict.obstacle =
          "copies of its loops or branches would share functions, and lose their gradients";
    } else if (!IsAffordable(function, verdict.bytes)) {
      verdict.obstacle = "copies of its function would grow the file too much";
    }
    return verdict;
  }

  bool IsAffordable(Graph function, int64_t bytes) {
    const int64_t calls = calls_.references(function);
    const int64_t copies = function.is_pinned() ? calls : calls - 1;
    const bool is_saved = function.is_pinned() && model_.is_trainable();
    const int64_t limit = is_saved ? limits_.max_pinned_growth_bytes : limits_.max_growth_bytes;
    return copies <= 0 || bytes <= (limit + calls * kNodeBytes) / copies;
  }

  void Need(Graph graph) {
    if (is_needed_.insert(graph).second) needed_.push_back(graph);
  }

  void InlineInto(Graph graph) {
    std::vector<Node> callers = CallersIn(graph);
    if (callers.empty()) return;
    Splicer splicer(graph);
    for (size_t next = 0; next < callers.size(); ++next) {
      const Node caller = callers[next];
      if (TryInline(caller, splicer, callers)) continue;
      for (const Graph callee : caller.callees()) Need(callee);
    }
  }

  // Appends the copied nodes that name functions to `callers`.
  bool TryInline(Node call, Splicer& splicer, std::vector<Node>& callers) {
    const Graph function = CalleeOf(call);
    if (!function) return false;
    if (const Obstacle obstacle = verdicts_[function].obstacle; !obstacle.empty()) {
      return Decline(call, obstacle);
    }
    const Body body(function);
    if (const Obstacle obstacle = splicer.Check(call, body, 0); !obstacle.empty()) {
      return Decline(call, obstacle);
    }
    calls_.Note(call, -1);
    for (const Node copy : splicer.Splice(call, body, 0)) {
      calls_.Note(copy, 1);
      if (copy.calls_functions()) callers.push_back(copy);
    }
    // Only a refused edit leaves the call. The pass has failed then, and must not try it forever.
    if (call.alive() && CalleeOf(call)) return false;
    inlined_.insert(function);
    context_.Count("calls inlined");
    return true;
  }

  bool Decline(Node call, Obstacle obstacle) {
    declined_.emplace_back(call, obstacle);
    return false;
  }

  Model model_;
  Context context_;
  Limits limits_;
  CallGraph calls_;
  std::map<Graph, Verdict> verdicts_;
  // The graphs that will be left when the pass is over.
  std::vector<Graph> needed_;
  std::set<Graph> is_needed_;
  std::set<Graph> inlined_;
  std::vector<std::pair<Node, Obstacle>> declined_;
};

struct InlineFunctions {
  static constexpr auto kName = "inline_functions";
  static constexpr auto kSummary = "Replaces calls by the bodies of their functions.";

  void Describe(Options& options) {
    options.Add("max_growth_bytes", limits.max_growth_bytes,
                "The most that the copies of one function may add to the file.", 0,
                kMaxTensorBytes);
    options.Add("max_pinned_growth_bytes", limits.max_pinned_growth_bytes,
                "The same for a function that the saved objects of a trainable model name.", 0,
                kMaxTensorBytes);
  }

  void Run(Model model, Context context) const {
    while (!model.functions().empty() && Inliner(model, context, limits).Run()) {
    }
  }

  Limits limits;
};

}  // namespace
}  // namespace grapnel::functions

GRAPNEL_PLUGIN("inline_functions", "1.0", grapnel::functions::InlineFunctions)
