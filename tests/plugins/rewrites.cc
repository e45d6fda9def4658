// Passes that make whatever edit their options spell out, right or wrong.

#include <grapnel/plugin.hpp>

namespace {

using namespace grapnel;

// `$` is the node, `$10` is input 0 of its input 1, `Sub(a;b)` is a new node, and `2.5` a float.
Output Build(std::string_view& text, Node node) {
  const std::string word(text.substr(0, text.find_first_of("(;)")));
  text.remove_prefix(word.size());
  if (word.starts_with('$')) {
    Output tensor = node.output();
    for (const char slot : word.substr(1)) tensor = tensor.node().input(slot - '0');
    return tensor;
  }
  if (!text.starts_with('(')) return Builder(node).Const(Tensor::Scalar(std::stof(word)));
  std::vector<Output> inputs;
  while (!text.starts_with(')')) inputs.push_back(Build(text = text.substr(1), node));
  text.remove_prefix(1);
  return Builder(node).Op(word, inputs);
}

struct Rewrite {
  static constexpr auto kName = "rewrite";
  static constexpr auto kSummary = "Replaces nodes as its options say.";

  std::string_view rules = "AddV2=Sub($10;$0)";
  void Describe(Options& options) {
    options.Add("rules", rules,
                "Such as `Neg=Abs($0)`, joined by spaces. Each names an op or a node.");
  }

  void Run(Graph graph, Context /*context*/) const {
    for (std::string_view rest = rules; !rest.empty(); rest.remove_prefix(rest.empty() ? 0 : 1)) {
      const std::string_view rule = rest.substr(0, rest.find(' '));
      rest.remove_prefix(rule.size());
      const std::string_view target = rule.substr(0, rule.find('='));
      for (const Node node : graph.Nodes().list()) {
        std::string_view text = rule.substr(target.size() + 1);
        if (node.op() == target || node.name() == target) graph.Replace(node, Build(text, node));
      }
    }
  }
};

struct Lossy : Rewrite {
  static constexpr auto kName = "lossy";
  static constexpr auto kGivesUp = "Anything.";
};

struct Rounding : Rewrite {
  static constexpr auto kName = "rounding";
  static constexpr GivesUp kGivesUp = {GRAPNEL_GIVES_UP_BITS, "The last digits."};
};

constexpr OpSignature kSquashOp{"Squash(x: T) -> (y: T) {T: type}"};

}  // namespace

GRAPNEL_PLUGIN("rewrites", "1.0", Rewrite, Lossy, Rounding, kSquashOp)
