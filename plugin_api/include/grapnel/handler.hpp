// Shape functions, evaluators and cost handlers: what a plugin knows about single ops.
#ifndef GRAPNEL_HANDLER_HPP_
#define GRAPNEL_HANDLER_HPP_

#include "grapnel/cost.hpp"

namespace grapnel {

/// The op that a handler is asked about. Its inputs are as many and of the types that its signature
/// says. Its attributes and shapes come from a file and may be anything.
class OpCall {
 public:
  std::string_view op() const { return internal::FromC(api().op(internal::session)); }
  /// With the op's default filled in.
  Attr attr(std::string_view name) const {
    return Attr(api().attr(internal::session, internal::ToC(name)));
  }
  size_t input_count() const { return api().input_count(internal::session); }
  size_t output_count() const { return api().output_count(internal::session); }
  DType input_type(size_t slot) const { return DType{api().input_type(internal::session, slot)}; }
  DType output_type(size_t port = 0) const {
    return DType{api().output_type(internal::session, port)};
  }

 protected:
  static const grapnel_call_api& api() { return *internal::host->call; }
};

/// An op at its place in a graph.
class NodeCall : public OpCall {
 public:
  /// To read only.
  Node node() const { return Node(api().node(internal::session)); }
  Facts input(size_t slot) const { return Facts(api().input_facts(internal::session, slot)); }
  Shape input_shape(size_t slot) const { return input(slot).shape(); }
  /// The value of an input that is a small constant, else none.
  Tensor input_constant(size_t slot) const {
    return Tensor(api().input_tensor(internal::session, slot));
  }
  /// The facts of the results of `function`, given those of its arguments. Empty if it is none.
  std::vector<Facts> InferFunction(Graph function, List<Facts> arguments) const {
    if (!function) return {};
    const auto raw = internal::RawList(arguments);
    return internal::Fetch<Facts, const grapnel_facts*>(api().infer_function, function.raw(),
                                                        raw.data(), raw.size());
  }
};

/// What a shape function is given. An output that it does not set stays unknown.
class ShapeCall : public NodeCall {
 public:
  void SetOutput(size_t port, Facts facts) const {
    api().set_output_facts(internal::session, port, facts.raw());
  }
  /// Says that the kernel is sure to fail on these inputs, so that --shape can be refused.
  template <uint32_t kAbi = internal::kAbi11>
  void Reject(std::string_view reason) const {
    internal::Require<kAbi>();
    api().reject(internal::session, internal::ToC(reason));
  }
};

/// What an evaluator is given. It sets every output and returns true, or declines.
class EvalCall : public OpCall {
 public:
  /// Not every element need be held: see `Tensor::stored`.
  Tensor input(size_t slot) const { return Tensor(api().input_tensor(internal::session, slot)); }
  /// Returns whether there is a value, so `return call.SetOutput(0, result)` declines on none.
  bool SetOutput(size_t port, Tensor value) const {
    if (value) api().set_output_tensor(internal::session, port, value.raw());
    return static_cast<bool>(value);
  }
};

/// What a cost handler is given. It returns the work, or nothing to decline.
class CostCall : public NodeCall {
 public:
  Facts output(size_t port = 0) const { return Facts(api().output_facts(internal::session, port)); }
  Shape output_shape(size_t port = 0) const { return output(port).shape(); }
  /// Adds the cost of running `function` that many times.
  void ChargeFunction(Graph function, List<Facts> arguments, double times = 1) const {
    const auto raw = internal::RawList(arguments);
    api().charge_function(internal::session, function.raw(), raw.data(), raw.size(), times);
  }
};

/// A row of a handler's table: op names with spaces between, and the function for them.
template <typename Function>
struct OpRule {
  std::string_view ops;
  Function* function;
};

using ShapeRule = OpRule<void(ShapeCall)>;
using EvalRule = OpRule<bool(EvalCall)>;
using CostRule = OpRule<std::optional<Work>(CostCall)>;

/// A named table of rules of one kind. Name it in GRAPNEL_PLUGIN.
template <typename Rule>
struct Handler {
  const char* name;
  const char* summary;
  std::span<const Rule> rules;
};

using ShapeFunctions = Handler<ShapeRule>;
using Evaluators = Handler<EvalRule>;
using CostHandler = Handler<CostRule>;

}  // namespace grapnel

#endif  // GRAPNEL_HANDLER_HPP_
