// Drawing one node from its op's signature. The names of inputs and attributes hint at values that
// are likely to be taken, and the evaluators decide.

#include <cmath>
#include <numeric>
#include <set>

#include "absl/strings/str_join.h"
#include "host/interpreter/deviation.h"
#include "host/interpreter/numbers.h"
#include "host/values/literal.h"
#include "tests/op_graphs/draft.h"
#include "tests/op_graphs/judge.h"

namespace grapnel::host::op_graphs {
namespace {

bool IsAmong(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool IsQuantizer(std::string_view op) {
  return op.starts_with("FakeQuant") || op.starts_with("QuantizeAnd") || op == "QuantizeV2";
}

// Whether IEEE 754 fixes its floats. An op that takes every type can only move them.
bool IsExactOp(const OpSignature& op) {
  const AttrSignature* type = op.FindAttr("T");
  return (type != nullptr && !type->allowed &&
          !IsAmong(op.name, {"Einsum", "ScatterNd", "TensorScatterAdd", "TensorScatterSub"})) ||
         IsAmong(op.name, {"Abs",         "Add",   "AddV2",  "BiasAdd",  "Cast",      "Ceil",
                           "ClipByValue", "Floor", "Gather", "GatherV2", "LeakyRelu", "Maximum",
                           "Minimum",     "Mul",   "Neg",    "RealDiv",  "Relu",      "Relu6",
                           "Round",       "Sign",  "Square", "Sub"});
}

bool HasInput(const OpSignature& op, std::string_view name) {
  return std::ranges::count(op.inputs, name, &ArgSignature::name) != 0;
}

// The input that carries the data: the first that is no axis, size, index or condition.
const ArgSignature& SubjectOf(const OpSignature& op) {
  const auto found = std::ranges::find_if(op.inputs, [](const ArgSignature& arg) {
    return arg.type != GRAPNEL_DT_INT32 && arg.type != GRAPNEL_DT_INT64 &&
           !IsAmong(arg.name, {"condition", "dims", "indices", "shape", "begin", "end", "strides",
                               "input_sizes", "filter"});
  });
  return found == op.inputs.end() ? op.inputs.front() : *found;
}

// `tensor` itself, if it holds no NaN.
TensorPtr WithOtherNans(const TensorPtr& tensor) {
  const std::optional<FloatFormat> format = FloatFormatOf(tensor->dtype);
  if (!format) return tensor;
  std::vector<double> numbers(tensor->elements * format->parts);
  ReadFloats(*tensor, 0, numbers);
  const auto is_nan = [](double number) { return std::isnan(number); };
  if (std::ranges::none_of(numbers, is_nan)) return tensor;
  for (double& number : numbers) number = is_nan(number) ? -number : number;
  TensorPtr other = Tensor::Allocate(tensor->dtype, tensor->shape(), -1);
  WriteFloats(numbers, 0, *other);
  return other;
}

// One attempt at a node.
class NodeDraw {
 public:
  NodeDraw(Draft& draft, const OpSignature& op, const Operand& subject)
      : g_(draft),
        op_(op),
        x_(subject),
        dims_(subject.value->shape().begin(), subject.value->shape().end()),
        rank_(std::ssize(dims_)),
        channels_(dims_.empty() ? 1 : dims_.back()) {}

  std::vector<Operand> Add(const Accept& accept) {
    for (const AttrSignature& attr : op_.attrs) {
      const std::string literal = DrawAttr(attr);
      if (literal.empty()) continue;
      attrs_.Set(attr.name, Parsed(literal, attr.kind == GRAPNEL_ATTR_FLOAT));
      spelt_.push_back(Concat(attr.name.view(), ": ", literal));
    }
    const Typing& typing = *Evaluators::Get().typings.Resolve(&op_, attrs_);
    if (typing.signature == nullptr || FindDisallowedAttr(op_, attrs_) != nullptr) return {};
    op_.ForEachInput(attrs_, [&](const ArgSignature& arg, size_t first, size_t count) {
      for (size_t slot = first; slot < first + count; ++slot) {
        const bool is_subject = slot == first && &arg == &SubjectOf(op_);
        inputs_.push_back(is_subject ? x_ : DrawInput(arg.name, typing.inputs[slot]));
      }
    });
    if (inputs_.size() == 2 && (op_.stated_traits & GRAPNEL_TRAIT_ELEMENTWISE) != 0 &&
        g_.Chance(25))
      std::swap(inputs_[0], inputs_[1]);
    return Evaluate(typing, accept);
  }

 private:
  // IEEE 754 leaves open the sign of a NaN that arithmetic gives, so no result may show it.
  bool ShowsSignOfNan(const Typing& typing, const std::vector<TensorPtr>& values,
                      const std::vector<TensorPtr>& results) const {
    std::vector<TensorPtr> others(values.size());
    std::ranges::transform(values, others.begin(), WithOtherNans);
    if (others == values) return false;
    const std::vector<TensorPtr> changed =
        Evaluators::Get().handlers.Evaluate(op_.name, typing, attrs_, others, 16 * kMostElements);
    return !std::ranges::equal(results, changed, [](const TensorPtr& a, const TensorPtr& b) {
      return Deviation::Between(*a, *b).absolute == 0;
    });
  }

  std::vector<Operand> Evaluate(const Typing& typing, const Accept& accept) {
    std::vector<TensorPtr> values;
    std::vector<std::string> names;
    for (const Operand& input : inputs_) {
      if (input.value->elements > kMostElements) return {};
      values.push_back(input.value);
      names.push_back(input.name);
    }
    Handlers& evaluators = Evaluators::Get().handlers;
    std::vector<TensorPtr> results =
        evaluators.Evaluate(op_.name, typing, attrs_, values, 16 * kMostElements);
    fuzz::Require(evaluators.TakeFailure(), op_.name);
    if (results.empty() || (accept && !accept(*results[0]))) return {};
    if (ShowsSignOfNan(typing, values, results)) return {};
    // The other outputs of a batch norm are scratch space, whose contents are not defined.
    if (HasInput(op_, "scale")) results.resize(1);
    bool is_exact = std::ranges::all_of(inputs_, &Operand::is_exact);
    for (const TensorPtr& result : results) {
      if (result->elements > kMostElements || std::ssize(result->shape()) > kMostAxes) return {};
      is_exact &= !FloatFormatOf(result->dtype) || IsExactOp(op_);
    }
    const auto is_tame = [](const TensorPtr& tensor) { return IsTame(*tensor); };
    if (!is_exact &&
        !(std::ranges::all_of(values, is_tame) && std::ranges::all_of(results, is_tame)))
      return {};

    if (g_.Chance(4)) {
      const std::string awaited = g_.AnyOf(g_.pool).name;
      if (!g_.is_nested) names.push_back("^" + awaited.substr(0, awaited.find(':')));
    }
    if (!g_.marks.empty()) spelt_.push_back(g_.AnyOf(g_.marks));
    std::erase(spelt_, "");
    const std::string name = g_.Add(Concat(op_.name.view(), "(", absl::StrJoin(names, ", "), ") {",
                                           absl::StrJoin(spelt_, ", "), "}"));
    std::vector<Operand> outputs;
    outputs.reserve(results.size());
    for (size_t port = 0; port < results.size(); ++port) {
      outputs.push_back({port == 0 ? name : Concat(name, ":", port), results[port],
                         is_exact || IsQuantizer(op_.name)});
    }
    return outputs;
  }

  int64_t Axis() { return rank_ == 0 ? 0 : g_.Between(-rank_, rank_ - 1); }
  int64_t SizeAt(int64_t axis) const { return rank_ == 0 ? 1 : dims_[(axis + rank_) % rank_]; }
  int64_t Number(std::string_view attr) const {
    const AttrValue* value = op_.AttrOrDefault(attrs_, attr);
    return value != nullptr ? value->number() : 0;
  }

  // A number for each axis: `inner` for those of the pixels, and `outer` for the two others.
  Dims Window(int64_t outer, int64_t inner) const {
    Dims window(std::max<int64_t>(rank_, 2), inner);
    window.front() = window.back() = outer;
    return window;
  }

  Dims Margins(int64_t axes) {
    const int most = g_.OneOf({0, 1, 1, 2});
    const bool spares_ends = axes == 4 && g_.Chance(75);
    const bool is_even = g_.Chance(40);
    Dims margins(2 * axes);
    for (int64_t i = 0; i < 2 * axes; ++i) {
      if (spares_ends ? i < 2 || i >= 6 : g_.Chance(axes > 4 ? 75 : 30)) continue;
      margins[i] = is_even ? most : g_.Between(0, most);
    }
    return margins;
  }

  // Empty to leave the attribute out.
  std::string DrawAttr(const AttrSignature& attr) {
    const std::string_view name = attr.name;
    const auto list = [](const Dims& items) {
      return Concat("[", absl::StrJoin(items, ", "), "]");
    };
    if (attr.kind == GRAPNEL_ATTR_TYPE) {
      const std::string type = DTypeName(DrawType(attr));
      return attr.is_list ? Concat("[", type, "]") : type;
    }
    if (name == "explicit_paddings")
      return attrs_.Find("padding")->string() == "EXPLICIT" ? list(Margins(4)) : "";
    if (name == "fused_ops") return g_.OneOf({R"(["BiasAdd"])", R"(["BiasAdd", "Relu"])"});
    if (name == "num_args") return "1";
    if (name == "num_bits") return Concat(g_.OneOf({4, 8, 16, 16}));
    if (name == "is_training") return g_.Chance(85) ? "false" : "true";
    if (name == "axis" && !HasInput(op_, "input_min")) return Concat(Axis());
    if (attr.default_value && g_.Chance(name == "data_format" ? 92 : 70)) return "";
    if (IsAmong(name, {"strides", "dilations", "rates"}))
      return list(Window(1, g_.OneOf({1, 1, 2})));
    if (IsAmong(name, {"ksize", "ksizes"})) return list(Window(1, g_.Between(1, 3)));
    if (name == "squeeze_dims") return list({Axis()});
    if (name == "num") return Concat(SizeAt(g_.OneOf({0, -1})));
    if (name == "equation") {
      return g_.OneOf({R"("ab,bc->ac")", R"("...a,ab->...b")", R"("abc,cd->abd")", R"("ab->ba")",
                       R"("ab,cb->ac")", R"("...a,...a->...")"});
    }
    if (attr.is_list) return attr.kind == GRAPNEL_ATTR_FLOAT ? "[-1.0, 0.0, 1.0]" : "[]";
    switch (attr.kind) {
      case GRAPNEL_ATTR_BOOL:
        return g_.Chance(50) ? "true" : "false";
      case GRAPNEL_ATTR_INT:
        return Concat(attr.minimum.value_or(0) + g_.Between(0, 2));
      case GRAPNEL_ATTR_FLOAT:
        return Concat(name == "min" ? "-" : "", g_.OneOf({"0.001", "0.3", "1.0", "2.0"}));
      case GRAPNEL_ATTR_SHAPE:
        return FormatDims(dims_);
      default:
        if (!attr.allowed) return "\"\"";
        return Concat("\"", FromC(g_.AnyOf(attr.allowed->Items<grapnel_string>(attr.kind))), "\"");
    }
  }

  DType DrawType(const AttrSignature& attr) {
    if (attr.name == SubjectOf(op_).type_attr || attr.is_list) return x_.value->dtype;
    if (attr.default_value && g_.Chance(70))
      return static_cast<DType>(attr.default_value->number());
    if (!attr.allowed) return g_.AnyType();
    const std::span<const int64_t> allowed = attr.allowed->Items<int64_t>(attr.kind);
    if (std::ranges::count(allowed, x_.value->dtype) != 0 && g_.Chance(70)) return x_.value->dtype;
    if (std::ranges::count(allowed, GRAPNEL_DT_INT32) != 0 && g_.Chance(60))
      return GRAPNEL_DT_INT32;
    return static_cast<DType>(g_.AnyOf(allowed));
  }

  Operand Integers(DType type, const Dims& shape, const Dims& values) {
    const std::vector<double> numbers(values.begin(), values.end());
    return g_.Constant(Draft::Literal(type, shape, numbers));
  }
  Operand Vector(DType type, const Dims& values) {
    return Integers(type, {std::ssize(values)}, values);
  }
  Operand Splat(DType type, const Dims& shape, double number) {
    return g_.Constant(Draft::Literal(type, shape, {&number, 1}));
  }
  Operand Weights(DType type, const Dims& shape, bool is_positive = false) {
    if (ElementCount(shape).value_or(INT64_MAX) > kMostElements) return x_;
    if (!is_positive && g_.Chance(8)) return g_.Input(type, shape);
    return g_.Constant(g_.AnyLiteral(type, shape, is_positive));
  }

  template <typename Draw>
  Dims ForEachAxis(Draw draw) {
    Dims values;
    for (const int64_t size : dims_) values.push_back(draw(size));
    return values;
  }

  // The sizes of the subject, regrouped or widened.
  Dims OtherShape() {
    Dims shape = dims_;
    for (int64_t edits = g_.Between(0, 2); edits > 0; --edits) {
      const auto at = shape.begin() + g_.Between(0, std::ssize(shape));
      if (at + 1 < shape.end() && g_.Chance(50)) {
        at[1] *= at[0];
        shape.erase(at);
      } else {
        shape.insert(at, g_.OneOf({1, 1, 1, 2}));
      }
    }
    if (g_.Chance(15)) g_.Shuffle(shape);
    if (!shape.empty() && g_.Chance(20)) shape[g_.Between(0, std::ssize(shape) - 1)] = -1;
    return shape;
  }

  Operand Indices(std::string_view name, DType type) {
    const bool is_per_row = name != "indices" || g_.Chance(30);
    Dims shape = {is_per_row ? SizeAt(0) : g_.Between(1, 3)};
    Dims values(shape[0]);
    for (int64_t& value : values) value = g_.Between(0, std::max<int64_t>(SizeAt(0) - 1, 0));
    if (is_per_row) std::ranges::sort(values);
    if (g_.Chance(is_per_row ? 10 : 50)) shape = g_.Chance(60) ? Dims{shape[0], 1} : Dims{};
    return Integers(type, shape, values);
  }

  Operand DrawInput(std::string_view name, DType type) {
    if (IsAmong(name, {"axis", "dim", "dimension", "concat_dim", "split_dim", "shift"}))
      return g_.Chance(80) ? Integers(type, {}, {Axis()}) : Vector(type, {Axis()});
    if (IsAmong(name, {"perm", "reduction_indices"})) {
      Dims axes(rank_);
      std::iota(axes.begin(), axes.end(), 0);
      if (g_.Chance(85)) g_.Shuffle(axes);
      if (rank_ == 4 && g_.Chance(60)) axes = g_.OneOf<Dims>({{0, 3, 1, 2}, {0, 2, 3, 1}});
      if (name != "perm") axes.resize(g_.Between(0, rank_));
      return Vector(type, axes);
    }
    if (IsAmong(name, {"paddings", "crops"})) {
      const int64_t axes = HasInput(op_, "block_shape") || op_.FindAttr("block_size") ? 2 : rank_;
      return Integers(type, {axes, 2}, Margins(axes));
    }
    if (name == "block_shape") return Vector(type, {g_.Between(1, 2), 2});
    if (IsAmong(name, {"shape", "dims", "input_sizes", "orig_input_shape", "output_shape"}))
      return Vector(type, OtherShape());
    if (name == "multiples")
      return Vector(type, ForEachAxis([&](int64_t) { return g_.OneOf({1, 1, 1, 2}); }));
    if (name == "begin")
      return Vector(type, ForEachAxis([&](int64_t size) { return size > 1 && g_.Chance(25); }));
    if (name == "end" || (name == "size" && HasInput(op_, "begin"))) {
      const auto draw = [&](int64_t size) { return g_.OneOf<int64_t>({size, size, size, -1, 1}); };
      return Vector(type, ForEachAxis(draw));
    }
    if (name == "strides" && HasInput(op_, "begin"))
      return Vector(type, ForEachAxis([&](int64_t) {
                      return g_.Chance(88) ? 1 : g_.OneOf({2, -1});
                    }));
    if (IsAmong(name, {"strides", "ksize"})) return Vector(type, Window(1, g_.Between(1, 2)));
    if (name == "size" && rank_ == 4)
      return Vector(type, {2 * dims_[1], g_.Between(1, 2) * dims_[2]});
    if (name == "size_splits") return Vector(type, {1, -1});
    if (name == "fft_length") return Vector(type, Dims(g_.Between(1, 2), 4));
    if (IsAmong(name, {"indices", "segment_ids", "partitions", "seq_lengths", "targets"}))
      return Indices(name, type);
    if (IsAmong(name, {"k", "depth", "num", "num_segments", "num_lower", "num_upper", "num_bits"}))
      return Integers(type, {}, {g_.Between(0, 4)});
    if (name.find("min") != name.npos || name.find("max") != name.npos) {
      const bool is_lower = name.find("min") != name.npos;
      return Splat(type, g_.Chance(85) ? Dims{} : Dims{channels_},
                   is_lower ? g_.OneOf({0, -1, -6}) : g_.OneOf({1, 6}));
    }
    if (IsAmong(name, {"filter", "filter_sizes"})) {
      Dims shape(std::max<int64_t>(rank_ - 2, 0), g_.Between(1, 3));
      shape.push_back(channels_ % 2 == 0 && g_.Chance(20) ? channels_ / 2 : channels_);
      shape.push_back(g_.OneOf<int64_t>({1, 2, 4, channels_}));
      return name == "filter" ? Weights(type, shape) : Vector(type, shape);
    }
    if (IsAmong(name, {"bias", "scale", "offset", "mean", "m", "beta", "gamma", "variance", "v"}))
      return Weights(type, {channels_}, name.starts_with('v'));
    if (name == "args") return Weights(type, {SizeOfLast(inputs_.back())});
    if (op_.FindAttr("transpose_b") || op_.FindAttr("adj_y") || op_.FindAttr("equation")) {
      const Dims shape = {channels_, g_.OneOf<int64_t>({1, 2, 4, channels_})};
      const bool is_turned = Number("transpose_b") + Number("adj_y") != 0;
      if (g_.Chance(85)) return Weights(type, is_turned ? Dims{shape[1], shape[0]} : shape);
    }
    return Partner(type);
  }

  static int64_t SizeOfLast(const Operand& operand) {
    return operand.value->shape().empty() ? 1 : operand.value->shape().back();
  }

  // A tensor that broadcasts with the subject.
  Operand Partner(DType type) {
    std::vector<Operand> alike;
    for (const Operand& other : g_.pool) {
      if (other.value->dtype == type && std::ranges::equal(other.value->shape(), dims_))
        alike.push_back(other);
    }
    if (!alike.empty() && g_.Chance(25)) return g_.AnyOf(alike);
    Dims shape = g_.OneOf<Dims>({{}, {}, {channels_}, dims_, dims_});
    if (g_.Chance(10)) shape = ForEachAxis([&](int64_t size) { return g_.Chance(50) ? size : 1; });
    if (g_.Chance(4)) shape.insert(shape.begin(), 1);
    if (g_.Chance(35))
      return Splat(type, shape, g_.OneOf<double>({0, -0.0, 1, 1, 1, -1, 2, 0.5, 6}));
    // The subject's own first row, so that there are ties, and sums that cancel.
    if (type == GRAPNEL_DT_FLOAT && x_.value->dtype == type && x_.value->elements > 0 &&
        g_.Chance(25)) {
      std::vector<double> row(channels_);
      ReadFloats(*x_.value, 0, row);
      const bool is_negated = g_.Chance(50);
      for (double& number : row) number = is_negated ? 1 - number : number;
      return g_.Constant(Draft::Literal(type, rank_ == 0 ? Dims{} : Dims{channels_}, row));
    }
    return Weights(type, shape);
  }

  Draft& g_;
  const OpSignature& op_;
  const Operand& x_;
  const Dims dims_;
  const int64_t rank_;
  const int64_t channels_;
  Attrs attrs_;
  std::vector<std::string> spelt_;
  std::vector<Operand> inputs_;
};

}  // namespace

const std::vector<const OpSignature*>& EvaluatedOps() {
  static const std::vector<const OpSignature*> kOps = [] {
    std::set<std::string_view> names;
    for (const Handler* kernel : Kernels()) names.insert(kernel->ops.begin(), kernel->ops.end());
    for (const Handler& handler : fuzz::Plugins().registry.handlers()) {
      if (handler.kind == GRAPNEL_EVALUATOR) names.insert(handler.ops.begin(), handler.ops.end());
    }
    std::vector<const OpSignature*> ops;
    for (const std::string_view name : names) {
      const OpSignature* op = fuzz::Plugins().registry.ops().Find(Symbol(name));
      if (op != nullptr && !op->inputs.empty()) ops.push_back(op);
    }
    return ops;
  }();
  return kOps;
}

const OpSignature& OpNamed(std::string_view name) {
  return *fuzz::Plugins().registry.ops().Find(Symbol(name));
}

const OpSignature& AnyOp(Draft& draft) {
  // What models are mostly made of is drawn more often, so that such ops meet.
  static constexpr std::string_view kArithmetic[] = {"AddV2", "BiasAdd", "Mul", "Mul", "Sub"};
  static constexpr std::string_view kLayers[] = {"AvgPool",
                                                 "BatchMatMulV2",
                                                 "Cast",
                                                 "ConcatV2",
                                                 "Conv2D",
                                                 "Conv2D",
                                                 "DepthwiseConv2dNative",
                                                 "ExpandDims",
                                                 "FakeQuantWithMinMaxArgs",
                                                 "FusedBatchNormV3",
                                                 "GatherV2",
                                                 "MatMul",
                                                 "MatMul",
                                                 "MaxPool",
                                                 "Maximum",
                                                 "Mean",
                                                 "Minimum",
                                                 "Neg",
                                                 "Pad",
                                                 "RealDiv",
                                                 "Relu",
                                                 "Reshape",
                                                 "Squeeze",
                                                 "StridedSlice",
                                                 "Sum",
                                                 "Transpose"};
  if (draft.Chance(45)) return *draft.AnyOf(EvaluatedOps());
  return OpNamed(draft.Chance(45) ? draft.AnyOf(kArithmetic) : draft.AnyOf(kLayers));
}

std::vector<Operand> Apply(Draft& draft, const OpSignature& op, const Operand& subject,
                           const Accept& accept) {
  constexpr int kDraws = 4;
  const size_t lines = draft.made.lines.size();
  const size_t feeds = draft.made.feeds.size();
  for (int draw = 0; draw < kDraws; ++draw) {
    std::vector<Operand> outputs = NodeDraw(draft, op, subject).Add(accept);
    if (!outputs.empty()) return outputs;
    draft.made.lines.resize(lines);
    draft.made.feeds.resize(feeds);
  }
  return {};
}

}  // namespace grapnel::host::op_graphs
