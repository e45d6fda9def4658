// What a graph is made of: runs of drawn ops, and the state and control flow around them. Control
// edges order all effects, so each graph has one result.

#include "host/interpreter/numbers.h"
#include "tests/op_graphs/draft.h"
#include "tests/op_graphs/judge.h"

namespace grapnel::host::op_graphs {
namespace {

std::string TypeOf(const Operand& x) { return DTypeName(x.value->dtype); }
std::string ShapeOf(const Operand& x) { return FormatDims(x.value->shape()); }
bool CanAdd(const Operand& x) {
  return x.value->dtype == GRAPNEL_DT_INT32 || FloatFormatOf(x.value->dtype);
}

// Any op of `x` that has these traits, or `x` itself if none is found.
Operand Follow(Draft& g, const Operand& x, uint32_t traits = 0, const Accept& accept = nullptr) {
  for (int draws = 0; draws < 20; ++draws) {
    const OpSignature& op = AnyOp(g);
    if ((op.stated_traits & traits) != traits) continue;
    if (std::vector<Operand> outputs = Apply(g, op, x, accept); !outputs.empty()) return outputs[0];
  }
  return x;
}

// An op, and now and then the same op after it or beside it.
void AddRun(Draft& g, const OpSignature& op) {
  Operand x = g.Pick();
  std::vector<Operand> outputs = Apply(g, op, x);
  for (int draws = 0; outputs.empty() && draws < 3 && !g.is_nested; ++draws) {
    const DType type = g.AnyType();
    x = g.Input(type, g.AnyShape());
    outputs = Apply(g, op, x);
    if (!outputs.empty()) break;
    g.made.lines.pop_back();
    g.made.feeds.pop_back();
  }
  while (!outputs.empty()) {
    for (const Operand& output : outputs) g.Offer(output);
    if (!g.Chance(30)) break;
    if (g.Chance(50)) x = outputs[0];
    outputs = Apply(g, op, x);
  }
}

void AddOps(Draft& g) { AddRun(g, AnyOp(g)); }

// A convolution or a product, arithmetic on its result, and what may end a layer.
void AddLayer(Draft& g) {
  AddRun(g, OpNamed(g.OneOf({"Conv2D", "Conv2D", "DepthwiseConv2dNative", "MatMul"})));
  const auto append = [&](std::initializer_list<const char*> ops) {
    for (const Operand& output : Apply(g, OpNamed(g.OneOf(ops)), Operand(g.pool.back())))
      g.Offer(output);
  };
  for (int64_t count = g.Between(1, 3); count > 0; --count)
    append({"AddV2", "BiasAdd", "FusedBatchNormV3", "Mul", "Mul", "RealDiv", "Sub"});
  if (g.Chance(50)) append({"FakeQuantWithMinMaxArgs", "MaxPool", "Relu", "Relu6"});
}

// A few ops that read only `x` and constants, and whose result has the type of `x`.
Operand Body(Draft& g, const Operand& x, bool keeps_shape) {
  std::vector<Operand> outer = std::exchange(g.pool, {x});
  g.is_nested = true;
  const auto fits = [&](const Tensor& y) {
    return y.dtype == x.value->dtype &&
           (!keeps_shape || std::ranges::equal(y.shape(), x.value->shape()));
  };
  for (int64_t count = g.Between(1, 4); count > 0; --count) g.Offer(Follow(g, g.Pick(), 0, fits));
  Operand result = g.pool.back();
  g.is_nested = false;
  g.pool = std::move(outer);
  return result;
}

// Moves the nodes that `fill` adds into a function, and returns its name.
std::string Function(Draft& g, const std::function<void()>& fill) {
  std::vector<Line> outer = std::exchange(g.made.lines, {});
  fill();
  std::string name = g.NewName();
  std::string text = Concat("function ", name, " {\n");
  for (const Line& line : g.made.lines) text.append("  ").append(line.text);
  outer.push_back({name, text + "}\n", true});
  g.made.lines = std::move(outer);
  return name;
}

std::string Argument(Draft& g, std::string_view type, int index) {
  return g.Add(Concat("_Arg() {T: ", type, ", index: ", index, "}"));
}
void Return(Draft& g, const std::string& name, int index) {
  g.Add(Concat("_Retval(", name, ") {index: ", index, "}"));
}

std::string Predicate(Draft& g, bool value) {
  const Operand flag = g.Constant(value ? "bool<>[true]" : "bool<>[false]");
  if (g.Chance(50)) return flag.name;
  g.made.feeds.push_back({g.Add("Placeholder() {dtype: bool, shape: <>}"), flag.value});
  return g.made.feeds.back().name;
}

// Offers a tensor whose value only running the graph tells.
void OfferResult(Draft& g, const std::string& name, bool is_exact) {
  const TensorPtr value = ValueOf(g.made, name);
  if (value && (is_exact || IsTame(*value))) g.Offer({name, value, is_exact});
}

// A buffer is read through any op, copied by any op, and then overwritten.
void AddOverwrite(Draft& g) {
  const Operand x = g.Pick();
  if (!CanAdd(x)) return;
  const bool is_in_place = !x.value->shape().empty() && x.value->shape()[0] > 0 && g.Chance(30);
  std::string buffer;
  Operand read = x;
  if (is_in_place) {
    read.name = buffer = g.Add(Concat("DeepCopy(", x.name, ")"));
  } else {
    buffer = g.Add(Concat("VariableV2() {dtype: ", TypeOf(x), ", shape: ", ShapeOf(x), "}"));
    const std::string assigned = g.Add(Concat("Assign(", buffer, ", ", x.name, ")"));
    read.name = g.Add(Concat("Identity(", buffer, ", ^", assigned, ")"));
  }
  const auto keeps_size = [&](const Tensor& y) { return y.elements == x.value->elements; };
  const Operand view = g.Chance(80) ? Follow(g, read, 0, keeps_size) : read;
  const Operand copy = Follow(g, view, GRAPNEL_TRAIT_FRESH);
  if (copy.name == view.name) return;
  Dims shape(x.value->shape().begin(), x.value->shape().end());
  std::string operands = buffer;
  if (is_in_place) {
    shape[0] = 1;
    operands += ", " + g.Constant("int32<1>[0]").name;
  }
  const Operand step = g.Constant(g.AnyLiteral(x.value->dtype, shape, true));
  const std::string written = g.Add(Concat(is_in_place ? "InplaceAdd(" : "AssignAdd(", operands,
                                           ", ", step.name, ", ^", copy.name, ")"));
  g.Offer({g.Add(Concat("Identity(", copy.name, ", ^", written, ")")), copy.value, copy.is_exact});
}

// A call or a branch, whose functions may update a variable, and may not wait for that.
void AddCall(Draft& g) {
  const Operand x = g.Pick();
  const bool has_state = CanAdd(x) && g.Chance(60);
  bool is_exact = x.is_exact;
  const auto fill = [&] {
    const Operand argument = {Argument(g, TypeOf(x), 0), x.value, x.is_exact};
    const std::string variable = has_state ? Argument(g, "resource", 1) : "";
    const Operand result = Body(g, argument, false);
    is_exact &= result.is_exact;
    Return(g, result.name, 0);
    if (!has_state) return;
    const std::string update =
        g.Add(Concat("AssignAddVariableOp(", variable, ", ", argument.name, ")"));
    if (g.Chance(50)) g.made.lines.push_back({"", Concat("control_outputs(", update, ")\n")});
  };
  std::string operands = x.name;
  std::string variable;
  if (has_state) {
    variable = g.Add(Concat("VarHandleOp() {dtype: ", TypeOf(x), ", shape: ", ShapeOf(x),
                            ", shared_name: \"", g.NewName(), "\"}"));
    const std::string assigned = g.Add(Concat("AssignVariableOp(", variable, ", ", x.name, ")"));
    operands += Concat(", ", variable, ", ^", assigned);
  }
  const std::string first = Function(g, fill);
  std::string call;
  if (g.Chance(50)) {
    call = g.Add(Concat(has_state ? "Stateful" : "", "PartitionedCall(", operands, ") {f: @", first,
                        ", Tout: [", TypeOf(x), "]}"));
  } else {
    const std::string second = Function(g, fill);
    const std::string flag = Predicate(g, g.Chance(50));
    call =
        g.Add(Concat(has_state ? "" : "Stateless", "If(", flag, ", ", operands, ") {then_branch: @",
                     first, ", else_branch: @", second, ", Tout: [", TypeOf(x), "]}"));
  }
  OfferResult(g, call, is_exact);
  if (!has_state) return;
  OfferResult(g,
              g.Add(Concat("ReadVariableOp(", variable, ", ^", call, ") {dtype: ", TypeOf(x), "}")),
              x.is_exact);
}

void AddSwitch(Draft& g) {
  const Operand x = g.Pick();
  const std::string fork = g.Add(Concat("Switch(", x.name, ", ", Predicate(g, g.Chance(50)), ")"));
  const Operand first = Body(g, {fork, x.value, x.is_exact}, false);
  const Operand second = Body(g, {fork + ":1", x.value, x.is_exact}, false);
  OfferResult(g, g.Add(Concat("Merge(", first.name, ", ", second.name, ")")),
              first.is_exact && second.is_exact);
}

// A loop as TensorFlow writes it, and now and then a second one with functions that are equal.
void AddLoop(Draft& g) {
  const Operand x = g.Pick();
  bool is_exact = x.is_exact;
  const auto arguments = [&] {
    return std::array{Argument(g, "int32", 0), Argument(g, "int32", 1), Argument(g, TypeOf(x), 2)};
  };
  std::array functions = {
      Function(g,
               [&] {
                 const auto [count, limit, value] = arguments();
                 Return(g, g.Add(Concat("Less(", count, ", ", limit, ")")), 0);
               }),
      Function(g, [&] {
        const auto [count, limit, value] = arguments();
        Return(g, g.Add(Concat("AddV2(", count, ", ", g.Constant("int32<>[1]").name, ")")), 0);
        Return(g, limit, 1);
        const Operand result = Body(g, {value, x.value, x.is_exact}, true);
        is_exact &= result.is_exact;
        Return(g, result.name, 2);
      })};
  std::string value = x.name;
  while (true) {
    const Operand start = g.Constant("int32<>[0]");
    const Operand limit = g.Constant(Concat("int32<>[", g.Between(0, 3), "]"));
    value = g.Add(Concat("StatelessWhile(", start.name, ", ", limit.name, ", ", value, ") {cond: @",
                         functions[0], ", body: @", functions[1], ", output_shapes: [<>, <>, ",
                         ShapeOf(x), "]}"));
    value += ":2";
    OfferResult(g, value, is_exact);
    if (!g.Chance(35)) return;
    for (std::string& name : functions) {
      const std::string text = std::ranges::find(g.made.lines, name, &Line::name)->text;
      name = g.NewName();
      g.made.lines.push_back({name, Concat("function ", name, text.substr(text.find(" {"))), true});
    }
  }
}

}  // namespace

Case Generate(uint64_t seed) {
  Draft g(seed);
  g.Offer(g.Input(g.usual_type, g.AnyShape()));
  for (int64_t count = g.Between(3, 12); count > 0; --count) {
    if (g.Chance(3)) g.Offer(g.Constant(g.AnyLiteral(g.usual_type, g.AnyShape())));
    const auto motif =
        g.OneOf({AddLayer, AddLayer, AddOverwrite, AddOverwrite, AddCall, AddSwitch, AddLoop});
    (g.Chance(76) ? AddOps : motif)(g);
  }
  const std::string listing = g.made.Listing();
  for (const Operand& x : g.pool) {
    const auto is_read_as = [&](std::string_view end) {
      return listing.find(x.name + std::string(end)) != std::string::npos;
    };
    if (&x == &g.pool.back() || g.Chance(is_read_as(",") || is_read_as(")") ? 5 : 90))
      g.made.fetches.push_back(x);
  }
  return std::move(g.made);
}

}  // namespace grapnel::host::op_graphs
