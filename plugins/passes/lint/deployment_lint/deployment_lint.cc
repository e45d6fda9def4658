// Reports what stops a model from being deployed, and edits nothing.
//
// It looks only at what a server runs: what the fetches, signatures and initializers need, and the
// functions that those call. A saver's pins and a training signature's gradients do not count.
// Nodes that break one rule in one way give one finding.

#include <algorithm>
#include <grapnel/plugin.hpp>
#include <grapnel/sdk/walks.hpp>
#include <map>
#include <set>

#include "training_ops.h"

namespace grapnel::lint {
namespace {

enum class Rule { kTraining, kAssertion, kPython, kUnknownOp, kDevice, kAbsolutePath };
constexpr const char* kRuleNames = "training assertion python unknown_op device absolute_path";

std::string_view NameOf(Rule rule) {
  std::string_view names = kRuleNames;
  for (int skipped = 0; skipped < static_cast<int>(rule); ++skipped)
    names.remove_prefix(names.find(' ') + 1);
  return names.substr(0, names.find(' '));
}

std::vector<Node> ServedNodes(Model model) {
  std::vector<Node> roots = model.EntryPoints(GRAPNEL_ENTRY_SERVED);
  std::ranges::copy(model.EntryPoints(GRAPNEL_ENTRY_INITIALIZER), std::back_inserter(roots));
  // A loader feeds the path of an asset, so the one in the graph is never opened.
  const NodeSet needed = Ancestors(roots, [](Node node) { return node.op() == "_Feed"; });
  std::vector<Node> nodes = model.main().Nodes().list();
  std::erase_if(nodes, [&](Node node) { return !needed.contains(node); });
  std::set<Graph> called;
  for (size_t next = 0; next < nodes.size(); ++next) {
    for (const Graph callee : nodes[next].callees()) {
      if (called.insert(callee).second)
        std::ranges::copy(callee.Nodes().list(), std::back_inserter(nodes));
    }
  }
  return nodes;
}

// With a folder in it, since "/" and "/2" are more often text than files.
bool IsAbsolutePath(std::string_view text) {
  constexpr size_t kLongest = 4096;
  if (text.size() > kLongest || text.find_first_of("\n\0", 0, 2) != std::string_view::npos)
    return false;
  if (text.starts_with("/job:") || text.starts_with("/device:")) return false;
  const bool has_drive =
      text.size() > 3 && (text.substr(1, 2) == ":\\" || text.substr(1, 2) == ":/");
  return has_drive || text.starts_with("file:///") ||
         (text.starts_with('/') && text.find('/', 2) != std::string_view::npos);
}

// The first among its attributes, or nothing. A long list is taken for a vocabulary, unless an op
// with state reads it.
std::string_view AbsolutePathIn(Node node) {
  constexpr int64_t kLongestList = 16;
  for (const auto& [name, value] : node.own_attrs()) {
    if (name.starts_with('_') || name == "frame_name" || name == "shared_name") continue;
    std::vector<std::string_view> texts = value.strings();
    if (const Tensor tensor = value.tensor(); tensor && tensor.type() == DType::kString) {
      const bool counts = tensor.elements() <= kLongestList ||
                          std::ranges::any_of(Successors(node), &Node::is_stateful);
      for (int64_t i = 0; counts && i < tensor.stored(); ++i) texts.push_back(tensor.string(i));
    }
    if (const auto path = std::ranges::find_if(texts, IsAbsolutePath); path != texts.end())
      return *path;
  }
  return {};
}

// An op with state of which no more is known has every effect, checks among them.
bool IsAssertion(std::string_view op) {
  return Model().OpHas(op, GRAPNEL_TRAIT_CHECKS) && !Model().OpHas(op, GRAPNEL_TRAIT_WRITES);
}

// Every machine has this one.
bool IsLocalProcessor(std::string_view device) {
  return device == "/cpu:0" || device == "/CPU:0" || device == "/device:CPU:0" ||
         device == "/device:CPU:*";
}

class Findings {
 public:
  void Add(Rule rule, Node node, std::string text, Severity severity = Severity::kWarning) {
    const auto [entry, is_new] = index_.try_emplace({rule, text}, groups_.size());
    if (is_new) groups_.push_back({rule, severity, node, std::move(text)});
    ++groups_[entry->second].nodes;
  }

  void Report(Context context, List<Rule> ignored, List<Rule> errors) const {
    for (const Group& group : groups_) {
      if (std::ranges::count(ignored, group.rule) > 0) continue;
      const std::string more = " (and " + std::to_string(group.nodes - 1) + " more)";
      context.Report(std::ranges::count(errors, group.rule) > 0 ? Severity::kError : group.severity,
                     NameOf(group.rule), group.first,
                     group.nodes > 1 ? group.text + more : group.text);
    }
  }

 private:
  struct Group {
    Rule rule;
    Severity severity;
    Node first;
    std::string text;
    int64_t nodes = 0;
  };

  std::vector<Group> groups_;
  std::map<std::pair<Rule, std::string>, size_t> index_;
};

void CheckOp(Node node, Findings& findings) {
  const auto add = [&](Rule rule, const char* text) {
    findings.Add(rule, node, std::string(node.op()) + text);
  };
  if (IsOptimizerUpdate(node.op())) {
    add(Rule::kTraining, " trains a variable on every run");
  } else if (IsGradient(node.op())) {
    add(Rule::kTraining, " computes a gradient, which few runtimes for inference can");
  } else if (node.is_opaque()) {
    add(Rule::kUnknownOp, " is not known in this form, so the server may lack its kernel");
  } else if (node.is("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3") &&
             node.attr("is_training").boolean()) {
    add(Rule::kTraining, " has is_training set, so it normalizes by the batch at hand");
  } else if (IsAssertion(node.op())) {
    add(Rule::kAssertion, " can fail a request; strip_debug removes it");
  } else if (node.is("PyFunc", "PyFuncStateless", "EagerPyFunc")) {
    add(Rule::kPython, " calls a function that lives only in the Python process that built it");
  }
}

struct DeploymentLint {
  static constexpr auto kName = "deployment_lint";
  static constexpr auto kSummary = "Reports what would stop the model from being deployed.";

  std::vector<Rule> ignore;
  std::vector<Rule> errors;
  std::vector<std::string_view> allowed_ops;

  void Describe(Options& options) {
    options.AddEnum("ignore", ignore, "The rules to say nothing of.", kRuleNames);
    options.AddEnum("errors", errors, "The rules whose findings are errors.", kRuleNames);
    options.Add("allowed_ops", allowed_ops, "Ops that the server is known to run.");
  }

  void Run(Model model, Context context) const {
    Findings findings;
    for (const Node node : ServedNodes(model)) {
      if (std::ranges::count(allowed_ops, node.op()) == 0) CheckOp(node, findings);
      if (const std::string_view device = node.device(); !device.empty()) {
        findings.Add(Rule::kDevice, node, "is pinned to " + std::string(device),
                     IsLocalProcessor(device) ? Severity::kNote : Severity::kWarning);
      }
      if (const std::string_view path = AbsolutePathIn(node); !path.empty()) {
        findings.Add(Rule::kAbsolutePath, node,
                     "names " + std::string(path) + ", which the server may not have");
      }
    }
    findings.Report(context, ignore, errors);
  }
};

}  // namespace
}  // namespace grapnel::lint

GRAPNEL_PLUGIN("deployment_lint", "1.0", grapnel::lint::DeploymentLint)
