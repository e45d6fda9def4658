// Reading the functions that stages call, proving things of them, and writing new ones.
#ifndef GRAPNEL_SDK_DATASETS_FUNCTIONS_HPP_
#define GRAPNEL_SDK_DATASETS_FUNCTIONS_HPP_

#include "grapnel/sdk/datasets/stage.hpp"

namespace grapnel::datasets {

/// If `function` only hands arguments on, the index of the one behind each result. TensorFlow
/// does not run such a function at all, so it costs next to nothing.
std::optional<std::vector<size_t>> Projection(Graph function);

/// Whether the values of the first `count` arguments all go into the results.
bool NeedsArguments(Graph function, size_t count);

/// Whether the nodes of `function` mean the same in another one. Not so if it is to be compiled.
bool IsInlinable(Graph function);

/// Writes a function for a stage to call.
class FunctionBuilder {
 public:
  /// The function takes the same components of an element as that of `like`.
  FunctionBuilder(std::string_view name, const Callback& like);

  Graph graph() const { return graph_; }
  const std::vector<Output>& element() const { return element_; }

  Output AddArgument(DType type);
  /// `element`, followed by new arguments for what `callback` captures.
  std::vector<Output> ArgumentsFor(const Callback& callback, std::vector<Output> element);
  /// Copies the body of `function` in, and gives its results. They wait for its assertions.
  std::vector<Output> Inline(Graph function, const std::vector<Output>& arguments) const;
  /// Gives the attribute that names the finished function.
  Attr Return(const std::vector<Output>& results) const;

  /// The inputs of a stage that calls the function: `dataset`, the captured tensors, and `last`,
  /// if there is one.
  std::vector<Output> StageInputs(Output dataset, Output last = {}) const;
  Attr captured_types() const;

 private:
  Graph graph_;
  int64_t argument_count_ = 0;
  std::vector<Output> element_;
  std::vector<Output> captured_;
};

/// Gives `stage` the op and the attributes of `like`, but for those in `changed`.
void MutateLike(Node stage, Node like, List<Output> inputs, List<NamedAttr> changed);

/// What is proved of a function whose ops are all element-wise and cannot fail.
struct Elementwise {
  /// Of the one output of each node. For a `_Retval`, of its input.
  NodeMap<Shape> shapes;
  /// A node whose result may depend on an element's place in its tensor, or none. TensorFlow's
  /// kernels take full SIMD registers one way and the elements left over another.
  Node inexact;

  /// The same as `shapes`, and of any output of a parser.
  Shape ShapeOf(Output value);
};

/// Nothing if the function holds any other op, or may fail on the arguments that it is given, or on
/// a batch of them. It may also hold `parsers`, which the caller answers for: ops that parse an
/// Example into dense features alone.
std::optional<Elementwise> ProveElementwise(const Callback& callback, List<Node> parsers = {});

inline bool MayFail(const Callback& callback) { return !ProveElementwise(callback); }

/// Whether a predicate cannot fail and gives a scalar, as a filter needs it to.
bool IsTotalPredicate(const Callback& predicate);

}  // namespace grapnel::datasets

#endif  // GRAPNEL_SDK_DATASETS_FUNCTIONS_HPP_
