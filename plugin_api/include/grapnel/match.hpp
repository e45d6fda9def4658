// Patterns over graphs, and a driver that applies rewrite rules until none fits.
//
//   using namespace grapnel::match;
//
//   // a + (-b)  ->  a - b
//   Rewrite AddOfNegation(grapnel::Node node) {
//     grapnel::Output a, b;
//     if (!Match(node, EitherOrder("Add AddV2", &a, Op("Neg", &b)))) return {};
//     return grapnel::Builder(node).Op("Sub", {a, b});
//   }
//
//   constexpr Rule kRules[] = {{"Add AddV2", "negations subtracted", AddOfNegation}};
//
//   void Run(grapnel::Graph graph, grapnel::Context context) const {
//     ApplyRules(graph, context, {kRules});
//   }
//
// A pattern tests one tensor. Patterns are tried from left to right, and are any of these:
//
// - Op("A B", p...): output 0 of a node with one of these ops, whose first inputs match p...
// - EitherOrder("A B", p, q): the same, with two inputs in either order.
// - Op(...).As(&node): also stores the node.
// - Op(...).Sole(): only if one edge is all that needs it, so that a rewrite frees it.
// - &output: any tensor, which is stored in an Output.
// - &tensor: a Const, whose value is stored in a Tensor.
// - &ints: integers that shape inference knows, stored in a vector<int64_t>.
// - Same(output): the tensor that an earlier pattern stored.
// - Filled(1.0): a Const of real numbers or bools that all equal this. 0.0 is not -0.0.
// - kAny: any tensor.
// - Any function bool(Output).
//
// What was stored is meaningful only if the whole pattern matched. `Op` sees only nodes for which
// `IsTransparent` holds, so no rule reaches across a feed, a reference or a protected node.
#ifndef GRAPNEL_MATCH_HPP_
#define GRAPNEL_MATCH_HPP_

#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>
#include <unordered_map>

#include "grapnel/context.hpp"
#include "grapnel/graph.hpp"

namespace grapnel::match {

/// Whether `op` is one of `ops`, which have spaces between.
constexpr bool IsOneOf(std::string_view op, std::string_view ops) {
  if (op.empty()) return false;
  for (size_t at = ops.find(op); at != std::string_view::npos; at = ops.find(op, at + 1)) {
    const size_t end = at + op.size();
    if ((at == 0 || ops[at - 1] == ' ') && (end == ops.size() || ops[end] == ' ')) return true;
  }
  return false;
}

/// Whether a rule may read the inputs of `node` in place of its outputs: it is pure, and rewritable
/// unless for its name.
inline bool IsTransparent(Node node) {
  if (!node.is_pure()) return false;
  // Rules need no more than ABI 1.0, whose hosts know only these two obstacles.
  if (internal::host->abi < internal::kAbi11) {
    return !node.is_protected() && !(node.own_attr("_gradient_op_type") && Model().is_trainable());
  }
  const uint32_t obstacles = internal::host->traits->obstacles(internal::session, node.raw());
  return (obstacles & ~(GRAPNEL_OBSTACLE_KEPT | GRAPNEL_OBSTACLE_PINNED)) == 0;
}

/// Whether `value` matches `pattern`.
template <typename Pattern>
bool Match(Output value, const Pattern& pattern) {
  return pattern(value);
}
inline bool Match(Output value, Output* stored) { return static_cast<bool>(*stored = value); }
inline bool Match(Output value, Tensor* stored) {
  return static_cast<bool>(*stored = value.constant());
}
inline bool Match(Output value, std::vector<int64_t>* stored) {
  std::optional<std::vector<int64_t>> ints = value.facts().ints();
  if (ints) *stored = std::move(*ints);
  return ints.has_value();
}

inline constexpr auto kAny = [](Output /*value*/) { return true; };

inline auto Same(const Output& stored) {
  return [&stored](Output value) { return value == stored; };
}

/// The one number that all elements of `tensor` hold, if there is one and a double holds it
/// exactly.
inline std::optional<double> UniformValue(Tensor tensor) {
  if (!tensor || tensor.elements() == 0) return std::nullopt;
  const DType type = tensor.type();
  if (!IsFloat(type) && !IsInteger(type) && type != DType::kBool) return std::nullopt;
  // Bytes that equal themselves shifted by one element repeat that element.
  const std::string_view bytes = tensor.stored_bytes();
  const size_t size = SizeOf(type);
  if (bytes.substr(size) != bytes.substr(0, bytes.size() - size)) return std::nullopt;
  const auto exact = [](auto integer) {
    const auto number = static_cast<double>(integer);
    return std::abs(number) < 0x1p53 ? std::optional(number) : std::nullopt;
  };
  switch (type) {
    using enum DType;
    case kDouble:
      return tensor.at<double>(0);
    case kFloat:
      return tensor.at<float>(0);
    case kBFloat16:
      return std::bit_cast<float>(uint32_t{tensor.at<uint16_t>(0)} << 16);
    case kHalf: {
      const int bits = tensor.at<uint16_t>(0);
      const int exponent = (bits >> 10) & 31;
      const int fraction = bits & 1023;
      const double magnitude = exponent == 31  ? (fraction == 0 ? HUGE_VAL : std::nan(""))
                               : exponent == 0 ? std::ldexp(fraction, -24)
                                               : std::ldexp(fraction + 1024, exponent - 25);
      return bits >> 15 != 0 ? -magnitude : magnitude;
    }
    case kBool:
      return tensor.at<bool>(0);
    case kInt8:
      return tensor.at<int8_t>(0);
    case kInt16:
      return tensor.at<int16_t>(0);
    case kInt32:
      return tensor.at<int32_t>(0);
    case kInt64:
      return exact(tensor.at<int64_t>(0));
    case kUInt8:
      return tensor.at<uint8_t>(0);
    case kUInt16:
      return tensor.at<uint16_t>(0);
    case kUInt32:
      return tensor.at<uint32_t>(0);
    default:
      return exact(tensor.at<uint64_t>(0));
  }
}

/// The one zero of an integer type matches both 0.0 and -0.0.
inline auto Filled(double number) {
  return [number](Output value) {
    const std::optional<double> held = UniformValue(value.constant());
    return held == number &&
           (!IsFloat(value.type()) || std::signbit(*held) == std::signbit(number));
  };
}

template <bool kEitherOrder, typename... Operands>
class OpPattern {
 public:
  explicit OpPattern(std::string_view ops, Operands... operands)
      : ops_(ops), operands_(operands...) {}

  OpPattern As(Node* stored) const {
    OpPattern copy = *this;
    copy.stored_ = stored;
    return copy;
  }
  OpPattern Sole() const {
    OpPattern copy = *this;
    copy.is_sole_ = true;
    return copy;
  }

  bool operator()(Output value) const {
    const Node node = value.node();
    if (value.port() != 0 || !IsOneOf(node.op(), ops_) || !IsTransparent(node)) return false;
    if (node.input_count() < sizeof...(Operands) || (is_sole_ && !value.sole_reader()))
      return false;
    if (stored_ != nullptr) *stored_ = node;
    return MatchInputs(node, 0) || (kEitherOrder && MatchInputs(node, 1));
  }

 private:
  bool MatchInputs([[maybe_unused]] Node node, [[maybe_unused]] size_t swap) const {
    [[maybe_unused]] size_t slot = 0;
    return std::apply(
        [&](const auto&... operand) { return (Match(node.input(slot++ ^ swap), operand) && ...); },
        operands_);
  }

  std::string_view ops_;
  std::tuple<Operands...> operands_;
  Node* stored_ = nullptr;
  bool is_sole_ = false;
};

template <typename... Operands>
auto Op(std::string_view ops, Operands... operands) {
  return OpPattern<false, Operands...>(ops, operands...);
}

/// The first order that matches counts: what follows it in a larger pattern cannot ask for the
/// other.
template <typename First, typename Second>
auto EitherOrder(std::string_view ops, First first, Second second) {
  return OpPattern<true, First, Second>(ops, first, second);
}

/// What a rule puts in the place of the outputs of its node, or nothing if it declines.
class Rewrite {
 public:
  Rewrite() = default;
  Rewrite(Node node) : Rewrite(Output(node)) {}
  Rewrite(Output value) {
    if (value) values_.push_back(value);
  }
  Rewrite(std::vector<Output> values) : values_(std::move(values)) {}

  const std::vector<Output>& values() const { return values_; }

 private:
  std::vector<Output> values_;
};

/// `function` is given transparent nodes with one of `ops`. It adds nodes only once it will not
/// decline, and makes no other edit. No set of rules may undo its own work.
struct Rule {
  std::string_view ops;
  std::string_view counter;
  Rewrite (*function)(Node);
};

/// Why these values should not take the place of a node's outputs, or empty.
using Veto = std::string_view (*)(Node, List<Output>);

}  // namespace grapnel::match

namespace grapnel::internal {

class RuleDriver {
 public:
  RuleDriver(Graph graph, Context context, List<std::span<const match::Rule>> tables,
             match::Veto veto)
      : graph_(graph), context_(context), tables_(tables), veto_(veto) {}

  /// Producers go first, and a result is tried at once, so a chain collapses in one sweep.
  void Run() {
    NodeRange nodes = graph_.Nodes();
    // Enough to move a node across the whole graph, one step at a time.
    const std::vector<Node> given = nodes.list();
    const size_t limit = kSpareRounds + given.size();
    for (const Node node : given) first_added_ = std::max(first_added_, node.index() + 1);
    for (size_t sweep = 1;; ++sweep, nodes = graph_.Nodes()) {
      last_rule_ = nullptr;
      for (Node node : nodes) {
        for (size_t round = sweep; (node = Apply(node)); ++round) {
          if (round > limit) return GiveUp(node, limit);
        }
      }
      if (last_rule_ == nullptr) return;
    }
  }

 private:
  static constexpr size_t kSpareRounds = 1000;

  void GiveUp(Node node, size_t limit) const {
    context_.Fail(std::string("the rule \"")
                      .append(last_rule_->counter)
                      .append("\" still applies at \"")
                      .append(node.name())
                      .append("\" after ")
                      .append(std::to_string(limit))
                      .append(" rounds; no set of rules may undo its own work"));
  }

  const std::vector<const match::Rule*>& RulesFor(std::string_view op) {
    const auto [entry, is_new] = rules_.try_emplace(op.data());
    if (!is_new) return entry->second;
    for (const std::span<const match::Rule> table : tables_) {
      for (const match::Rule& rule : table) {
        if (match::IsOneOf(op, rule.ops)) entry->second.push_back(&rule);
      }
    }
    return entry->second;
  }

  /// Whether the ops of the nodes that a rule has just added take what they are given.
  bool IsSupported(const std::vector<Output>& values) {
    if (host->abi < kAbi11) return true;
    for (std::vector<Output> todo = values; !todo.empty();) {
      const Node node = todo.back().node();
      todo.pop_back();
      if (!node || node.index() < first_added_ || is_supported_[node]) continue;
      if (host->traits->is_supported(session, node.raw()) == 0) return false;
      is_supported_[node] = true;
      for (size_t slot = 0; slot < node.input_count(); ++slot) todo.push_back(node.input(slot));
    }
    return true;
  }

  /// What took the place of `node`, or none.
  Node Apply(Node node) {
    const std::vector<const match::Rule*>& rules = RulesFor(node.op());
    if (rules.empty() || is_refused_[node] || !match::IsTransparent(node)) return {};
    if (node.use_count() == 0 && !node.is_kept()) return {};
    for (const match::Rule* rule : rules) {
      const match::Rewrite rewrite = rule->function(node);
      if (rewrite.values().empty()) continue;
      if (!IsSupported(rewrite.values())) {
        context_.Remark(node,
                        "its replacement would have a type, rank or attribute that an op lacks");
        continue;
      }
      const std::string_view objection = veto_ != nullptr ? veto_(node, rewrite.values()) : "";
      if (!objection.empty()) context_.Remark(node, objection);
      if (!objection.empty() || !graph_.ReplaceOutputs(node, rewrite.values())) {
        is_refused_[node] = true;
        return {};
      }
      context_.Count(rule->counter);
      last_rule_ = rule;
      const auto& values = rewrite.values();
      return std::max_element(values.begin(), values.end())->node();
    }
    return {};
  }

  Graph graph_;
  Context context_;
  List<std::span<const match::Rule>> tables_;
  match::Veto veto_;
  /// By the address of the op's name, which is interned.
  std::unordered_map<const char*, std::vector<const match::Rule*>> rules_;
  NodeMap<bool> is_refused_;
  NodeMap<bool> is_supported_;
  uint32_t first_added_ = 0;
  const match::Rule* last_rule_ = nullptr;
};

}  // namespace grapnel::internal

namespace grapnel::match {

/// Gives each node to its rules in order, until none applies anywhere. Each rewrite goes through
/// `Graph::ReplaceOutputs` and is counted, unless a new node breaks the constraints of its op or
/// `veto` objects. Rules that never come to rest fail the pass.
inline void ApplyRules(Graph graph, Context context, List<std::span<const Rule>> tables,
                       Veto veto = nullptr) {
  internal::RuleDriver(graph, context, tables, veto).Run();
}

}  // namespace grapnel::match

#endif  // GRAPNEL_MATCH_HPP_
